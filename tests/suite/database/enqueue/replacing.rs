//! `cancel` and `replace`: the last version arrives, and no worker waits for the application.

use outbox_tests::harness::*;

const ENQUEUE: &str = "SELECT outbox.enqueue('t', '0', 'k', idempotency_key => 'op')";
const REPLACE: &str = "SELECT outbox.replace('t', '1', 'k', idempotency_key => 'op')";
const CANCEL: &str = "SELECT outbox.cancel('op')";
const STATUSES: &str = "SELECT status FROM outbox.entries ORDER BY id";

/// Its own session fails rather than wait for a lock.
async fn impatient() -> Db {
    let db = Db::new().await;
    db.sql("SET lock_timeout = '3 s'").await;
    db
}

async fn assert_sound(db: &Db) {
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn of_three_updates_the_last_arrives_at_the_end_of_its_key() {
    let db = Db::new().await;
    db.sql(REPLACE).await;
    db.enqueue("k").await;
    db.sql(REPLACE).await;
    db.expect("SELECT outbox.replace_bytes('t', 'last', 'k', idempotency_key => 'op', content_type => 'a/b')", "4").await;
    db.expect(ENQUEUE, "").await;
    db.expect(
        "SELECT encode(payload_bytes, 'escape'), content_type FROM outbox.entries WHERE id = 4",
        "last|a/b",
    )
    .await;
    assert_eq!(db.drain().await, [2, 4]);
    db.expect("SELECT count(*) FROM outbox.audit", "0").await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn a_reminder_can_be_moved_and_cancelled() {
    let db = Db::new().await;
    let remind = |when| {
        format!(
            "SELECT outbox.replace('t', '1', idempotency_key => 'op', not_before => now() + '{when}')"
        )
    };
    db.sql(&remind("1 day")).await;
    db.expect(CANCEL, "t").await;
    db.expect(CANCEL, "f").await;
    db.sql(&remind("1 day")).await;
    db.sql(&remind("-1 second")).await;
    assert_eq!(db.drain().await, [3]);
    db.expect(CANCEL, "f").await;
    db.expect(STATUSES, "discarded discarded done").await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn replace_takes_the_key_from_a_done_entry() {
    let db = Db::new().await;
    db.configure("dedup_window => '1 day'").await;
    db.sql(ENQUEUE).await;
    db.drain().await;
    db.expect(CANCEL, "f").await;
    db.expect(REPLACE, "2").await;
    db.expect(CANCEL, "t").await;
    assert_ne!(db.sql(ENQUEUE).await, "");
}

#[tokio::test]
async fn both_roll_back_in_order_and_hold_up_only_what_follows() {
    for (call, is_parked) in [
        (CANCEL, false),
        (REPLACE, false),
        (CANCEL, true),
        (REPLACE, true),
    ] {
        let db = impatient().await;
        db.sql(ENQUEUE).await;
        if is_parked {
            db.sql(&format!("SELECT outbox.release({})", db.claim("").await))
                .await;
        }
        db.enqueue("k other").await;
        let application = db.begin().await;
        application.sql(call).await;
        assert_eq!(db.drain().await, [3]);
        db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
        application.sql("ROLLBACK").await;
        db.expect(ENQUEUE, "").await;
        assert_eq!(db.drain().await, [1, 2]);
    }
}

#[tokio::test]
async fn a_leased_holder_is_discarded_however_it_comes_back_and_its_worker_never_waits() {
    let endings = [
        ("ack(@, '{1}')", "done"),
        (
            "exchange(finished => ARRAY[@::uuid], max_entries => 0)",
            "done",
        ),
        ("fail(@, 1, 'no', '1 day')", "discarded"),
        ("postpone(@, 1, 'no', '1 day')", "discarded"),
        ("block(@, 1, 'no')", "discarded"),
        ("defer(@, '1 day')", "discarded"),
        ("settle(@, NULL, '{1}', '{block}', '{no}')", "discarded"),
        ("extend(@, '1 us'); SELECT outbox.claim()", "discarded"),
    ];
    let db = impatient().await;
    db.configure("block_after_attempts => 1, dedup_window => '1 day'")
        .await;
    for policy in ["pass", "hold"] {
        db.configure(&format!("on_blocked => '{policy}'")).await;
        for ((ending, status), commits_first) in endings
            .iter()
            .flat_map(|ending| [(ending, true), (ending, false)])
        {
            let old = db.sql(REPLACE).await;
            let lease = db.claim("").await;
            let application = db.begin().await;
            application.expect(CANCEL, "f").await;
            let new = application.number(REPLACE).await;
            if commits_first {
                application.sql("COMMIT; BEGIN").await;
            }
            let ending = ending
                .replace('@', &lease.to_string())
                .replace("{1}", &format!("{{{old}}}"))
                .replace(", 1, ", &format!(", {old}, "));
            db.sql(&format!("SELECT outbox.{ending}")).await;
            application.sql("COMMIT").await;
            // A takeover may have leased either entry.
            db.sql("SELECT outbox.release(lease_id) FROM outbox._lease; SELECT outbox.housekeep()")
                .await;
            db.expect(
                &format!("SELECT status FROM outbox.entries WHERE id = {old}"),
                status,
            )
            .await;
            db.expect(ENQUEUE, "").await;
            assert_eq!(db.drain().await, [new], "{ending}");
            assert_sound(&db).await;
        }
    }
}

#[tokio::test]
async fn the_worker_of_an_earlier_entry_does_not_wait() {
    for call in [CANCEL, REPLACE] {
        let db = impatient().await;
        db.enqueue("k").await;
        let lease = db.claim("").await;
        db.sql(ENQUEUE).await;
        db.enqueue("k").await;
        let application = db.begin().await;
        application.sql(call).await;
        db.expect(
            &format!("SELECT outbox.fail({lease}, 1, 'no', '0')"),
            "open",
        )
        .await;
        assert!(!db.drain().await.contains(&3));
        application.sql("ROLLBACK").await;
        assert!(db.drain().await.ends_with(&[2, 3]));
    }
}

#[tokio::test]
async fn a_transaction_sees_its_own_replacement_of_a_leased_entry() {
    for (calls, last_answer, expected) in [
        (
            &[REPLACE, REPLACE, ENQUEUE][..],
            "",
            "discarded discarded open",
        ),
        (&[REPLACE, CANCEL], "t", "discarded discarded"),
        (&[REPLACE, CANCEL, ENQUEUE], "3", "discarded discarded open"),
        (
            &["SET CONSTRAINTS ALL IMMEDIATE", REPLACE, REPLACE, ENQUEUE],
            "",
            "discarded discarded open",
        ),
    ] {
        let db = Db::new().await;
        db.sql(ENQUEUE).await;
        let lease = db.claim("").await;
        db.expect(&calls.join(";"), last_answer).await;
        db.expect(
            &format!("SELECT outbox.fail({lease}, 1, 'no')"),
            "discarded",
        )
        .await;
        db.expect(STATUSES, expected).await;
        assert_eq!(db.sql(ENQUEUE).await.is_empty(), expected.ends_with("open"));
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn an_enqueue_waits_its_turn_and_finds_the_key_as_the_worker_left_it() {
    for (window, end, is_dropped) in [
        ("0", "COMMIT", true),
        ("0", "ROLLBACK", false),
        ("1 day", "ROLLBACK", true),
    ] {
        for is_tidied in [false, true] {
            let db = impatient().await;
            db.configure(&format!("dedup_window => '{window}'")).await;
            db.sql(ENQUEUE).await;
            let (lease, application) = (db.claim("").await, db.begin().await);
            application.sql(REPLACE).await;
            db.ack(&lease).await;
            db.sql("SELECT outbox.housekeep()").await;
            let (writer, tidy) = (db.session().await, "SELECT outbox.housekeep()");
            let id = if is_tidied {
                application.sql(&format!("{end}; {tidy}")).await;
                db.expect("TABLE outbox._key_release", "").await;
                writer.sql(ENQUEUE).await
            } else {
                let finish = async {
                    db.until_waiting_on("Lock").await;
                    application.sql(end).await;
                };
                tokio::join!(writer.sql(ENQUEUE), finish).0
            };
            assert_eq!(id.is_empty(), is_dropped, "{window}, {end}");
            assert_sound(&db).await;
        }
    }
}

#[tokio::test]
async fn of_racing_replacements_the_last_committed_arrives_last() {
    let db = Db::new().await;
    let writer = async || {
        let session = db.session().await;
        for _ in 0..60 {
            session.sql(REPLACE).await;
        }
    };
    let worker = async {
        let session = db.session().await;
        for round in 0..120 {
            let call = [
                "ack(lease_id, ARRAY[id])",
                "fail(lease_id, id, 'no', '0')",
                "block(lease_id, id, 'no')",
            ][round % 3];
            let lease = session.claim("").await;
            let call = call.replace("lease_id", &lease.to_string());
            // A call that meets a replacement at work passes over the key, and must be repeated.
            let settle_all = format!(
                "SELECT outbox.{call} FROM unnest(ARRAY{:?}::bigint[]) id;
                 SELECT remaining FROM outbox.settle({lease})",
                lease.ids
            );
            session.until(&settle_all, "{}").await;
        }
    };
    tokio::join!(writer(), writer(), writer(), worker);
    // An entry that was replaced during the worker's last round stays open until its intent is applied.
    db.sql("SELECT outbox.housekeep()").await;
    db.expect(
        "SELECT count(*), count(*) FILTER (WHERE status = 'open' AND id < 180) FROM outbox.entries",
        "180|0",
    )
    .await;
    db.expect(
        "SELECT status <> 'discarded' FROM outbox.entries WHERE id = 180",
        "t",
    )
    .await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn above_read_committed_both_work_or_ask_for_a_repeat() {
    for (level, call) in ["REPEATABLE READ", "SERIALIZABLE"]
        .into_iter()
        .flat_map(|level| [(level, CANCEL), (level, REPLACE)])
    {
        let db = Db::new().await;
        let (application, begin) = (
            db.session().await,
            format!("BEGIN ISOLATION LEVEL {level}; SELECT 1"),
        );
        db.sql(ENQUEUE).await;
        application.sql(&begin).await;
        let lease = db.claim("").await;
        assert_has(&application.error(call).await, "40001");
        db.sql(&format!("SELECT outbox.fail({lease}, 1, 'no')"))
            .await;
        application
            .sql(&format!("ROLLBACK; {begin}; {call}; COMMIT"))
            .await;
        db.expect(
            "SELECT status FROM outbox.entries WHERE id = 1",
            "discarded",
        )
        .await;
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn both_reach_waiting_copies_even_when_the_original_is_gone() {
    let db = Db::new().await;
    db.configure("retention => '0'").await;
    db.sql("SELECT outbox.create_destination(name), outbox.subscribe(name) FROM unnest('{slow,busy}'::text[]) name").await;
    db.sql(ENQUEUE).await;
    db.sql("SELECT outbox.enqueue('t', '1', idempotency_key => 'op', destination => 'slow')")
        .await;
    db.drain().await;
    db.sql("SELECT outbox.housekeep()").await;
    let lease = db.claims("'busy'", &[3]).await;
    db.sql(REPLACE).await;
    db.sql(&format!("SELECT outbox.release({lease})")).await;
    db.expect(STATUSES, "discarded discarded open open open open")
        .await;
    db.drain().await;
    let lease = db.claims("'busy'", &[7]).await;
    db.expect(CANCEL, "f").await;
    db.sql(&format!("SELECT outbox.release({lease})")).await;
    db.expect(STATUSES, "discarded discarded open done discarded open")
        .await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn bad_arguments_are_refused_and_the_holder_stays() {
    let db = Db::new().await;
    db.sql(ENQUEUE).await;
    for (call, code) in [
        ("cancel(NULL)", "22004"),
        ("cancel('')", "22023"),
        ("cancel(repeat('x', 4097))", "54000"),
        ("cancel('op', 'nowhere')", "42704"),
        ("replace('t', '1')", "22004"),
        (
            "replace('t', '1', 'k', idempotency_key => 'op', sequence_no => 1)",
            "22023",
        ),
        ("replace('', '1', idempotency_key => 'op')", "22023"),
        ("replace_bytes('t', NULL, idempotency_key => 'op')", "22004"),
    ] {
        assert_has(&db.error(&format!("SELECT outbox.{call}")).await, code);
    }
    db.expect(STATUSES, "open").await;
}

#[tokio::test]
async fn no_call_of_a_worker_waits_for_the_cancel_of_a_parked_entry_of_its_key() {
    let db = impatient().await;
    db.sql("SELECT outbox.enqueue('t', '1', key, idempotency_key => n::text) FROM unnest('{a, b, a}'::text[]) WITH ORDINALITY e (key, n)")
        .await;
    let first = db.claim("").await;
    db.sql(&format!("SELECT outbox.release({first})")).await;
    let (lease, application) = (
        db.claims("max_entries => 2", &[1, 2]).await,
        db.begin().await,
    );
    application.expect("SELECT outbox.cancel('3')", "t").await;
    db.expect(
        &format!("SELECT outbox.fail({lease}, 1, 'no', '0'), outbox.release({lease})"),
        "open|1",
    )
    .await;
    application.sql("COMMIT").await;
    assert_eq!(db.drain().await, [1, 2]);
    assert_sound(&db).await;
}
