//! The scripts of the native engine, which `CREATE EXTENSION` and `ALTER EXTENSION` read.

use crate::parts::{code, last_steps, read, replacing, table_changes};
use crate::{RELEASES, VERSION};

const GUARD: &str = "\\echo Use CREATE EXTENSION or ALTER EXTENSION to load this file. \\quit\n";
const ENGINE: &[&str] = &["engine/sql", "engine/native"];
const ENDING: &[&str] = &[
    "engine/native/setup/hash.sql",
    "engine/native/setup/backup.sql",
];

/// Each with its name.
pub fn files() -> Vec<(String, String)> {
    let upgrades = RELEASES.map(|from| (format!("outbox--{from}--{VERSION}.sql"), upgrade(from)));
    let mut files = vec![(format!("outbox--{VERSION}.sql"), install())];
    files.extend(upgrades);
    files
}

fn install() -> String {
    script(&[
        read(&[
            "engine/native/setup/preflight.sql",
            "preflight.sql",
            "tables",
        ]),
        code(ENGINE),
        read(ENDING),
    ])
}

fn upgrade(from: &str) -> String {
    script(&[
        read(&["upgrade/lock_everything.sql", "upgrade/keep_rights.sql"]),
        table_changes(from),
        replacing(code(ENGINE)),
        read(ENDING),
        last_steps(from),
        read(&["engine/native/setup/initial_privileges.sql"]),
    ])
}

fn script(parts: &[Vec<String>]) -> String {
    GUARD.to_owned() + &parts.concat().join("\n")
}
