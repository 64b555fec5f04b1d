//! Which files a script has, and in which order.

use include_dir::{Dir, include_dir};

use crate::{RELEASED, VERSION};

static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../sql");

/// The texts of files, and of the files in folders by name. One that is named twice comes once.
pub fn read(names: &[&str]) -> Vec<String> {
    let mut files = Vec::new();
    for name in names {
        let mut found: Vec<_> = match SQL.get_dir(name) {
            Some(folder) => folder.files().collect(),
            None => vec![SQL.get_file(name).expect(name)],
        };
        found.retain(|file| file.path().extension() == Some("sql".as_ref()));
        found.retain(|file| !files.contains(file));
        found.sort_by_key(|file| file.path());
        files.extend(found);
    }
    let texts = files
        .iter()
        .map(|file| file.contents_utf8().expect("SQL files are UTF-8"));
    texts
        .map(|text| text.replace("@VERSION@", VERSION))
        .collect()
}

/// Takes the tables from the released version to this one.
pub fn table_changes() -> Vec<String> {
    read(&[
        &format!("upgrade/from-{RELEASED}.sql"),
        "tables/fan_out.sql",
        "tables/hash.sql",
        "tables/outage.sql",
        "tables/permission.sql",
        "tables/replacing.sql",
        "tables/withdrawal.sql",
    ])
}

/// All but the tables, with these functions of an engine.
pub fn code(engine: &[&str]) -> Vec<String> {
    let shared = [
        // Other views are built on these.
        "views/_objects.sql",
        "views/_settings.sql",
        "views/_queue.sql",
        "views/_backlog.sql",
        "views/entries.sql",
        "views/failing.sql",
        "operator/groups_of.sql",
        "operator/failures_of.sql",
        "views",
        "application",
        "worker",
        "operator",
        "triggers.sql",
        "comments.sql",
        "plans.sql",
        "roles.sql",
    ];
    read(&[&["private"], engine, &shared].concat())
}

/// The same for a database that has a version of it. So an upgrade script lists no function or view.
pub fn replacing(code: Vec<String>) -> Vec<String> {
    let replace = |text: String, kind| {
        text.replace(
            &format!("\nCREATE {kind} "),
            &format!("\nCREATE OR REPLACE {kind} "),
        )
    };
    code.into_iter()
        .map(|text| {
            ["FUNCTION", "VIEW", "TRIGGER"]
                .into_iter()
                .fold(format!("\n{text}"), replace)
        })
        .collect()
}
