//! An operator's uncommitted transaction delays the keys that it has touched, and no other key of
//! their lease.

use outbox_tests::harness::*;

const ACTIONS: [&str; 2] = ["erase('{2}', 'asked to')", "reopen('{1}', 'mended')"];

/// 1 is blocked. 2 has its key and shares a lease with 3 and 4. The operator has acted and not committed.
async fn stage(action: &str) -> (Db, Lease, Session) {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    db.enqueue("a").await;
    db.block_all("no").await;
    db.enqueue("a b c").await;
    let (lease, operator) = (db.claims("", &[2, 3, 4]).await, db.begin().await);
    operator.sql(&format!("SELECT outbox.{action}")).await;
    db.sql("SET lock_timeout = '1 s'").await;
    (db, lease, operator)
}

#[tokio::test]
async fn the_other_keys_are_settled_and_renewed() {
    for action in ACTIONS {
        let (db, lease, operator) = stage(action).await;
        let (worker, fail) = (
            db.session().await,
            format!("SELECT outbox.fail({lease}, 2, 'no', '0')"),
        );
        // Not even a call that waits for the operator's key delays the other keys.
        let (status, ()) = tokio::join!(worker.sql(&fail), async {
            db.until_waiting_on("Lock").await;
            let calls = format!(
                "outbox.extend({lease}), outbox.ack({lease}, '{{3}}'), outbox.fail({lease}, 4, 'no', '0')"
            );
            db.expect(&format!("SELECT {calls}"), "t|1|open").await;
            db.ack(&db.claims("", &[4]).await).await;
            operator.sql("COMMIT").await;
        });
        let erased = action.starts_with("erase");
        assert_eq!(status, if erased { "" } else { "open" });
        assert_eq!(db.drain().await, if erased { vec![] } else { vec![1, 2] });
        db.expect(
            "SELECT count(*) FROM outbox._lease; SELECT * FROM outbox.check()",
            "",
        )
        .await;
    }
}

#[tokio::test]
async fn ack_passes_over_an_entry_that_is_being_erased() {
    for (end, acked_later, statuses) in [
        ("COMMIT", "0", "discarded done done"),
        ("ROLLBACK", "1", "done done done"),
    ] {
        let (db, lease, operator) = stage(ACTIONS[0]).await;
        let ack = format!("SELECT outbox.ack({lease}, '{{2,3,4}}')");
        db.expect(&ack, "2").await;
        operator.sql(end).await;
        db.expect(&ack, acked_later).await;
        db.expect(
            "SELECT status FROM outbox.entries WHERE id > 1 ORDER BY id",
            statuses,
        )
        .await;
        db.expect("SELECT count(*) FROM outbox._lease", "0").await;
    }
}

#[tokio::test]
async fn a_transaction_cannot_settle_what_it_has_erased() {
    let (db, lease, operator) = stage(ACTIONS[0]).await;
    operator
        .expect(
            &format!("SELECT outbox.ack({lease}, '{{2,3,4}}'); COMMIT"),
            "2",
        )
        .await;
    db.expect(
        "SELECT status FROM outbox.entries WHERE id = 2",
        "discarded",
    )
    .await;
}

#[tokio::test]
async fn the_other_keys_are_taken_over() {
    for action in ACTIONS {
        let (db, lease, operator) = stage(action).await;
        db.sql(&format!("SELECT outbox.extend({lease}, '1 us')"))
            .await;
        db.expect("SELECT outbox.wait(timeout => '0')", "{default}")
            .await;
        db.claims("", &[3, 4]).await;
        db.expect(
            &format!("SELECT outbox.wait(timeout => '50 ms'), outbox.extend({lease})"),
            "{}|f",
        )
        .await;
        operator.sql("ROLLBACK").await;
        db.claims("", &[2]).await;
    }
}

#[tokio::test]
async fn a_claim_never_waits_for_an_open_configure() {
    for setting in ["on_blocked => 'hold'", "retry_delay => '1 s'"] {
        let db = Db::new().await;
        db.configure("block_after_attempts => 1").await;
        db.enqueue("a b").await;
        // Taking this lease over would block its entry.
        db.claims("max_entries => 1, lease => '1 us'", &[1]).await;
        let operator = db.begin().await;
        operator.configure(setting).await;
        db.sql("SET lock_timeout = '1 s'").await;
        assert!(db.claim("").await.ids.contains(&2));
    }
}

#[tokio::test]
async fn an_open_discard_holds_up_no_earlier_entry_and_makes_nobody_spin() {
    let db = Db::new().await;
    db.enqueue("a a a b b").await;
    let operator = db.begin().await;
    operator
        .sql("SELECT outbox.discard('{2,4}', 'obsolete')")
        .await;
    assert_eq!(db.drain().await, [1]);
    db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
    operator.sql("ROLLBACK").await;
    assert_eq!(db.drain().await, [2, 3, 4, 5]);
}
