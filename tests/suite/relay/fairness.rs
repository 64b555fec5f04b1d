//! Healthy keys arrive, however many older keys keep failing and with whatever answer.

use outbox_tests::harness::*;

const HANGS: u16 = 999;

/// Returns the most attempts that a failing entry has had by then.
async fn healthy_keys_get_past(failing: usize, answer: u16, settings: &str) -> i64 {
    let db = Db::new().await;
    db.configure("retry_delay => '100 ms', retry_delay_max => '5 s'")
        .await;
    let endpoint = Endpoint::start(move |call: Call| async move {
        let status = if call.header("outbox-topic") == "failing" {
            answer
        } else {
            200
        };
        pause(if status == HANGS { 60_000 } else { 0 }).await;
        axum::http::StatusCode::from_u16(status).unwrap()
    })
    .await;
    db.enqueue_many("failing", failing, "n").await;
    db.enqueue_many("healthy", 100, "-n").await;
    let _relay = Relay::http(&db, &endpoint.url, settings).await;
    let healthy = "SELECT count(*) FROM outbox.pending WHERE topic = 'healthy'";
    db.until(healthy, "0").await;
    // And those that come later, one key with a queue.
    db.enqueue_many("healthy", 20, "'later'").await;
    db.until(healthy, "0").await;
    db.number("SELECT max(attempts) FROM outbox.entries WHERE topic = 'failing'")
        .await
}

#[tokio::test]
async fn behind_keys_that_are_retried_at_a_limited_rate() {
    assert!(healthy_keys_get_past(2000, 500, "rate_limit = 200").await > 1);
}

#[tokio::test]
async fn behind_keys_whose_answer_looks_like_an_outage() {
    assert_eq!(healthy_keys_get_past(5000, 503, "").await, 0);
    assert_eq!(healthy_keys_get_past(5000, 401, "").await, 0);
}

#[tokio::test]
async fn behind_keys_that_hang() {
    assert_eq!(
        healthy_keys_get_past(5000, HANGS, "timeout = '3s'").await,
        0
    );
}
