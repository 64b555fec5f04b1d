//! Destinations, their settings and their statistics.

use outbox_tests::harness::*;

#[tokio::test]
async fn configure_changes_what_is_named_for_every_connection() {
    let db = Db::new().await;
    let writer = db.session().await;
    writer.enqueue("k").await;
    db.expect(
        "SELECT * FROM outbox.destinations",
        "default|00:00:01|00:05:00|55|04:00:00|hold|00:00:30|7 days|00:00:00|16777216|f||f",
    )
    .await;
    db.configure("max_payload_bytes => 1, lease => '5 s'").await;
    db.configure("paused => true").await;
    db.expect(
        "SELECT * FROM outbox.destinations",
        "default|00:00:01|00:05:00|55|04:00:00|hold|00:00:05|7 days|00:00:00|1|t||f",
    )
    .await;
    assert_has(
        &writer.error("SELECT outbox.enqueue('t', '10')").await,
        "54000",
    );
    writer.sql("SELECT outbox.enqueue('t', '1')").await;
    db.claims("", &[]).await;
    db.configure("paused => false").await;
    db.claims("", &[1, 2]).await;
}

#[tokio::test]
async fn a_destination_is_dropped_only_when_nothing_can_be_stranded() {
    let db = Db::new().await;
    let drop = "SELECT outbox.drop_destination('d')";
    db.sql(
        "SELECT outbox.create_destination('d'), outbox.create_destination('d'), outbox.create_destination('default')",
    )
    .await;
    let writer = db.begin().await;
    writer
        .sql("SELECT outbox.enqueue('t', '1', destination => 'd')")
        .await;
    assert_has(&db.error(drop).await, "55006 an open transaction");
    writer.sql("COMMIT").await;
    assert_has(&db.error(drop).await, "1 open and 0 blocked");
    db.sql("SELECT outbox.block(lease_id, id, 'no') FROM outbox.claim('d')")
        .await;
    assert_has(&db.error(drop).await, "0 open and 1 blocked");
    db.sql("SELECT outbox.reopen('{1}', 'again'); SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim('d')").await;
    db.sql(drop).await;

    assert_has(
        &writer
            .error("SELECT outbox.enqueue('t', '1', destination => 'd')")
            .await,
        "42704",
    );
    assert_has(
        &db.error("SELECT outbox.replay('{1}', 'again')").await,
        "42704",
    );
    assert_has(
        &db.error("SELECT outbox.drop_destination('default')").await,
        "22023",
    );
    db.expect("SELECT destination FROM outbox.stats", "default")
        .await;
    db.expect("SELECT destination, status FROM outbox.entries", "d|done")
        .await;
    db.sql("SELECT outbox.create_destination('d')").await;
    writer
        .sql("SELECT outbox.enqueue('t', '1', destination => 'd')")
        .await;
}

#[tokio::test]
async fn stats_count_open_entries_wherever_they_wait() {
    let db = Db::new().await;
    db.configure("on_blocked => 'hold'").await;
    db.enqueue("held held failing leased done").await;
    let lease = db.claim("").await;
    db.sql(&format!(
        "SELECT outbox.block({lease}, 1, 'no'), outbox.fail({lease}, 3, 'no', '1 hour'), outbox.ack({lease}, '{{5}}')"
    ))
    .await;
    db.enqueue("fresh").await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 hour')")
        .await;
    db.expect("SELECT pending, blocked, leased FROM outbox.stats", "5|1|1")
        .await;
    db.sql("UPDATE outbox._message SET created_at = created_at - (10 - id) * interval '1 day'")
        .await;
    for (oldest, days) in [(2, "8"), (3, "7"), (4, "6"), (6, "4"), (7, "")] {
        db.expect(
            "SELECT extract(day FROM oldest_pending_age) FROM outbox.stats",
            days,
        )
        .await;
        db.sql(&format!("SELECT outbox.erase('{{{oldest}}}', 'next')"))
            .await;
    }
}

#[tokio::test]
async fn a_destination_flows_only_if_its_entries_get_through_and_keep_up() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    let state = "SELECT outbox.wait(timeout => '0'); SELECT state FROM outbox.stats";
    db.enqueue("a b c").await;
    db.block_all("no").await;
    db.expect(state, "refused").await;
    db.enqueue("d").await;
    db.drain().await;
    db.expect(state, "flowing").await;

    db.enqueue("e f").await;
    db.sql("UPDATE outbox._message SET created_at = now() - interval '1 minute'")
        .await;
    db.ack(&db.claim("max_entries => 1").await).await;
    db.expect(state, "behind").await;
    assert_has(
        &db.sql("SELECT summary FROM outbox.stats").await,
        "1 pending",
    );
}
