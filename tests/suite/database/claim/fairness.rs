//! However many keys keep failing, an entry that was never leased gets its turn, and so do they.

use outbox_tests::harness::*;

/// 300 keys, each with a retry that is due and an entry behind it.
async fn with_retries(answer: &str) -> Db {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('retry', to_jsonb(repeat('x', 98)), (n / 2)::text) FROM generate_series(0, 599) n")
        .await;
    db.sql(&format!(
        "SELECT outbox.{answer} FROM outbox.claim(max_entries => 600) WHERE id % 2 = 1"
    ))
    .await;
    db
}

async fn topics(db: &Db, limits: &str) -> String {
    db.sql(&format!(
        "SELECT topic, count(*) FROM outbox.claim({limits}) GROUP BY 1 ORDER BY 1"
    ))
    .await
}

#[tokio::test]
async fn retries_get_half_of_a_claim_whatever_the_answer_was() {
    for answer in [
        "fail(lease_id, id, 'no', '0')",
        "postpone(lease_id, id, 'no', '0')",
        "release(lease_id, ARRAY[id])",
    ] {
        let db = with_retries(answer).await;
        assert_eq!(topics(&db, "max_entries => 10").await, "retry|10");
        db.enqueue_many("new", 8, "-n").await;
        assert_eq!(
            topics(&db, "max_entries => 10").await,
            "new|5 retry|5",
            "{answer}"
        );
        assert_eq!(
            topics(&db, "max_bytes => 1000").await,
            "new|3 retry|5",
            "{answer}"
        );
    }
}

#[tokio::test]
async fn an_untried_entry_that_was_parked_does_not_queue_behind_the_retries() {
    let db = with_retries("release(lease_id, ARRAY[id])").await;
    db.sql("SELECT outbox.enqueue('scheduled', '1', not_before => clock_timestamp() + '20 ms'), pg_sleep(0.03)").await;
    assert_eq!(
        topics(&db, "max_entries => 10").await,
        "retry|5 scheduled|1"
    );
    // What waited behind the last retry now heads its key.
    db.sql("SELECT outbox.discard('{599}', 'enough')").await;
    assert!(db.claim("max_entries => 10").await.ids.contains(&600));
}

#[tokio::test]
async fn claims_of_one_entry_take_turns() {
    let db = with_retries("release(lease_id, ARRAY[id])").await;
    db.enqueue_many("new", 8, "-n").await;
    for expected in ["new|1", "retry|1"].repeat(3) {
        assert_eq!(topics(&db, "max_entries => 1").await, expected);
    }
}

#[tokio::test]
async fn a_probe_takes_the_keys_that_the_newest_untried_entries_head() {
    let db = Db::new().await;
    db.enqueue("retry leased skipped").await;
    let lease = db.claim("").await;
    db.sql(&format!(
        "SELECT outbox.settle({lease}, NULL, '{{1,3}}', '{{defer,skip}}')"
    ))
    .await;
    db.enqueue("old new - old retry leased skipped new").await;
    let probe = |limits: &str| format!("SELECT id FROM outbox.probe({limits})");
    db.expect(&probe("max_keys => 2"), "5 6 11").await;
    db.expect(&probe("max_entries => 3"), "3 4").await;
    db.expect(&probe(""), "").await;
    db.claims("", &[1, 8]).await;
}

#[tokio::test]
async fn retries_leave_no_room_for_an_entry_that_waits_behind_a_locked_one() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    let lease = db.claims("", &[1, 2]).await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, n, 'no', '0') FROM generate_series(1, 2) n"
    ))
    .await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op')")
        .await;
    db.enqueue("k").await;
    let application = db.begin().await;
    application.expect("SELECT outbox.cancel('op')", "t").await;
    db.claims("max_entries => 2", &[1, 2]).await;
}
