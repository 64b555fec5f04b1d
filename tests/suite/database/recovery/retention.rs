//! `housekeep`.

use outbox_tests::harness::*;

#[tokio::test]
async fn housekeep_removes_at_most_max_rows_of_what_has_expired() {
    let db = Db::new().await;
    db.enqueue_many("t", 100, "n").await;
    db.sql("SELECT outbox.discard('{50}', 'obsolete')").await;
    db.drain().await;
    db.expect("SELECT outbox.housekeep()", "0").await;
    db.configure("retention => '0'").await;
    for (most, removed, left) in [(1, 1, 99), (70, 70, 29), (70, 29, 0)] {
        db.expect(
            &format!("SELECT outbox.housekeep({most})"),
            &removed.to_string(),
        )
        .await;
        db.expect(
            "SELECT count(*), count(*) FILTER (WHERE status = 'open') FROM outbox.entries",
            &format!("{left}|0"),
        )
        .await;
    }
}

#[tokio::test]
async fn relays_remove_half_a_million_expired_entries_under_a_statement_timeout() {
    let db = Db::new().await;
    db.enqueue("blocked failing").await;
    let lease = db.claim("").await;
    db.sql(&format!(
        "SELECT outbox.block({lease}, 1, 'no'), outbox.fail({lease}, 2, 'no', '1 day')"
    ))
    .await;
    db.enqueue_many("t", 500_000, "n % 1000").await;
    db.drain().await;
    db.configure("retention => '0'").await;
    db.sql(&format!(
        "ALTER DATABASE {} SET statement_timeout = '1 s'",
        db.name
    ))
    .await;

    let endpoint = Endpoint::accepting().await;
    let _relays = [
        Relay::http(&db, &endpoint.url, "").await,
        Relay::http(&db, &endpoint.url, "").await,
    ];
    db.enqueue_many("t", 100, "n % 10").await;
    endpoint.until_calls(100).await;
    db.until(
        "SELECT id, status FROM outbox.entries ORDER BY id LIMIT 3",
        "1|blocked 2|open",
    )
    .await;
}

#[tokio::test]
async fn the_tables_stop_growing_under_steady_load() {
    // This test has its own cluster, because a running transaction of another test would keep
    // vacuum from freeing anything.
    let postgres = Postgres::start("fsync = off\nautovacuum = off");
    let db = Db::on(&postgres).await;
    db.configure("retention => '0'").await;
    let mut sizes = Vec::new();
    for _ in 0..10 {
        db.sql("SELECT count(outbox.enqueue('t', '1', (n % 100)::text, NULL, NULL, n::text, n)) FROM generate_series(1, 10000) n").await;
        db.drain().await;
        db.expect("SELECT outbox.housekeep(20000)", "10000").await;
        db.sql("VACUUM").await;
        sizes.push(db.number("SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r'").await);
    }
    assert!(sizes[9] < sizes[4] * 11 / 10, "{sizes:?}");
}

#[tokio::test]
async fn a_relay_removes_entries_while_it_is_busy_delivering() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topic = kafka.topic().await;
    db.configure("retention => '0'").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    eventually("retention to catch up with the writer", async || {
        db.enqueue_many(&topic, 2000, "n").await;
        let caught_up = "SELECT max(id) >= 100000 AND count(*) < max(id) / 4 FROM outbox.entries";
        (db.sql(caught_up).await == "t").then_some(())
    })
    .await;
}

#[tokio::test]
async fn housekeep_goes_to_no_further_destination_once_intents_have_used_up_max_rows() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination(name), outbox.subscribe(name),
                outbox.configure(name, max_payload_bytes => 1)
         FROM unnest('{a,b,c}'::text[]) name",
    )
    .await;
    db.enqueue("k l").await;
    for left in ["4", "2", "0"] {
        db.expect("SELECT outbox.housekeep(2)", "2").await;
        db.expect("SELECT count(*) FROM outbox._intent", left).await;
    }
}
