//! Promise 12: when entries are not moving, the database says why.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use outbox_tests::harness::*;

const STATE: &str = "SELECT state FROM outbox.stats";

/// Waits for the state, and checks that `status` and `doctor` both say `sentence`.
async fn shows(db: &Db, state: &str, sentence: &str, doctors_exit: i32) {
    db.until(STATE, state).await;
    let monitor = db.url_as("monitor").await;
    assert_has(&cli(&monitor, "status").await.exits(0).out, sentence);
    assert_has(
        &cli(&db.url, "doctor").await.exits(doctors_exit).out,
        sentence,
    );
}

#[tokio::test]
async fn an_outage_shows_with_its_reason_and_start_until_it_ends() {
    let (db, status) = (Db::new().await, Arc::new(AtomicU16::new(401)));
    let answer = status.clone();
    let endpoint = Endpoint::with_status(move |_| answer.load(SeqCst)).await;
    db.enqueue("a b").await;
    shows(&db, "unserved", "default: no relay serves it", 3).await;

    let _relay = Relay::http(&db, &endpoint.url, "").await;
    shows(&db, "down", ": HTTP 401 Unauthorized", 3).await;
    let since = db.sql("SELECT outage_since FROM outbox.stats").await;
    status.store(503, SeqCst);
    db.until(
        "SELECT outage_since, left(outage_reason, 8) FROM outbox.stats",
        &format!("{since}|HTTP 503"),
    )
    .await;

    status.store(200, SeqCst);
    db.until(
        "SELECT pending, state, served_at IS NOT NULL, outage_since FROM outbox.stats",
        "0|flowing|t|",
    )
    .await;
    db.expect("SELECT count(*) FROM outbox._outage", "0").await;
    cli(&db.url, "doctor").await.exits(0);
}

#[tokio::test]
async fn a_relay_that_dies_is_missed_and_its_report_runs_out() {
    let db = Db::new().await;
    db.enqueue("a").await;
    let relay = Relay::kafka(&db, &format!("127.0.0.1:{}", free_port())).await;
    db.until(STATE, "down").await;
    drop(relay);
    db.until(
        "SELECT state, summary ~ 'last was seen at', outage_since FROM outbox.stats",
        "unserved|t|",
    )
    .await;
    db.expect(
        "SELECT outbox.housekeep(); SELECT count(*) FROM outbox._outage",
        "0",
    )
    .await;
}

#[tokio::test]
async fn retries_show_with_their_commonest_reason_and_so_does_a_pause() {
    let db = Db::new().await;
    let endpoint = Endpoint::with_status(|call| if call.key() == "a" { 408 } else { 500 }).await;
    db.enqueue("a b c c").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.until("SELECT retrying FROM outbox.stats", "3").await;
    shows(
        &db,
        "retrying",
        "retrying 3 of 4 pending, most often after: HTTP 500",
        0,
    )
    .await;
    db.sql("UPDATE outbox._message SET created_at = now() - interval '12 minutes'")
        .await;
    shows(&db, "retrying", "retrying 3 of 4", 3).await;
    db.configure("paused => true").await;
    shows(&db, "paused", "paused by an operator", 0).await;
}

#[tokio::test]
async fn a_silent_receiver_shows_before_its_timeout_and_so_does_a_held_key() {
    let (db, (endpoint, gate)) = (Db::new().await, Endpoint::gated().await);
    db.configure("on_blocked => 'hold'").await;
    db.enqueue("a").await;
    db.block_all("no").await;
    db.enqueue("a b").await;
    let _relay = Relay::http(&db, &endpoint.url, "timeout = '5m'").await;
    shows(
        &db,
        "slow",
        "waiting for the destination to confirm the 1 being sent",
        3,
    )
    .await;
    gate.add_permits(1);
    shows(&db, "held", "1 blocked entry holds", 3).await;
}

#[tokio::test]
async fn entries_that_an_open_transaction_has_locked_show_as_stalled() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.enqueue("a").await;
    let forgotten = db.begin().await;
    forgotten
        .sql("SELECT outbox.discard('{1}', 'undecided')")
        .await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    shows(&db, "stalled", "look for an open transaction", 3).await;
    forgotten.sql("ROLLBACK").await;
    db.until(STATE, "flowing").await;
}
