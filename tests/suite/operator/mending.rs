//! Commands that mend an incident, and what they tell the person who runs them.

use outbox_tests::harness::*;
use serde_json::json;

#[tokio::test]
async fn a_dry_run_counts_the_copies_that_the_filter_hides() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('partner'), outbox.subscribe('partner')")
        .await;
    db.enqueue("k k").await;
    db.drain().await;
    let purge = "purge --destination default --reason asked --dry-run";
    let preview = cli(&db.url, &format!("{purge} --json"))
        .await
        .exits(0)
        .json();
    assert_eq!(preview["changes"], json!({ "default": 2, "partner": 2 }));
    let preview = cli(&db.url, purge).await.exits(0).out;
    assert_has(&preview, "Risk for 2: not delivered");
    assert_has(&preview, "In all, on partner: 2");
    db.expect("SELECT count(*) FROM outbox.entries WHERE erased", "0")
        .await;
}

#[tokio::test]
async fn reopen_and_discard_name_each_twin() {
    let db = Db::new().await;
    let enqueue = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op')";
    db.sql(enqueue).await;
    db.block_all("no").await;
    db.sql(enqueue).await;
    let refused = cli(&db.url, "reopen 1 --reason mended --json")
        .await
        .exits(3)
        .json();
    assert_eq!(
        refused["outcomes"],
        json!([{ "id": 1, "outcome": "has_twin", "twin_id": 2 }])
    );
    let discarded = cli(&db.url, "discard 1 --reason obsolete")
        .await
        .exits(0)
        .out;
    assert_has(
        &discarded,
        "Enqueued again by the application:\nID  TWIN_ID\n1   2",
    );
}

#[tokio::test]
async fn set_aside_blocks_the_waiting_entries_that_match() {
    let db = Db::new().await;
    db.enqueue("wrong right").await;
    cli(&db.url, "set-aside --key wrong --reason 'wrong price'")
        .await
        .exits(0);
    db.expect(
        "SELECT id, last_failure FROM outbox.blocked",
        "1|wrong price",
    )
    .await;
    db.claims("", &[2]).await;
}

#[tokio::test]
async fn backfill_copies_what_no_subscription_matches_only_when_asked() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('partner'), outbox.subscribe('partner', 'orders')")
        .await;
    db.enqueue("k").await;
    let backfill = "backfill 1 --to partner --reason asked";
    assert_has(
        &cli(&db.url, backfill).await.exits(3).out,
        "not_subscribed: 1",
    );
    assert_has(
        &cli(&db.url, &format!("{backfill} --any"))
            .await
            .exits(0)
            .out,
        "backfilled: 1",
    );
}
