//! The SQL engine is upgraded by its owner, who is no superuser.

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};
use crate::shared::traffic::among_replacements;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const OWNERS: &str = "SELECT DISTINCT owner::regrole FROM outbox._objects";

async fn last_release(postgres: &Postgres) -> Db {
    Db::released_with(Build::LAST_RELEASE, Engine::Sql, postgres).await
}

async fn printed_upgrade() -> String {
    let arguments = format!("install --print --from {}", Build::LAST_RELEASE.version());
    cli("", &arguments).await.exits(0).out
}

#[tokio::test]
async fn the_printed_upgrade_keeps_everything_and_is_harmless_to_repeat() {
    let postgres = Postgres::stock();
    let (db, script) = (last_release(&postgres).await, printed_upgrade().await);
    let lease = fill(&db).await;
    let before = contents(&db).await;
    let owner = Session::connect(&db.hand_to_owner().await).await;
    for _ in 0..2 {
        owner.sql(&script).await;
        owner
            .expect("SELECT * FROM outbox.version()", &format!("{VERSION}|sql"))
            .await;
    }
    assert_whole(&db, &before, &lease).await;
}

#[tokio::test]
async fn only_the_owner_and_its_members_upgrade_and_the_owner_stays() {
    let postgres = Postgres::stock();
    let db = last_release(&postgres).await;
    db.sql("CREATE ROLE stranger LOGIN; CREATE ROLE deployer LOGIN IN ROLE shop_owner")
        .await;
    let url_of = |role: &str| db.url.replace("//postgres@", &format!("//{role}@"));
    for role in ["stranger", "postgres"] {
        let refused = cli(&url_of(role), "install").await.exits(1);
        assert_has(&refused.errors, "the outbox belongs to shop_owner");
    }
    let deployer = Session::connect(&url_of("deployer")).await;
    let script = printed_upgrade().await;
    deployer
        .expect(&format!("{script} SELECT current_user"), "deployer")
        .await;
    db.expect(OWNERS, "shop_owner").await;
}

#[tokio::test]
async fn the_printed_upgrade_names_what_it_found_instead() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    let script = printed_upgrade().await;
    let empty = Db::empty(&postgres, "").await;
    assert_has(&empty.error(&script).await, "the database has no outbox");
    let native = Db::released(Build::LAST_RELEASE, &postgres).await;
    assert_has(
        &native.error(&script).await,
        "the database has the extension",
    );
}

#[tokio::test]
async fn a_superuser_takes_the_last_release_to_the_other_engine_in_one_step() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    let mut cases = Vec::new();
    for (from, to) in [("native", "sql"), ("sql", "native")] {
        let db = Db::empty(&postgres, "").await;
        let install = format!("install --engine {from}");
        cli_of(Build::LAST_RELEASE, &db.url, &install)
            .await
            .exits(0);
        let lease = fill(&db).await;
        cases.push((to, contents(&db).await, lease, db.name));
    }
    for (to, before, lease, name) in cases {
        let db = Db::existing(&postgres, &name).await;
        cli(&db.url, &format!("install --engine {to}"))
            .await
            .exits(0);
        db.expect("SELECT * FROM outbox.version()", &format!("{VERSION}|{to}"))
            .await;
        assert_whole(&db, &before, &lease).await;
    }
}

#[tokio::test]
async fn either_engine_is_upgraded_among_writers_that_replace() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    for engine in [Engine::Native, Engine::Sql] {
        let db = Db::released_with(Build::LAST_RELEASE, engine, &postgres).await;
        let errors = among_replacements(&db, 6, engine.upgrade(&db)).await;
        assert!(errors.is_empty(), "{errors:?}");
    }
}

/// The steps of `docs/how-to/upgrade.md`.
#[tokio::test]
async fn the_last_release_can_be_gone_back_to() {
    let (postgres, endpoint) = (Postgres::stock(), Endpoint::accepting().await);
    let db = last_release(&postgres).await;
    let owner = db.hand_to_owner().await;
    Engine::Sql.upgrade(&db).await;
    let deliver_with_last_release = async |key| {
        let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
        let _relay = Relay::spawn_with(Build::LAST_RELEASE.relay(), &owner, &settings);
        db.enqueue(key).await;
        db.until_drained().await;
    };
    deliver_with_last_release("from-the-new-outbox").await;

    cli(&owner, "uninstall").await.exits(0);
    cli_of(Build::LAST_RELEASE, &owner, "install")
        .await
        .exits(0);
    deliver_with_last_release("from-the-old-outbox").await;
    assert_eq!(endpoint.calls().len(), 2);
}
