//! A release of the extension, or its dump, goes to the SQL engine.

use outbox_tests::harness::*;

use crate::engines::changes::schema;
use crate::engines::dumps::{assert_refused, dump, restore};
use crate::shared::stored::{assert_whole, contents, fill};

#[tokio::test]
async fn the_release_is_upgraded_to_either_engine() {
    let postgres = Postgres::with_library_of(Build::FIRST_RELEASE);
    let mut cases = Vec::new();
    for step in [
        "install",
        "install --engine sql",
        "install --engine sql --print --from 0.1.0",
    ] {
        let db = Db::released(Build::FIRST_RELEASE, &postgres).await;
        let lease = fill(&db).await;
        cases.push((step, contents(&db).await, lease, db.name));
    }
    for (step, before, lease, name) in cases {
        let db = Db::existing(&postgres, &name).await;
        let printed = cli(&db.url, step).await.exits(0).out;
        if step.contains("--print") {
            db.sql(&printed).await;
            db.sql(&printed).await;
        }
        assert_whole(&db, &before, &lease).await;
        let engine = if step.contains("sql") {
            Engine::Sql
        } else {
            Engine::Native
        };
        assert!(
            schema(&db).await == schema(&Db::with(engine, &postgres).await).await,
            "{step}"
        );
    }
}

#[tokio::test]
async fn a_call_into_the_released_library_that_waited_for_the_change_fails() {
    let postgres = Postgres::with_library_of(Build::FIRST_RELEASE);
    let script = cli("", "install --engine sql --print --from 0.1.0")
        .await
        .exits(0)
        .out;
    for call in ["enqueue('t', '1', 'k')", "claim()"] {
        let db = Db::released(Build::FIRST_RELEASE, &postgres).await;
        db.enqueue("k").await;
        let (installer, observer) = (db.begin().await, db.session().await);
        installer.sql(&script).await;
        let call = format!("SELECT outbox.{call}");
        let (error, _) = tokio::join!(db.error(&call), async {
            observer.until_waiting_on("Lock").await;
            installer.sql("COMMIT").await
        });
        assert_has(&error, "55000");
        db.sql(&call).await;
    }
}

#[tokio::test]
async fn a_dump_of_the_extension_is_loaded_into_the_sql_engine() {
    let managed = Postgres::stock();
    for build in Build::RELEASES.into_iter().chain([Build::Current]) {
        let own = Postgres::with_library_of(build);
        let source = Db::released(build, &own).await;
        let lease = fill(&source).await;
        let copy = Db::empty(&managed, "").await;
        let owner = copy.hand_to_owner().await;
        cli(&owner, "install").await.exits(0);
        copy.claims("", &[]).await;
        source
            .sql("CREATE VIEW backlog AS SELECT sum(pending) FROM outbox.stats")
            .await;
        let file = dump(&managed, &source.url);
        restore(&managed, &owner, &["--data-only", "--schema=outbox"], &file);
        assert_refused(&copy).await;
        copy.expect(
            "SELECT problem FROM outbox.check()",
            "keys hashed by the other engine",
        )
        .await;
        assert_has(
            &cli(&owner, "install").await.exits(0).out,
            "took over the loaded rows",
        );
        let manual = std::fs::read_to_string(repository().join("docs/how-to/backups.md")).unwrap();
        let rest = manual.lines().filter(|line| line.contains("rest.list"));
        let rest = rest
            .collect::<Vec<_>>()
            .join("\n")
            .replace("shop.dump", file.to_str().unwrap());
        let mut shell = managed.installation.command("/bin/sh");
        shell.env(
            "PATH",
            format!("{}:/bin", managed.installation.bin().display()),
        );
        output(
            shell
                .env("NEW", &owner)
                .current_dir(&managed.folder)
                .args(["-ec", &rest]),
        );
        copy.expect("TABLE backlog", "6").await;
        assert_whole(&copy, &contents(&source).await, &lease).await;
    }
}

#[tokio::test]
async fn each_release_can_be_uninstalled_without_an_upgrade() {
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let db = Db::released_with(release, engine, &postgres).await;
        let url = match engine {
            Engine::Native => db.url.clone(),
            Engine::Sql => db.hand_to_owner().await,
        };
        db.enqueue("k").await;
        assert_has(
            &cli(&url, "uninstall").await.exits(1).errors,
            "default has 1 open",
        );
        db.drain().await;
        cli(&url, "uninstall").await.exits(0);
        db.expect("SELECT to_regnamespace('outbox')", "").await;
    }
}
