//! The scripts of the SQL engine, for `outbox-relay install` and for migration tools.

use crate::parts::{code, read, replacing, table_changes};
use crate::{RELEASED, VERSION};

const LOCK: &str = "upgrade/lock_everything.sql";
const STATE: &str = "engine/sql/setup/state.sql";
const ENGINE: [&str; 7] = [
    "engine/sql",
    "engine/sql/bookmark",
    "engine/sql/claiming",
    "engine/sql/lanes",
    "engine/sql/waiting",
    "engine/sql/writing",
    "engine/sql/setup/soundness.sql",
];

/// For a database without an outbox.
pub fn install() -> String {
    let tables = read(&[
        "engine/sql/setup/preflight.sql",
        "preflight.sql",
        "tables",
        STATE,
    ]);
    one_statement(
        &format!("Installs outbox {VERSION}"),
        [tables, code(&ENGINE)].concat(),
    )
}

/// For a database that has the extension in that version, if there is such a version.
pub fn from_extension(version: &str, forget_keys: bool) -> Option<String> {
    let tables = match version {
        VERSION => Vec::new(),
        RELEASED => table_changes(),
        _ => return None,
    };
    let require = read(&["engine/change/require_extension.sql"]);
    let parts = [
        vec![require.concat().replace("@FROM@", version)],
        read(&[
            LOCK,
            "upgrade/keep_rights.sql",
            "engine/change/leave_extension.sql",
        ]),
        tables,
        read(&[STATE]),
        replacing(code(&ENGINE)),
        vec![format!(
            "SELECT outbox._rehash(forget_keys => {forget_keys});"
        )],
    ];
    let purpose = format!("Replaces the extension outbox {version} with outbox {VERSION}");
    Some(one_statement(&purpose, parts.concat()))
}

/// Makes room for the extension: the SQL engine's schema becomes `outbox_former`.
pub fn set_aside() -> String {
    read(&[LOCK]).concat() + "ALTER SCHEMA outbox RENAME TO outbox_former"
}

/// Once the rows of `outbox_former` are copied.
pub fn drop_former() -> String {
    read(&[
        "engine/change/take_over.sql",
        "engine/change/drop_former.sql",
    ])
    .concat()
}

/// So it is atomic whether or not a tool begins a transaction, and no tool has to split it.
fn one_statement(purpose: &str, parts: Vec<String>) -> String {
    let body: String = parts
        .iter()
        .map(|part| format!("EXECUTE $part$\n{}\n$part$;\n\n", part.trim()))
        .collect();
    format!(
        "-- {purpose}, with the SQL engine. Printed by outbox-relay install.
DO $outbox$
DECLARE
    own_search_path text := pg_catalog.current_setting('search_path');
    own_checks text := pg_catalog.current_setting('check_function_bodies');
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL check_function_bodies = off;

{body}PERFORM set_config('search_path', own_search_path, true),
        set_config('check_function_bodies', own_checks, true);
END $outbox$;
"
    )
}
