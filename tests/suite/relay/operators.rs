//! An operator's action takes effect even on entries that a relay has already leased.

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn no_call_starts_two_seconds_after_a_pause() {
    // One long queue, and many keys that wait for the one call that is allowed.
    for key in ["'k'", "n"] {
        let (db, (endpoint, gate)) = (Db::new().await, Endpoint::gated().await);
        db.enqueue_many("t", 300, key).await;
        let _relay = Relay::http(&db, &endpoint.url, "concurrency = 1").await;
        endpoint.until_calls(1).await;
        db.configure("paused => true").await;
        pause(2000).await;
        gate.add_permits(300);
        db.until("SELECT leased FROM outbox.stats", "0").await;
        assert_eq!(endpoint.calls().len(), 1);

        db.configure("paused => false").await;
        db.until(
            "SELECT status, max(attempts) FROM outbox.entries GROUP BY 1",
            "done|1",
        )
        .await;
        assert_complete_and_ordered(of_calls(&endpoint.calls()), 300);
    }
}

#[tokio::test]
async fn no_call_starts_for_an_entry_two_seconds_after_it_was_erased() {
    let (db, (endpoint, gate)) = (Db::new().await, Endpoint::gated().await);
    db.enqueue_many("t", 4, "'k'").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    endpoint.until_calls(1).await;
    db.sql("SELECT outbox.erase('{2}', 'asked to')").await;
    pause(2000).await;
    gate.add_permits(4);
    db.until_drained().await;
    assert_eq!(
        endpoint.calls().iter().map(Call::text).collect::<Vec<_>>(),
        ["1", "3", "4"]
    );
}

#[tokio::test]
async fn no_call_starts_for_an_entry_that_expires_in_the_relays_hands() {
    let (db, (endpoint, gate)) = (Db::new().await, Endpoint::gated().await);
    db.configure("lease => '1 hour'").await;
    let relay = Relay::http(&db, &endpoint.url, "timeout = '5m'").await;
    db.sql(
        "SELECT outbox.enqueue('t', '1', 'k');
         SELECT outbox.set_ttl('default', '2 s'); SELECT outbox.enqueue('t', '2', 'k');
         SELECT outbox.set_ttl('default', NULL); SELECT outbox.enqueue('t', '3', 'k')",
    )
    .await;
    endpoint.until_calls(1).await;
    db.until(
        "SELECT expires_at < now() FROM outbox.entries WHERE id = 2",
        "t",
    )
    .await;
    gate.add_permits(3);
    db.until_drained().await;
    assert_eq!(
        endpoint.calls().iter().map(Call::text).collect::<Vec<_>>(),
        ["1", "3"]
    );
    relay
        .until_page_has("/metrics", r#"outbox_expired{destination="default"} 1"#)
        .await;
}

#[tokio::test]
async fn the_relay_settles_the_other_keys_beside_an_open_erase() {
    let (db, (endpoint, gate)) = (Db::new().await, Endpoint::gated().await);
    db.configure("lease => '1 hour'").await;
    db.enqueue_many("t", 3, "n").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    endpoint.until_calls(3).await;
    let operator = db.begin().await;
    operator.sql("SELECT outbox.erase('{1}', 'asked to')").await;
    gate.add_permits(3);
    db.until(
        "SELECT status FROM outbox.entries ORDER BY id",
        "open done done",
    )
    .await;
    operator.sql("ROLLBACK").await;
    db.until_drained().await;
    assert_eq!(endpoint.calls().len(), 3);
}
