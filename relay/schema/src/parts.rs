//! Decides which files of `sql/` go into a script, and in which order.

use include_dir::{Dir, include_dir};

use crate::{RELEASES, VERSION};

static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../sql");

/// The subject folders of `sql/`. Each contains tables (`*.table.sql`), views (`*.view.sql`) and
/// functions (all other files).
const SUBJECTS: [&str; 19] = [
    "arguments",
    "destination",
    "endpoint",
    "enqueue",
    "order",
    "lease",
    "retry",
    "replace",
    "intent",
    "fan_out",
    "recovery",
    "retention",
    "ttl",
    "monitoring",
    "access",
    "integrity",
    "inbox",
    "adopt",
    "printing",
];

/// Other views are built on these, so they come first.
const BASE_VIEWS: [&str; 8] = [
    "access/permissions.view.sql",
    "destination/settings.view.sql",
    "enqueue/queue.view.sql",
    "fan_out/running.view.sql",
    "integrity/restore.view.sql",
    "monitoring/entries.view.sql",
    "monitoring/backlog.view.sql",
    "monitoring/stats.view.sql",
];

#[derive(PartialEq)]
enum Kind {
    Table,
    View,
    Functions,
}

fn kind_of(path: &str) -> Kind {
    match path.rsplit('.').nth(1) {
        Some("table") => Kind::Table,
        Some("view") => Kind::View,
        _ => Kind::Functions,
    }
}

fn paths_in<'a>(folders: &[&str], kind: Kind) -> Vec<&'a str> {
    let files = folders
        .iter()
        .flat_map(|name| SQL.get_dir(name).expect(name).files());
    let paths = files.filter_map(|file| file.path().to_str());
    paths.filter(|path| kind_of(path) == kind).collect()
}

/// The texts of these files, with `@VERSION@` filled in.
pub fn read(paths: &[&str]) -> Vec<String> {
    let text = |path: &&str| {
        SQL.get_file(path)
            .and_then(|file| file.contents_utf8())
            .expect(path)
    };
    paths
        .iter()
        .map(|path| text(path).replace("@VERSION@", VERSION))
        .collect()
}

pub fn tables() -> Vec<String> {
    read(&paths_in(&SUBJECTS, Kind::Table))
}

/// The SQL that migrates the tables from the release `from` to this version. It is empty if `from`
/// is this version.
pub fn table_changes(from: &str) -> Vec<String> {
    let steps = RELEASES.into_iter().skip_while(|release| *release != from);
    steps
        .flat_map(|release| {
            let changes = read(&[&format!("migrations/from-{release}.sql")]);
            [changes, read(tables_added_after(release))].concat()
        })
        .collect()
}

/// The steps of an upgrade from a release that must run after this version's functions exist.
pub fn last_steps(from: &str) -> Vec<String> {
    match RELEASES.contains(&from) {
        true => read(&["migrations/carry_over_access.sql"]),
        false => Vec::new(),
    }
}

/// The files of the tables that were added in the version after `release`.
fn tables_added_after(release: &str) -> &'static [&'static str] {
    match release {
        "0.1.0" => &[
            "fan_out/fan_out.table.sql",
            "integrity/hash.table.sql",
            "retry/outage.table.sql",
            "access/permission.table.sql",
            "replace/replacing.table.sql",
            "integrity/unused.table.sql",
        ],
        "0.2.0" => &[
            "retention/purging.table.sql",
            "order/moved.table.sql",
            "replace/key_release.table.sql",
            "intent/intent.table.sql",
            "ttl/ttl.table.sql",
            "fan_out/history.table.sql",
            "endpoint/endpoint.table.sql",
            "printing/printing.table.sql",
        ],
        _ => &[],
    }
}

/// Everything except the tables: functions, views, triggers, comments and rights. An engine adds
/// its own functions and views through `folders`. Its `files` run after the functions and before
/// the views.
pub fn code(folders: &[&str], files: &[&str]) -> Vec<String> {
    let folders = [&SUBJECTS[..], &["engine/interface"], folders].concat();
    let mut views = paths_in(&folders, Kind::View);
    views.retain(|path| !BASE_VIEWS.contains(path));
    let ending = [
        "install/triggers.sql",
        "migrations/drop_outdated.sql",
        "install/comments.sql",
        "install/plans.sql",
        "install/rights.sql",
    ];
    let functions = paths_in(&folders, Kind::Functions);
    read(&[&functions, files, &BASE_VIEWS, &views, &ending].concat())
}

/// Turns `CREATE` into `CREATE OR REPLACE` in the result of `code`, for a database that already has
/// some version of the outbox. So a migration need not list any function or view.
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
