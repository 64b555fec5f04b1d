//! The scripts that `outbox-relay install` and `uninstall` run, or print for a migration tool.

use crate::parts::{code, last_steps, read, replacing, table_changes, tables};
use crate::{RELEASES, VERSION};

const AS_OWNER: &str = "migrations/require_owner.sql";
const LOCK: &str = "migrations/lock_everything.sql";
const KEEP_RIGHTS: &str = "migrations/note_installed.sql";
const STATE: &str = "engine/plpgsql/state.sql";
const HELPERS: [&str; 5] = [
    "engine/plpgsql/enqueue",
    "engine/plpgsql/cursor",
    "engine/plpgsql/claim",
    "engine/plpgsql/lanes",
    "engine/plpgsql/wait",
];

/// The script that installs the SQL engine in a database that has no outbox.
pub fn install() -> String {
    let preflight = read(&["engine/plpgsql/preflight.sql", "install/preflight.sql"]);
    let body = execute(&[preflight, tables(), read(&[STATE]), plpgsql_code()]);
    one_statement(
        &format!("Installs outbox {VERSION}, with the SQL engine"),
        unless_current(body),
    )
}

/// The script that upgrades the SQL engine from the version `from`.
pub fn upgrade(from: &str) -> String {
    let body = execute(&[
        starting_from(from, "migrations/require_upgradable.sql"),
        read(&[AS_OWNER, LOCK, KEEP_RIGHTS]),
        table_changes(from),
        replacing(plpgsql_code()),
        last_steps(from),
    ]);
    let purpose = format!("Upgrades the SQL engine of outbox {from} to {VERSION}");
    one_statement(&purpose, unless_current(body))
}

/// The script that replaces the extension, at the version `from`, with the SQL engine.
pub fn from_extension(from: &str, forget_keys: bool) -> String {
    let body = execute(&[
        starting_from(from, "migrations/to_sql/require_extension.sql"),
        read(&[LOCK, KEEP_RIGHTS, "migrations/to_sql/leave_extension.sql"]),
        table_changes(from),
        read(&[STATE]),
        replacing(plpgsql_code()),
        vec![format!(
            "SELECT outbox._rehash(forget_keys => {forget_keys});"
        )],
        last_steps(from),
    ]);
    let purpose = format!("Replaces the extension outbox {from} with the SQL engine of {VERSION}");
    one_statement(&purpose, unless_current(body))
}

/// Whether a script can start from that version.
pub fn is_known(version: &str) -> bool {
    version == VERSION || RELEASES.contains(&version)
}

/// The first step of a move to the native engine. It renames the SQL engine's schema to
/// `outbox_former`, so that the extension can be created.
pub fn set_aside() -> String {
    read(&[LOCK]).concat() + "ALTER SCHEMA outbox RENAME TO outbox_former"
}

/// The last step of a move to the native engine, run once the rows of `outbox_former` are copied.
pub fn drop_former() -> String {
    [
        read(&["migrations/to_native/take_over.sql"]),
        drop_sql_engine("outbox_former"),
    ]
    .concat()
    .concat()
}

/// The script that removes the outbox, with either engine. It does nothing where there is none.
pub fn uninstall() -> String {
    let checks = execute(&[read(&[AS_OWNER, LOCK, "migrations/require_unused.sql"])]);
    let drop_extension = execute(&[read(&["migrations/drop_extension.sql"])]);
    let drop_sql_engine = execute(&[drop_sql_engine("outbox")]);
    let body = format!(
        "IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('outbox') AND proname = 'enqueue') THEN

{checks}IF EXISTS (SELECT FROM pg_extension WHERE extname = 'outbox') THEN

{drop_extension}ELSE

{drop_sql_engine}END IF;
END IF;

"
    );
    one_statement("Removes the outbox", body)
}

fn drop_sql_engine(schema: &str) -> Vec<String> {
    vec![
        read(&["migrations/drop_sql_engine.sql"])
            .concat()
            .replace("@SCHEMA@", schema),
    ]
}

fn plpgsql_code() -> Vec<String> {
    [read(&["engine/plpgsql/types.sql"]), code(&HELPERS, &[])].concat()
}

fn starting_from(version: &str, file: &str) -> Vec<String> {
    vec![read(&[file]).concat().replace("@FROM@", version)]
}

/// PL/pgSQL that runs each text in turn.
fn execute(parts: &[Vec<String>]) -> String {
    let statement = |part: &String| format!("EXECUTE $part$\n{}\n$part$;\n\n", part.trim());
    parts.iter().flatten().map(statement).collect()
}

/// Skips `body` if this version of the SQL engine is installed, so a script is harmless to repeat.
fn unless_current(body: String) -> String {
    let look = execute(&[read(&["migrations/installed_version.sql"])]);
    format!(
        "{look}IF current_setting('outbox.sql_engine_version') <> '{VERSION}' THEN\n\n{body}END IF;\n\n"
    )
}

/// Wraps `body` in a single `DO` statement. The script is then atomic whether or not a migration
/// tool begins a transaction, and no tool has to split it into statements.
fn one_statement(purpose: &str, body: String) -> String {
    format!(
        "-- {purpose}. Printed by outbox-relay.
DO $outbox$
DECLARE
    own_search_path text := pg_catalog.current_setting('search_path');
    own_checks text := pg_catalog.current_setting('check_function_bodies');
    own_role text := pg_catalog.current_setting('role');
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL check_function_bodies = off;

{body}PERFORM set_config('search_path', own_search_path, true),
        set_config('check_function_bodies', own_checks, true),
        set_config('role', own_role, true);
END $outbox$;
"
    )
}
