//! No worker waits for an application, and no application for a worker or an operator.

use outbox_tests::harness::*;

const ENQUEUE: &str = "SELECT outbox.enqueue('t', '0', 'k', idempotency_key => 'op')";
const REPLACE: &str = "SELECT outbox.replace('t', '1', 'k', idempotency_key => 'op')";
const CANCEL: &str = "SELECT outbox.cancel('op')";
const STATUSES: &str = "SELECT status FROM outbox.entries ORDER BY id";

/// A database whose sessions fail if they wait for a lock. Each wait in these tests would last until
/// the test ends the other transaction.
async fn impatient() -> Db {
    let db = Db::new().await;
    db.sql(&format!(
        "ALTER DATABASE {} SET lock_timeout = '3 s'; SET lock_timeout = '3 s'",
        db.name
    ))
    .await;
    db
}

/// A subscriber that refuses any payload of more than five bytes.
async fn subscribe_small(db: &Db) {
    db.sql(
        "SELECT outbox.create_destination('small'), outbox.subscribe('small');
         SELECT outbox.configure('small', max_payload_bytes => 5)",
    )
    .await;
}

/// Claims and releases everything, which leaves it parked.
async fn park(db: &Db, destination: &str) {
    let lease = db.claim(&format!("'{destination}', 100000")).await;
    db.sql(&format!("SELECT outbox.release({lease})")).await;
}

async fn assert_sound(db: &Db) {
    db.expect("SELECT * FROM outbox.check()", "").await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn an_ack_waits_for_no_replace_of_its_entry() {
    for ending in [
        CANCEL,
        "PREPARE TRANSACTION '@'",
        "SET CONSTRAINTS ALL IMMEDIATE",
    ] {
        let db = impatient().await;
        db.sql(ENQUEUE).await;
        db.enqueue_many("t", 20, "n").await;
        let (lease, application) = (db.claim("").await, db.begin().await);
        application.sql(REPLACE).await;
        application.sql(&ending.replace('@', &db.name)).await;
        db.ack(&lease).await;
        db.sql("SELECT outbox.housekeep()").await;
        match ending.starts_with("PREPARE") {
            true => db.sql(&format!("COMMIT PREPARED '{}'", db.name)).await,
            false => application.sql("COMMIT").await,
        };
        let expected = if ending == CANCEL { vec![] } else { vec![22] };
        assert_eq!(db.drain().await, expected);
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn a_refused_copy_waits_for_no_operator_and_follows_the_final_policy() {
    const LARGE: &str = "SELECT outbox.enqueue('t', '1234567', 'k')";
    for (before, action, sent) in [
        ("hold", "discard('{2}', 'too large')", vec![]),
        ("hold", "configure('small', on_blocked => 'pass')", vec![6]),
        ("pass", "configure('small', on_blocked => 'hold')", vec![]),
    ] {
        let db = impatient().await;
        subscribe_small(&db).await;
        db.sql(&format!(
            "SELECT outbox.configure('small', on_blocked => '{before}'); {LARGE}"
        ))
        .await;
        let operator = db.begin().await;
        operator.sql(&format!("SELECT outbox.{action}")).await;
        db.sql(&format!("{LARGE}; SELECT outbox.enqueue('t', '1', 'k')"))
            .await;
        db.expect("SELECT id FROM outbox.blocked ORDER BY id", "2 4")
            .await;
        db.claims("'small'", &[]).await;
        db.expect("SELECT outbox.wait('{small}', '0')", "{}").await;
        operator.sql("COMMIT").await;
        db.claims("'small'", &sent).await;
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn a_refused_copy_can_be_reopened_before_any_claim_and_keeps_its_commits_place() {
    let db = impatient().await;
    subscribe_small(&db).await;
    let late = db.begin().await;
    late.sql(
        "SELECT outbox.enqueue('t', payload, 'k') FROM unnest('{1, 1234567, 2}'::jsonb[]) payload",
    )
    .await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    db.sql("SELECT outbox.reopen('{4}', 'send it anyway')")
        .await;
    db.expect(
        "SELECT pending FROM outbox.stats WHERE destination = 'small'",
        "4",
    )
    .await;
    db.claims("'small'", &[8, 2, 4, 6]).await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn a_purge_during_a_replace_does_not_deadlock_the_application() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('copies'), outbox.subscribe('copies')")
        .await;
    db.sql(ENQUEUE).await;
    park(&db, "copies").await;
    db.claims("", &[1]).await;
    let (application, operator) = (db.begin().await, db.session().await);
    application.sql(REPLACE).await;
    tokio::join!(operator.sql("SELECT outbox.purge('{1}', 'asked')"), async {
        db.until_waiting_on("Lock").await;
        application.sql("COMMIT").await
    });
    db.expect(STATUSES, "discarded discarded open open").await;
    db.claims("", &[3]).await;
    db.claims("'copies'", &[4]).await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn an_operator_who_waits_for_an_application_holds_up_no_worker() {
    for is_parked in [false, true] {
        let db = Db::new().await;
        db.enqueue("k").await;
        db.sql(ENQUEUE).await;
        if is_parked {
            park(&db, "default").await;
        }
        let lease = db.claims("max_entries => 1", &[1]).await;
        let (application, operator) = (db.begin().await, db.session().await);
        application.expect(CANCEL, "t").await;
        let discard = "SELECT outcome FROM outbox.discard('{2}', 'no')";
        tokio::join!(operator.expect(discard, "already_discarded"), async {
            db.until_waiting_on("Lock").await;
            let fail = format!("SET lock_timeout = '3 s'; SELECT outbox.fail({lease}, 1, 'no')");
            db.expect(&fail, "open").await;
            application.sql("COMMIT").await
        });
    }
}

#[tokio::test]
async fn an_application_takes_back_a_parked_entry_whoever_has_locked_its_key() {
    for other in [
        "SELECT outbox.discard('{1}', 'no')",
        "SELECT outbox.cancel('first')",
        "SELECT count(*) FROM outbox.claim(max_entries => 1)",
        "SELECT outbox.repair()",
    ] {
        for (call, answer, sent) in [(CANCEL, "t", vec![1]), (REPLACE, "3", vec![1, 3])] {
            let db = impatient().await;
            db.sql(&ENQUEUE.replace("op", "first")).await;
            db.sql(ENQUEUE).await;
            park(&db, "default").await;
            let running = db.begin().await;
            running.sql(other).await;
            db.expect(call, answer).await;
            running.sql("ROLLBACK").await;
            db.expect("SELECT pending FROM outbox.stats", &sent.len().to_string())
                .await;
            db.expect("SELECT * FROM outbox.check()", "").await;
            assert_eq!(db.drain().await, sent, "{other}");
        }
    }
}

#[tokio::test]
async fn an_entry_that_somebody_else_has_locked_is_replaced_but_not_cancelled() {
    for other in [
        "SELECT count(*) FROM outbox.claim()",
        "SELECT outbox.retry_now('{1}', 'now')",
    ] {
        let db = impatient().await;
        db.sql(ENQUEUE).await;
        db.sql("SELECT outbox.fail(lease_id, id, 'no', '0') FROM outbox.claim()")
            .await;
        let running = db.begin().await;
        running.sql(other).await;
        db.expect(CANCEL, "f").await;
        db.sql(REPLACE).await;
        db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
        running.sql("ROLLBACK").await;
        db.expect("SELECT outbox.wait(timeout => '0')", "{default}")
            .await;
        assert_eq!(db.drain().await, [2]);
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn cancelling_an_entry_that_backs_off_wakes_the_rest_of_its_key() {
    let db = impatient().await;
    db.sql(ENQUEUE).await;
    db.enqueue("k").await;
    db.sql("SELECT outbox.fail(lease_id, id, 'no', '1 day') FROM outbox.claim() WHERE id = 1")
        .await;
    db.expect(CANCEL, "t").await;
    db.expect("SELECT outbox.wait(timeout => '0')", "{default}")
        .await;
    assert_eq!(db.drain().await, [2]);
}

#[tokio::test]
async fn many_open_cancels_hide_no_other_key() {
    let db = impatient().await;
    db.sql("SELECT count(outbox.enqueue('t', '1', n::text, idempotency_key => n::text)) FROM generate_series(1, 301) n")
        .await;
    park(&db, "default").await;
    let application = db.begin().await;
    application
        .expect(
            "SELECT bool_and(outbox.cancel(n::text)) FROM generate_series(1, 300) n",
            "t",
        )
        .await;
    db.claims("max_entries => 1", &[301]).await;
    db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
}

#[tokio::test]
async fn a_transaction_of_many_cancels_uses_no_subtransactions() {
    let db = Db::new().await;
    let enqueue = |numbers: &str| {
        format!(
            "SELECT count(outbox.enqueue('t', '1', 'k', idempotency_key => n::text))
             FROM generate_series({numbers}) n"
        )
    };
    db.sql(&enqueue("1, 500")).await;
    park(&db, "default").await;
    db.sql(&enqueue("501, 1000")).await;
    db.expect(
        "SELECT bool_and(outbox.cancel(n::text)) FROM generate_series(1, 1000) n",
        "t",
    )
    .await;
    db.expect(
        "SELECT count(DISTINCT xmin::text) FROM outbox._receipt",
        "1",
    )
    .await;
    assert!(db.drain().await.is_empty());
    assert_sound(&db).await;
}

#[tokio::test]
async fn a_prepared_purge_holds_up_only_its_own_keys_and_frees_them_with_its_commit() {
    let db = impatient().await;
    db.enqueue("a b").await;
    let lease = db.claim("").await;
    db.enqueue("a").await;
    db.sql(&format!(
        "BEGIN; SELECT outbox.purge('{{1}}', 'asked'); PREPARE TRANSACTION '{}'",
        db.name
    ))
    .await;
    db.expect(&format!("SELECT outbox.ack({lease}, '{{1, 2}}')"), "1")
        .await;
    db.sql(&format!("COMMIT PREPARED '{}'", db.name)).await;
    db.expect("SELECT pending, leased FROM outbox.stats", "1|0")
        .await;
    db.expect(
        &format!("SELECT remaining FROM outbox.settle({lease})"),
        "{}",
    )
    .await;
    db.claims("", &[3]).await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn retention_during_a_replace_leaves_nothing_behind() {
    for end in ["COMMIT", "ROLLBACK"] {
        let db = impatient().await;
        db.sql(
            "SELECT outbox.create_destination('copies'), outbox.subscribe('copies');
             SELECT outbox.configure(destination, retention => '0') FROM outbox.destinations",
        )
        .await;
        let deliver = async || {
            for destination in ["'default'", "'copies'"] {
                db.ack(&db.claim(destination).await).await;
            }
        };
        db.sql(ENQUEUE).await;
        db.ack(&db.claim("'copies'").await).await;
        let (lease, application) = (db.claim("").await, db.begin().await);
        application.sql(REPLACE).await;
        db.ack(&lease).await;
        db.sql("SELECT outbox.housekeep()").await;
        application.sql(end).await;
        deliver().await;
        db.sql("SELECT outbox.housekeep()").await;
        for table in ["_message", "_superseded", "_keyed_copy", "_held_key"] {
            db.expect(&format!("TABLE outbox.{table}"), "").await;
        }
    }
}

#[tokio::test]
async fn native_wait_wakes_for_a_retry_ahead_of_an_entry_that_is_being_cancelled() {
    let db = impatient().await;
    db.enqueue("k").await;
    park(&db, "default").await;
    db.sql(ENQUEUE).await;
    let application = db.begin().await;
    application.sql(CANCEL).await;
    db.expect("SELECT outbox.wait(timeout => '0')", "{default}")
        .await;
    db.claims("", &[1]).await;
}

#[tokio::test]
async fn retention_leaves_an_entry_that_an_application_has_locked_to_a_later_call() {
    let db = Db::new().await;
    db.configure("retention => '0'").await;
    db.enqueue("a b c").await;
    db.drain().await;
    // A cancel keeps this lock if a claim took the entry just before it.
    let application = db.begin().await;
    application
        .sql("SELECT FROM outbox._message WHERE id = 2 FOR UPDATE")
        .await;
    db.sql("SET lock_timeout = '1 ms'").await;
    db.expect("SELECT outbox.housekeep()", "2").await;
    db.expect("SELECT id, status FROM outbox.entries", "2|done")
        .await;
    application.sql("COMMIT").await;
    db.expect("SELECT outbox.housekeep()", "1").await;
}

#[tokio::test]
async fn one_uncommitted_cancel_does_not_make_a_claim_read_the_whole_backlog() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op')")
        .await;
    db.enqueue_many("t", 5000, "n").await;
    let (application, worker) = (db.begin().await, db.begin().await);
    application.expect("SELECT outbox.cancel('op')", "t").await;
    let claim = "SELECT outbox.exchange(max_entries => 10, one_each => true);
                 SELECT cardinality(ids) FROM outbox._lease";
    worker.expect(claim, "10").await;
    let rows_read = "SELECT pg_stat_get_xact_tuples_returned('outbox._ready_pkey'::regclass)";
    let read = worker.number(rows_read).await;
    assert!(read < 2500, "{read} rows");
}
