//! Idempotency keys and sequence numbers.

use std::collections::BTreeSet;

use outbox_tests::harness::*;

const ENQUEUE: &str = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op') IS NOT NULL";

#[tokio::test]
async fn a_key_deduplicates_while_its_entry_is_open_and_only_then() {
    let db = Db::new().await;
    db.expect(ENQUEUE, "t").await;
    for settle in [
        "ack(@, '{#}')",
        "block(@, #, 'no')",
        "release(@), outbox.discard('{#}', 'no')",
    ] {
        db.expect(ENQUEUE, "f").await;
        let lease = db.claim("").await;
        db.expect(ENQUEUE, "f").await;
        db.sql(
            &format!("SELECT outbox.{settle}")
                .replace('@', &lease.to_string())
                .replace('#', &lease.ids[0].to_string()),
        )
        .await;
        db.expect(ENQUEUE, "t").await;
    }
    db.expect(
        "SELECT status, idempotency_key FROM outbox.entries ORDER BY id",
        "done|op blocked|op discarded|op open|op",
    )
    .await;
    db.sql("SELECT outbox.create_destination('other')").await;
    db.expect(
        "SELECT outbox.enqueue('t', '1', idempotency_key => 'op', destination => 'other') IS NOT NULL",
        "t",
    )
    .await;
}

#[tokio::test]
async fn the_dedup_window_keeps_a_key_after_done() {
    let db = Db::new().await;
    db.configure("dedup_window => '1 hour', retention => '0'")
        .await;
    db.expect(ENQUEUE, "t").await;
    db.drain().await;
    db.expect("SELECT outbox.housekeep()", "1").await;
    db.expect(ENQUEUE, "f").await;

    db.configure("dedup_window => '100 ms'").await;
    let other = ENQUEUE.replace("'op'", "'other'");
    db.expect(&other, "t").await;
    db.drain().await;
    db.until(&other, "t").await;
    db.expect(&other, "f").await;
}

#[tokio::test]
async fn a_race_on_a_new_key_leaves_one_entry() {
    for (end, second_is_new) in [("COMMIT", "f"), ("ROLLBACK", "t")] {
        let db = Db::new().await;
        let (first, second) = (db.begin().await, db.session().await);
        first.expect(ENQUEUE, "t").await;
        tokio::join!(second.expect(ENQUEUE, second_is_new), async {
            db.until_waiting_on("Lock").await;
            first.sql(end).await
        });
        assert_eq!(db.drain().await.len(), 1);
    }
}

#[tokio::test]
async fn a_duplicate_in_an_open_transaction_does_not_hold_up_the_worker() {
    let db = Db::new().await;
    db.expect(ENQUEUE, "t").await;
    let application = db.begin().await;
    application.expect(ENQUEUE, "f").await;
    db.sql("SET lock_timeout = '1 ms'").await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn writers_reusing_keys_lose_nothing_beside_a_worker() {
    let db = Db::new().await;
    let write = async |writer: usize| {
        let (session, mut ids) = (db.session().await, Vec::new());
        for n in 0..1000 {
            let sql = format!(
                "SELECT outbox.enqueue('t', '1', 'k{}', idempotency_key => 'op{}')",
                n % 3,
                (n + writer) % 10
            );
            ids.extend(session.sql(&sql).await.parse::<i64>());
        }
        ids
    };
    let (writing, mut delivered) = (std::cell::Cell::new(true), Vec::new());
    let (enqueued, ()) = tokio::join!(
        async {
            let ids = futures_util::future::join_all((0..4).map(write))
                .await
                .concat();
            writing.set(false);
            ids
        },
        async {
            while writing.get() {
                delivered.extend(db.drain().await);
            }
            delivered.extend(db.drain().await);
        }
    );
    assert!(
        (11..4000).contains(&enqueued.len()),
        "some are new, and some are duplicates"
    );
    assert_eq!(delivered.len(), enqueued.len());
    assert_eq!(
        BTreeSet::from_iter(delivered),
        BTreeSet::from_iter(enqueued)
    );
}

#[tokio::test]
async fn one_statement_gets_a_result_for_each_row() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '0', idempotency_key => 'existing')")
        .await;
    let sql = "SELECT k, outbox.enqueue('t', '1', idempotency_key => k) IS NULL FROM unnest('{a,existing,b,a}'::text[]) k";
    db.expect(sql, "a|f existing|t b|f a|t").await;
}

#[tokio::test]
async fn a_sequence_number_is_unique_among_open_and_done_entries() {
    let db = Db::new().await;
    let numbered = |topic: &str, key: &str| {
        format!("SELECT outbox.enqueue('{topic}', '1', '{key}', sequence_no => 7)")
    };
    db.sql("SELECT outbox.enqueue('t', '1', 'k', sequence_no => 7, idempotency_key => 'op')")
        .await;
    db.expect(
        "SELECT outbox.enqueue('t', '1', 'k', sequence_no => 7, idempotency_key => 'op')",
        "",
    )
    .await;
    assert_has(&db.error(&numbered("t", "k")).await, "23505 sequence_no 7");
    db.drain().await;
    assert_has(&db.error(&numbered("t", "k")).await, "23505");
    db.expect(
        "SELECT outcome FROM outbox.replay('{1}', 'again')",
        "replayed",
    )
    .await;
    db.drain().await;

    // A block frees it, and reopening takes it back if nobody else has.
    let ids = [
        db.sql(&numbered("other", "k")).await,
        db.sql(&numbered("t", "other")).await,
    ]
    .join(",");
    db.block_all("no").await;
    db.sql(&numbered("other", "k")).await;
    db.expect(
        &format!("SELECT outcome FROM outbox.reopen('{{{ids}}}', 'again')"),
        "reopened reopened",
    )
    .await;
    assert_has(&db.error(&numbered("t", "other")).await, "23505");
}
