//! Rows that move between the partitions of an adopted table are not delivered again.

use outbox_tests::harness::*;

const TABLE: &str = "CREATE TABLE events (at timestamptz NOT NULL, body jsonb, sent timestamptz) PARTITION BY RANGE (at)";
const ADOPT: &str = "SELECT outbox.adopt('events', topic_prefix => 't', payload_column => 'body'";

#[tokio::test]
async fn pg_partman_moves_rows_without_new_entries_or_is_refused() {
    for mapping in ["", ", sent_column => 'sent', order_column => 'at'"] {
        let db = Db::new().await;
        db.sql(&format!(
            "{TABLE}; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman"
        ))
        .await;
        // Version 5 renamed the arguments.
        let is_old = db
            .sql("SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
            .await
            == "t";
        let interval = if is_old {
            "'native', 'daily'"
        } else {
            "'1 day'"
        };
        db.sql(&format!(
            "SELECT partman.create_parent('public.events', 'at', {interval}); {ADOPT}{mapping})"
        ))
        .await;
        db.sql("INSERT INTO events VALUES ('2001-01-01', '1'), (now(), '2')")
            .await;
        let move_rows = "SELECT partman.partition_data_time('public.events')";
        if mapping.is_empty() {
            assert_has(
                &db.error(move_rows).await,
                "SET LOCAL outbox.moving_rows = on",
            );
            db.expect(
                &format!("SET LOCAL outbox.moving_rows = on; {move_rows}"),
                "1",
            )
            .await;
        } else {
            db.expect(move_rows, "1").await;
        }
        // Cleaning up beside an insert is no move.
        db.sql(
            "DELETE FROM events WHERE body = '2'; INSERT INTO events VALUES ('2001-01-01', '3')",
        )
        .await;
        db.expect("SELECT payload FROM outbox.entries ORDER BY id", "1 2 3")
            .await;
    }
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
