//! The scripts of the native engine, which `CREATE EXTENSION` and `ALTER EXTENSION` read.

use crate::parts::{code, read, replacing, table_changes};
use crate::{RELEASED, VERSION};

const GUARD: &str = "\\echo Use CREATE EXTENSION or ALTER EXTENSION to load this file. \\quit\n";

/// Each with its name.
pub fn files() -> [(String, String); 2] {
    let (code, ending) = (
        code(&["engine/native"]),
        read(&[
            "engine/native/setup/hash.sql",
            "engine/native/setup/backup.sql",
        ]),
    );
    let install = read(&[
        "engine/native/setup/preflight.sql",
        "preflight.sql",
        "tables",
    ]);
    let upgrade = read(&[
        "engine/native/setup/require_new_library.sql",
        "upgrade/lock_everything.sql",
        "upgrade/keep_rights.sql",
    ]);
    let upgrade = [upgrade, table_changes()].concat();
    let script = |parts: [Vec<String>; 3]| GUARD.to_owned() + &parts.concat().join("\n");
    [
        (
            format!("outbox--{VERSION}.sql"),
            script([install, code.clone(), ending.clone()]),
        ),
        (
            format!("outbox--{RELEASED}--{VERSION}.sql"),
            script([upgrade, replacing(code), ending]),
        ),
    ]
}
