//! An action touches what was previewed, and the preview names its risks.

use outbox_tests::harness::*;

async fn as_seen(db: &Db, action: &str) -> String {
    let seen = "SELECT format('%L, %L', array_agg(id), array_agg(revision)) FROM outbox.entries";
    format!(
        "SELECT id, outcome FROM outbox.{action}(outbox.unchanged({}), 'seen')",
        db.sql(seen).await
    )
}

async fn risks(db: &Db, arguments: &str, expected: &str) {
    db.expect(
        &format!("SELECT risk, entries FROM outbox.risks({arguments})"),
        expected,
    )
    .await;
}

#[tokio::test]
async fn what_a_colleague_has_reopened_is_not_discarded() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    db.block_all("no").await;
    let discard = as_seen(&db, "discard").await;
    db.sql("SELECT outbox.reopen('{1}', 'mended')").await;
    db.block_all("no").await;

    let (colleague, operator) = (db.begin().await, db.session().await);
    colleague.sql("SELECT outbox.reopen('{2}', 'mended')").await;
    tokio::join!(operator.expect(&discard, "3|discarded"), async {
        db.until_waiting_on("Lock").await;
        colleague.sql("COMMIT").await;
    });
}

#[tokio::test]
async fn a_replay_that_is_sent_twice_makes_one_copy() {
    let db = Db::new().await;
    db.enqueue("a").await;
    db.drain().await;
    let (replay, first, second) = (
        as_seen(&db, "replay").await,
        db.begin().await,
        db.session().await,
    );
    first.expect(&replay, "1|replayed").await;
    tokio::join!(second.expect(&replay, ""), async {
        db.until_waiting_on("Lock").await;
        first.sql("COMMIT").await;
    });
    assert_has(
        &db.error("SELECT outbox.unchanged('{1}', '{}')").await,
        "22023",
    );
}

#[tokio::test]
async fn replaying_a_key_again_leaves_the_copies_out() {
    let db = Db::new().await;
    db.enqueue("a a").await;
    for _ in 0..2 {
        db.drain().await;
        assert_has(
            &cli(&db.url, "replay --key a --reason lost")
                .await
                .exits(0)
                .out,
            "replayed: 2",
        );
    }
    db.expect("SELECT copy_of FROM outbox.pending ORDER BY id", "1 2")
        .await;
    risks(&db, "'replay', '{1}'", "overtaken|1 replayed_before|1").await;
    risks(&db, "'replay', '{1, 2}'", "replayed_before|2").await;
    risks(&db, "'erase', '{1, 5}'", "never_sent|1 has_copies|1").await;
}

#[tokio::test]
async fn a_preview_names_each_risk_of_reopening() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    db.sql("SELECT outbox.enqueue('t', '1', k, idempotency_key => k) FROM unnest('{a, b, c}'::text[]) k").await;
    db.block_all("no").await;
    risks(&db, "'reopen', '{1, 2, 3}'", "").await;
    db.sql(
        "SELECT outbox.enqueue('t', '1', 'a'), outbox.enqueue('t', '1', idempotency_key => 'b')",
    )
    .await;
    db.drain().await;
    risks(&db, "'reopen', '{1, 2, 3}'", "twin|1 overtaken|1").await;
    let preview = cli(&db.url, "reopen --all --reason mended --dry-run")
        .await
        .exits(3)
        .out;
    assert_has(
        &preview,
        "would reopen: 2\nRisk for 1 of them: will arrive after younger ones",
    );

    db.configure("retention => '0', wait_at_most => '0'").await;
    db.sql("SELECT outbox.housekeep()").await;
    risks(
        &db,
        "'reopen', '{1, 2}'",
        "twin_may_be_gone|2 may_be_overtaken|2",
    )
    .await;
    db.enqueue("-").await;
    for _ in 0..2 {
        db.sql("SELECT outbox.postpone(lease_id, id, 'not yet', '0') FROM outbox.claim()")
            .await;
    }
    risks(&db, "'reopen', '{6}'", "wait_is_over|1").await;
    risks(&db, "'reopen', '{6}', restart_wait => true", "").await;
    assert_has(
        &db.error("SELECT outbox.risks('drop', '{6}')").await,
        "22023",
    );
}

#[tokio::test]
async fn a_preview_names_what_an_action_does_to_entries_that_are_not_selected() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op'), outbox.enqueue('t', '2', 'k')").await;
    db.block_all("no").await;
    db.sql("SELECT outbox.enqueue('t', '3', idempotency_key => 'op')")
        .await;
    db.drain().await;
    db.sql("SELECT outbox.create_destination('partner'), outbox.subscribe('partner'), outbox.enqueue('t', '4', 'other')").await;
    for (action, ids, risks) in [
        ("reopen", "2", "older_is_blocked|1"),
        ("purge", "3", "hides_twin|1"),
        ("discard", "1,2", "never_sent|1 sent_again|1"),
        ("erase", "4", "has_copies|1 never_sent|1"),
        ("erase", "4,5", "never_sent|2"),
        ("backfill", "2,3", "behind_live_copies|1"),
        ("replay", "3,5", "several_destinations|2"),
        ("amend", "2,4", "copies_wait|1 may_be_known|1"),
        ("amend", "4,5", ""),
    ] {
        let sql =
            format!("SELECT risk, entries FROM outbox.risks('{action}', '{{{ids}}}') ORDER BY 1");
        db.expect(&sql, risks).await;
    }
    assert_has(
        &db.sql("SELECT meaning FROM outbox.risks('discard', '{1}')")
            .await,
        "1 as 3",
    );
}
