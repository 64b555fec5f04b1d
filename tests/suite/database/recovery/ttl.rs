//! An entry that has outlived its time to live is never claimed.

use outbox_tests::harness::*;

const FATES: &str = "SELECT id, status, last_failure FROM outbox.entries ORDER BY id";

async fn set_ttl(db: &Db, ttl: &str) {
    db.sql(&format!("SELECT outbox.set_ttl('default', {ttl})"))
        .await;
}

/// Lets the time of all entries so far pass.
async fn let_expire(db: &Db) {
    db.sql(
        "UPDATE outbox._message SET expires_at = '2001-01-01' WHERE expires_at IS NOT NULL;
         UPDATE outbox._ready SET expires_at = '2001-01-01' WHERE expires_at IS NOT NULL;
         UPDATE outbox._expiring SET expires_at = '2001-01-01'",
    )
    .await;
}

#[tokio::test]
async fn the_time_runs_from_the_enqueue_or_not_before_and_spares_earlier_entries_and_tombstones() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('archive'), outbox.subscribe('archive', 'copied')")
        .await;
    db.enqueue("k").await;
    set_ttl(&db, "'5 minutes'").await;
    db.expect(
        "SELECT ttl FROM outbox.destinations ORDER BY destination",
        " 00:05:00",
    )
    .await;
    db.sql(
        "SELECT outbox.enqueue('t', '1', 'k'), outbox.enqueue('t', '1', not_before => now() + '1 hour'),
                outbox.enqueue('t', NULL, 'k', tombstone => true), outbox.enqueue('copied', '1')",
    )
    .await;
    set_ttl(&db, "NULL").await;
    db.enqueue("k").await;
    let minutes = "SELECT id, round(extract(epoch FROM expires_at - created_at) / 60) FROM outbox.entries ORDER BY id";
    db.expect(minutes, "1| 2|5 3|65 4| 5|5 6| 7|").await;
    assert_has(
        &db.error("SELECT outbox.set_ttl('default', '0')").await,
        "22023 ttl",
    );
}

#[tokio::test]
async fn no_claim_returns_an_expired_entry_and_its_key_goes_on() {
    let db = Db::new().await;
    set_ttl(&db, "'1 hour'").await;
    db.enqueue("parked parked").await;
    db.sql("SELECT outbox.release(lease_id) FROM outbox.claim() LIMIT 1")
        .await;
    set_ttl(&db, "'1 ms'").await;
    db.enqueue("ready -").await;
    db.sql("UPDATE outbox._message SET expires_at = now() WHERE id <= 2; SELECT pg_sleep(0.002)")
        .await;
    set_ttl(&db, "NULL").await;
    db.enqueue("ready parked").await;
    assert_eq!(db.drain().await, [5, 6]);
    db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect(FATES, "1|discarded|expired 2|discarded|expired 3|discarded|expired 4|discarded|expired 5|done| 6|done|").await;
    db.expect(
        "SELECT pending, expired, state FROM outbox.stats",
        "0|4|expiring",
    )
    .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn held_entries_expire_but_a_blocked_one_waits_and_is_not_sent_again() {
    let db = Db::new().await;
    set_ttl(&db, "'1 hour'").await;
    db.enqueue("done").await;
    db.drain().await;
    db.enqueue("k").await;
    db.block_all("no").await;
    db.enqueue("k leased").await;
    let lease = db.claims("lease => '1 hour'", &[4]).await;
    let_expire(&db).await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect(FATES, "1|done| 2|blocked|no 3|discarded|expired 4|open|")
        .await;
    db.expect("SELECT outcome FROM outbox.reopen('{2}', 'try')", "expired")
        .await;
    db.expect("SELECT outcome FROM outbox.replay('{1}', 'try')", "expired")
        .await;

    db.sql(&format!(
        "SELECT outbox.fail({lease}, 4, 'down', '1 hour'), outbox.housekeep()"
    ))
    .await;
    db.expect(
        FATES,
        "1|done| 2|blocked|no 3|discarded|expired 4|discarded|expired",
    )
    .await;
    db.expect("SELECT count(*) FROM outbox._expiring", "0")
        .await;
}

#[tokio::test]
async fn claims_step_over_many_expired_entries_once_and_leave_them_to_housekeep() {
    let db = Db::new().await;
    set_ttl(&db, "'1 ms'").await;
    db.enqueue_many("t", 20_000, "n").await;
    set_ttl(&db, "NULL").await;
    let rows_read = "SELECT pg_stat_get_xact_tuples_returned('outbox._ready_pkey'::regclass)";
    let mut reads = Vec::new();
    for id in 20_001..20_007 {
        db.enqueue("7").await;
        db.sql("BEGIN").await;
        let before = db.number(rows_read).await;
        db.ack(&db.claims("", &[id]).await).await;
        reads.push(db.number(rows_read).await - before);
        db.sql("COMMIT; SELECT outbox.wait(timeout => '0')").await;
        db.claims("", &[]).await;
    }
    // The SQL engine scans from an old mark once whenever a long transaction of any database has ended.
    assert!(reads[2..].iter().any(|read| *read < 200), "{reads:?} rows");
    db.expect(
        "SELECT outbox.housekeep(15000), outbox.housekeep(15000)",
        "15000|5000",
    )
    .await;
    db.expect("SELECT pending, expired FROM outbox.stats", "0|20000")
        .await;
}

#[tokio::test]
async fn a_key_whose_entry_is_being_cancelled_behind_an_expired_one_holds_up_no_other() {
    let db = Db::new().await;
    db.enqueue("other").await;
    set_ttl(&db, "'1 hour'").await;
    db.enqueue("k").await;
    let_expire(&db).await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op')")
        .await;
    let application = db.begin().await;
    application.expect("SELECT outbox.cancel('op')", "t").await;
    db.claims("", &[1]).await;
}

#[tokio::test]
async fn expired_entries_in_a_lease_do_not_keep_housekeep_from_the_others() {
    let db = Db::new().await;
    set_ttl(&db, "'1 hour'").await;
    db.enqueue("a b c").await;
    db.claims("max_entries => 2, lease => '1 hour'", &[1, 2])
        .await;
    let_expire(&db).await;
    db.sql("SELECT outbox.housekeep(2); SELECT outbox.housekeep(2)")
        .await;
    db.expect(FATES, "1|open| 2|open| 3|discarded|expired")
        .await;
}

/// A claim stops at a deadline. If it threw away a scan's progress, it might never get past them.
#[tokio::test]
async fn native_claim_of_a_retry_steps_over_expired_entries_once() {
    let db = Db::new().await;
    db.enqueue("retry").await;
    db.sql("SELECT outbox.release(lease_id) FROM outbox.claim()")
        .await;
    set_ttl(&db, "'1 ms'").await;
    db.enqueue_many("t", 5000, "n").await;
    db.sql("SELECT pg_sleep(0.002)").await;
    let worker = db.begin().await;
    worker.claims("", &[1]).await;
    let rows_read = "SELECT pg_stat_get_xact_tuples_returned('outbox._ready_pkey'::regclass)";
    let read = worker.number(rows_read).await;
    assert!((5000..6000).contains(&read), "{read} rows");
}

#[tokio::test]
async fn a_claim_parks_no_expired_entries() {
    let db = Db::new().await;
    db.enqueue("k").await;
    db.block_all("no").await;
    db.enqueue("k").await;
    set_ttl(&db, "'1 hour'").await;
    db.enqueue("k k k").await;
    let_expire(&db).await;
    db.enqueue("other").await;
    db.claims("", &[6]).await;
    db.expect("SELECT unnest(ids) FROM outbox._parked ORDER BY 1", "1 2")
        .await;
}
