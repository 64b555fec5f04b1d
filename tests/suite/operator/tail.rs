//! `outbox-relay tail` shows each entry once, however late it commits, and leaves it to the relay.

use outbox_tests::harness::*;
use serde_json::Value;

use crate::relay::printing::json_lines;

async fn tail(url: &str, filter: &[&str]) -> Process {
    let tail = Process::start(
        relay_command()
            .args(["tail", "--database-url", url])
            .args(filter),
    );
    until("tail to start", || tail.log().contains("Waiting")).await;
    tail
}

fn shown(tail: &Process, field: &str) -> Vec<Value> {
    let parse = |line: String| serde_json::from_str::<Value>(&line).unwrap()[field].take();
    json_lines(tail).into_iter().map(parse).collect()
}

async fn assert_shows(tail: &Process, keys: &[&str]) {
    until("the entries", || json_lines(tail).len() >= keys.len()).await;
    assert_eq!(shown(tail, "key"), keys);
}

#[tokio::test]
async fn entries_show_as_they_commit_and_stay_open() {
    let db = Db::new().await;
    let (early, late, failed) = (db.begin().await, db.begin().await, db.begin().await);
    early.enqueue("early").await;
    db.enqueue("before").await;
    let tail = tail(&db.url_as("operator").await, &[]).await;

    late.enqueue("late").await;
    failed.enqueue("failed").await;
    db.enqueue("first").await;
    assert_shows(&tail, &["first"]).await;
    failed.sql("ROLLBACK").await;
    db.enqueue("second").await;
    assert_shows(&tail, &["first", "second"]).await;
    // Long enough for tail to decide which gaps it can forget.
    pause(3000).await;
    late.sql("COMMIT").await;
    assert_shows(&tail, &["first", "second", "late"]).await;
    early.sql("COMMIT").await;
    assert_shows(&tail, &["first", "second", "late", "early"]).await;
    db.expect(
        "SELECT pending, leased, served_at FROM outbox.stats",
        "5|0|",
    )
    .await;
}

#[tokio::test]
async fn it_misses_and_repeats_nothing_among_writers_that_overlap() {
    let db = Db::new().await;
    let tail = tail(&db.url, &[]).await;
    let write = async |writer: usize| {
        let session = db.session().await;
        for n in 0..40 {
            let end = if n % 4 == 0 { "ROLLBACK" } else { "COMMIT" };
            let seconds = (n * writer % 7) as f64 / 100.0;
            session
                .sql(&format!(
                    "BEGIN; SELECT outbox.enqueue('t', '1', 'k'), pg_sleep({seconds}); {end}"
                ))
                .await;
        }
    };
    futures_util::future::join_all((0..5).map(write)).await;
    until("all entries", || json_lines(&tail).len() >= 150).await;
    let mut ids: Vec<_> = shown(&tail, "id")
        .iter()
        .map(|id| id.as_i64().unwrap())
        .collect();
    ids.sort();
    let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
    db.expect("SELECT id FROM outbox.entries ORDER BY id", &ids.join(" "))
        .await;
}

#[tokio::test]
async fn a_filter_selects_and_since_starts_in_the_past() {
    let db = Db::new().await;
    db.enqueue("order-1 user-1").await;
    let tail = tail(&db.url, &["--key-prefix", "order-", "--since", "1h"]).await;
    db.enqueue("user-2 order-2").await;
    assert_shows(&tail, &["order-1", "order-2"]).await;
    assert_eq!(shown(&tail, "destination")[0], "default");

    for (filter, cause) in [
        ("--status blocked", "use show"),
        ("--message-id 7", "is no id"),
    ] {
        assert_has(
            &cli(&db.url, &format!("tail {filter}"))
                .await
                .exits(1)
                .errors,
            cause,
        );
    }
}

#[tokio::test]
async fn it_goes_on_when_a_test_empties_the_outbox_and_its_ids_start_again() {
    let db = Db::new().await;
    let tail = tail(&db.url, &[]).await;
    db.enqueue("a b").await;
    assert_shows(&tail, &["a", "b"]).await;
    db.sql("SELECT outbox.reset(); ALTER SEQUENCE outbox._message_id_seq RESTART")
        .await;
    db.enqueue("c d e").await;
    assert_shows(&tail, &["a", "b", "c", "d", "e"]).await;
}

#[tokio::test]
async fn a_role_that_is_no_operator_is_told_what_it_needs() {
    let db = Db::new().await;
    let errors = cli(&db.url_as("writer").await, "tail")
        .await
        .exits(1)
        .errors;
    assert_has(&errors, "outbox.allow(its name, 'operator')");
}

#[tokio::test]
async fn it_fails_when_the_disk_is_full() {
    let db = Db::new().await;
    db.enqueue("a").await;
    let run = cli(&db.url, "tail --since 1h > /dev/full").await;
    assert_has(&run.exits(1).errors, "No space left");
}

#[tokio::test]
async fn it_misses_no_late_commit_when_retention_removes_the_newest_entry() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination('brief'), outbox.configure('brief', retention => '0')",
    )
    .await;
    db.enqueue("kept").await;
    let (tail, late) = (tail(&db.url, &[]).await, db.begin().await);
    late.enqueue("late").await;
    db.sql("SELECT outbox.enqueue('t', '1', 'brief', destination => 'brief')")
        .await;
    assert_shows(&tail, &["brief"]).await;
    db.sql("SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim('brief')")
        .await;
    late.sql("SELECT outbox.housekeep(); COMMIT").await;
    assert_shows(&tail, &["brief", "late"]).await;
    db.expect("SELECT key FROM outbox.entries ORDER BY id", "kept late")
        .await;
}
