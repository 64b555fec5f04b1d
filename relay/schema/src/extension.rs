//! The scripts of the native engine, which `CREATE EXTENSION` and `ALTER EXTENSION` read.

use crate::parts::{code, last_steps, read, replacing, table_changes, tables};
use crate::{RELEASES, VERSION};

const GUARD: &str = "\\echo Use CREATE EXTENSION or ALTER EXTENSION to load this file. \\quit\n";
const FINISH: &[&str] = &["engine/native/finish.sql"];

/// The install script and an upgrade script from each release, as pairs of file name and text.
pub fn files() -> Vec<(String, String)> {
    let upgrades = RELEASES.map(|from| (format!("outbox--{from}--{VERSION}.sql"), upgrade(from)));
    let mut files = vec![(format!("outbox--{VERSION}.sql"), install())];
    files.extend(upgrades);
    files
}

fn install() -> String {
    script(&[
        read(&["engine/native/preflight.sql", "install/preflight.sql"]),
        tables(),
        native_code(),
        read(FINISH),
    ])
}

fn upgrade(from: &str) -> String {
    script(&[
        read(&[
            "migrations/lock_everything.sql",
            "migrations/note_installed.sql",
        ]),
        table_changes(from),
        replacing(native_code()),
        read(FINISH),
        last_steps(from),
        read(&["migrations/initial_privileges.sql"]),
    ])
}

fn native_code() -> Vec<String> {
    code(&[], &["engine/native/bind.sql"])
}

fn script(parts: &[Vec<String>]) -> String {
    GUARD.to_owned() + &parts.concat().join("\n")
}
