//! A table that a release adopted has that release's trigger.

use outbox_tests::harness::*;

use crate::database::adopt::moving_in::adopt_payloads_of;
use crate::database::adopt::order;
use crate::database::adopt::partitions::{ADOPT, TABLE};

#[tokio::test]
async fn large_objects_that_a_release_adopted_are_reported() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    let db = Db::released(Build::LAST_RELEASE, &postgres).await;
    db.sql(&adopt_payloads_of("oid")).await;
    Engine::Native.upgrade(&db).await;
    db.expect(
        "SELECT detail FROM outbox.check()",
        "public.events sends its column payload as text, though that is oid",
    )
    .await;
}

#[tokio::test]
async fn a_table_that_the_release_adopted_is_reported_until_it_is_adopted_again() {
    let postgres = Postgres::with_library_of(Build::FIRST_RELEASE);
    let db = Db::released(Build::FIRST_RELEASE, &postgres).await;
    db.sql(&format!(
        "{TABLE}; CREATE TABLE rest PARTITION OF events DEFAULT; {ADOPT})"
    ))
    .await;
    db.session()
        .await
        .sql("ALTER EXTENSION outbox UPDATE")
        .await;
    db.sql("INSERT INTO events VALUES ('2001-01-01', '1')")
        .await;
    db.expect(
        "SELECT detail FROM outbox.check()",
        "public.events was adopted by version 0.1.0",
    )
    .await;
    db.expect(
        &format!("SELECT outbox.unadopt('events'); {ADOPT}); SELECT * FROM outbox.check()"),
        "",
    )
    .await;

    let move_rows = "CREATE TABLE moved AS TABLE rest; DELETE FROM rest;
                     CREATE TABLE old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2002-01-01');
                     INSERT INTO events TABLE moved";
    assert_has(
        &db.error(move_rows).await,
        "55000 rows that move into public.old",
    );
    db.sql(&format!("SET LOCAL outbox.moving_rows = true; {move_rows}"))
        .await;
    db.expect(
        "SELECT outbox.unadopt('events'), count(*) FROM outbox.entries",
        "|1",
    )
    .await;
}

#[tokio::test]
async fn a_table_that_a_release_adopted_goes_by_sequence_number_after_the_upgrade() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    for engine in [Engine::Native, Engine::Sql] {
        let db = Db::released_with(Build::LAST_RELEASE, engine, &postgres).await;
        db.sql(order::TABLE).await;
        engine.upgrade(&db).await;
        db.sql(&order::insert("a2 a1")).await;
        assert_eq!(order::claimed(&db, "default").await, "a1 a2");
    }
}
