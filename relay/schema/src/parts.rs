//! Which files a script has, and in which order.

use include_dir::{Dir, include_dir};

use crate::{RELEASES, VERSION};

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

/// Takes the tables from a release to this version. From this version itself, it is empty.
pub fn table_changes(from: &str) -> Vec<String> {
    let steps = RELEASES.into_iter().skip_while(|release| *release != from);
    steps
        .flat_map(|release| {
            let changes = read(&[&format!("upgrade/from-{release}.sql")]);
            [changes, read(tables_added_after(release))].concat()
        })
        .collect()
}

/// What must follow the functions of this version, when a release is upgraded.
pub fn last_steps(from: &str) -> Vec<String> {
    match RELEASES.contains(&from) {
        true => read(&["upgrade/carry_over_access.sql"]),
        false => Vec::new(),
    }
}

/// The files of the tables that the next version has and this release has not.
fn tables_added_after(release: &str) -> &'static [&'static str] {
    match release {
        "0.1.0" => &[
            "tables/fan_out.sql",
            "tables/hash.sql",
            "tables/outage.sql",
            "tables/permission.sql",
            "tables/replacing.sql",
            "tables/withdrawal.sql",
        ],
        "0.2.0" => &["tables/purging.sql"],
        _ => &[],
    }
}

/// All but the tables, with these functions of an engine.
pub fn code(engine: &[&str]) -> Vec<String> {
    let shared = [
        // Other views are built on these.
        "views/_objects.sql",
        "views/_allowed.sql",
        "views/_settings.sql",
        "views/_queue.sql",
        "views/_backlog.sql",
        "views/entries.sql",
        "views/failing.sql",
        "operator/groups_of.sql",
        "operator/status_line.sql",
        "operator/failures_of.sql",
        "views",
        "application",
        "worker",
        "operator",
        "triggers.sql",
        "upgrade/drop_outdated.sql",
        "comments.sql",
        "plans.sql",
        "rights.sql",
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
