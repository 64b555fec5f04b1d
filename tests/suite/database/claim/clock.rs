//! A clock that was ahead leaves nothing waiting once it is set right.

use outbox_tests::harness::*;

async fn eight_hours_ahead() -> (Postgres, Db) {
    let postgres = Postgres::with_own_clock();
    let db = Db::on(&postgres).await;
    db.sql("CREATE TABLE start AS SELECT now() AS at").await;
    postgres.set_clock("+8h");
    db.expect("SELECT now() - at > '8 hours' FROM start", "t")
        .await;
    (postgres, db)
}

#[tokio::test]
async fn each_entry_waits_only_for_the_delay_that_was_meant() {
    let (postgres, db) = eight_hours_ahead().await;
    db.configure("lease => '1 s'").await;
    db.enqueue("failed deferred released later abandoned").await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 hour')")
        .await;
    let lease = db.claims("lease => '1 minute'", &[1, 2, 3, 4, 5]).await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, 1, 'no'), outbox.defer({lease}, '1 s', '{{2}}'), outbox.release({lease}, '{{3}}'),
                outbox.postpone({lease}, 4, 'not yet', '1 day'), outbox.report_outage('default', 'gone', 'refused')"
    ))
    .await;
    postgres.set_clock("+0");
    db.expect("SELECT state, outage_reason FROM outbox.stats", "unserved|")
        .await;

    let endpoint = Endpoint::accepting().await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.until(
        "SELECT id, round(extract(epoch FROM next_attempt_at - now()) / 3600) FROM outbox.pending ORDER BY id",
        "4|24 6|9",
    )
    .await;
    db.until("SELECT served_at <= now() FROM outbox.stats", "t")
        .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn a_running_relay_goes_on_after_the_clock_is_set_back() {
    let (postgres, db) = eight_hours_ahead().await;
    let endpoint = Endpoint::with_status(|call| match call.header("outbox-attempt") {
        "1" => 500,
        _ => 200,
    })
    .await;
    db.configure("retry_delay => '3 s'").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.enqueue("a").await;
    db.until("SELECT attempts > 0 FROM outbox.entries", "t")
        .await;
    postgres.set_clock("+0");
    db.until_drained().await;
    db.until("SELECT state FROM outbox.stats", "flowing").await;
}

#[tokio::test]
async fn housekeep_corrects_many_waits_in_batches() {
    let (postgres, db) = eight_hours_ahead().await;
    db.enqueue_many("t", 30, "n").await;
    db.sql(
        "SELECT outbox.defer(lease_id, '1 minute') FROM outbox.claim() LIMIT 1;
         SELECT outbox.enqueue('t', '1', not_before => now() + '1 day') FROM generate_series(1, 30)",
    )
    .await;
    postgres.set_clock("+0");
    let corrected = "SELECT count(*) FROM outbox._lane WHERE due_at < now() + '2 minutes'";
    for expected in ["10", "20", "30"] {
        db.expect("SELECT outbox.housekeep(10)", "10").await;
        db.expect(corrected, expected).await;
    }
    db.expect("SELECT outbox.housekeep(10)", "0").await;
}

/// Only its lane has the wrong time, so nothing shows the fault once the rest is corrected.
#[tokio::test]
async fn a_small_batch_also_corrects_entries_that_were_never_tried() {
    let (postgres, db) = eight_hours_ahead().await;
    db.enqueue("a b c").await;
    db.sql(
        "SELECT outbox.settle(lease_id, NULL, '{1,2,3}', '{defer,skip,skip}')
         FROM outbox.claim() LIMIT 1",
    )
    .await;
    postgres.set_clock("+0");
    db.sql("SELECT outbox.housekeep(1)").await;
    db.claims("", &[1, 2, 3]).await;
}
