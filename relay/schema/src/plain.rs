//! The scripts of the SQL engine, for `outbox-relay install` and for migration tools.

use crate::VERSION;
use crate::parts::{code, read};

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
