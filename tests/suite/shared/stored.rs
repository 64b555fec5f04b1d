//! A database with entries in every state, and the proof that a copy of it is whole.

use outbox_tests::harness::*;

/// Each with how many columns it has in the released version.
const EVERYTHING: [(&str, usize); 5] = [
    ("entries ORDER BY id", 26),
    ("blocked ORDER BY id", 28),
    ("destinations ORDER BY 1", 11),
    ("audit ORDER BY id", 8),
    ("_inbox", 3),
];

/// 1 done, 2 blocked and holding 3, 4 retrying, 5 leased, 6 discarded, 7 ready, 8 scheduled, 9 elsewhere.
pub async fn fill(db: &Db) -> Lease {
    db.configure("on_blocked => 'hold', dedup_window => '1 day'")
        .await;
    db.sql("SELECT outbox.enqueue('t', to_jsonb(n), k, NULL, NULL, 'op' || n, n) FROM unnest('{a,b,b,c,d,e,f}'::text[]) WITH ORDINALITY e (k, n)").await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 day'), outbox.create_destination('other'), outbox.receive('c', 'm')").await;
    db.sql(r"SELECT outbox.enqueue_bytes('t', '\x00', destination => 'other')")
        .await;
    let lease = db.claim("max_entries => 5, lease => '1 hour'").await;
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{1}}'), outbox.block({lease}, 2, 'no'), outbox.fail({lease}, 4, 'no', '1 day')"
    ))
    .await;
    db.sql("SELECT outbox.discard('{6}', 'obsolete')").await;
    lease
}

pub async fn contents(db: &Db) -> Vec<String> {
    futures_util::future::join_all(EVERYTHING.map(async |(rows, columns)| {
        db.sql(&format!(
            "SET timezone = 'UTC';
             SELECT ARRAY(SELECT value FROM json_each_text(row_to_json(r)) LIMIT {columns}) FROM (SELECT * FROM outbox.{rows}) r"
        ))
        .await
    }))
    .await
}

pub async fn assert_whole(db: &Db, before: &[String], lease: &Lease) {
    assert_eq!(contents(db).await, before);
    if db
        .sql("SELECT to_regproc('outbox.check') IS NOT NULL")
        .await
        == "t"
    {
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
    let duplicates = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op1'), outbox.enqueue('t', '1', idempotency_key => 'op7'), outbox.receive('c', 'm')";
    db.expect(duplicates, "||f").await;
    db.enqueue("b c d").await;
    let last = db.number("SELECT max(id) FROM outbox.entries").await;
    assert_eq!(db.drain().await, [7]);
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{5}}'); SELECT outbox.reopen('{{2}}', 'mended')"
    ))
    .await;
    assert_eq!(db.drain().await, [2, 3, last - 2, last]);
    assert_has(
        &db.error("SELECT outbox.enqueue('t', '1', 'a', sequence_no => 1)")
            .await,
        "23505",
    );
    db.configure("paused => true").await;
    db.sql("SELECT outbox.create_destination('third')").await;
    let stats = "SELECT destination, pending, paused FROM outbox.stats WHERE destination <> 'live' ORDER BY 1";
    db.expect(stats, "default|3|t other|1|f third|0|f").await;
}
