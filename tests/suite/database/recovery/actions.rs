//! `reopen`, `discard`, `erase` and `replay`, and the audit trail.

use outbox_tests::harness::*;

const OPERATION: &str = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op')";

#[tokio::test]
async fn reopen_passes_over_an_entry_with_a_twin() {
    let db = Db::new().await;
    for _ in 0..2 {
        db.sql(OPERATION).await;
        db.block_all("no").await;
    }
    db.expect(
        "SELECT twin_id, twin_may_be_gone FROM outbox.blocked",
        "|f |f",
    )
    .await;
    db.expect(
        "SELECT * FROM outbox.reopen('{2,1,2,NULL,9}', 'mended')",
        "2|has_twin 1|reopened 9|not_blocked",
    )
    .await;
    db.expect(
        "SELECT id, twin_id, twin_status FROM outbox.blocked",
        "2|1|open",
    )
    .await;
    db.drain().await;
    db.expect(
        "SELECT twin_status, outbox.reopen(ARRAY[id], 'again') FROM outbox.blocked",
        "done|(2,has_twin)",
    )
    .await;
    db.configure("retention => '0'").await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect("SELECT twin_id, twin_may_be_gone FROM outbox.blocked", "|t")
        .await;
}

#[tokio::test]
async fn forced_twins_cause_no_unique_violation_and_do_not_take_the_key_back() {
    let db = Db::new().await;
    for _ in 0..2 {
        db.sql(OPERATION).await;
        db.block_all("no").await;
    }
    db.expect(
        "SELECT outcome FROM outbox.reopen('{1,2}', 'both', force => true)",
        "reopened reopened",
    )
    .await;
    db.expect(OPERATION, "3").await;
    db.ack(&Lease {
        ids: vec![1, 2],
        ..db.claims("", &[1, 2, 3]).await
    })
    .await;
    db.expect(OPERATION, "").await;
}

/// Leaves 1 done, 2 blocked, 3 retrying, 4 leased, 5 ready and 6 scheduled.
async fn one_of_each() -> Db {
    let db = Db::new().await;
    db.sql(
        r#"SELECT outbox.enqueue('t', '"secret"', n::text, headers => '{"a": "secret"}') FROM generate_series(1, 5) n"#,
    )
    .await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 hour')")
        .await;
    let lease = db.claim("max_entries => 4").await;
    db.sql(&format!("SELECT outbox.ack({lease}, '{{1}}'), outbox.block({lease}, 2, 'secret'), outbox.fail({lease}, 3, 'no', '1 hour')")).await;
    db
}

#[tokio::test]
async fn discard_takes_what_is_blocked_or_waiting() {
    let db = one_of_each().await;
    let sql = "SELECT outcome FROM outbox.discard('{1,2,3,4,5,6,7}', 'obsolete')";
    db.expect(
        sql,
        "already_done discarded discarded leased discarded discarded not_found",
    )
    .await;
    db.expect(
        "SELECT outcome FROM outbox.discard('{2}', 'again')",
        "already_discarded",
    )
    .await;
    db.expect("SELECT pending, blocked FROM outbox.stats", "1|0")
        .await;
    db.claims("", &[]).await;
}

#[tokio::test]
async fn erase_removes_the_contents_of_any_entry() {
    let db = one_of_each().await;
    db.expect(
        "SELECT outcome, count(*) FROM outbox.erase('{1,2,3,4,5,6,7}', 'request') GROUP BY 1 ORDER BY 1",
        "erased|6 not_found|1",
    )
    .await;
    db.expect(
        "SELECT status, count(*) FROM outbox.entries WHERE erased GROUP BY 1 ORDER BY 1",
        "discarded|5 done|1",
    )
    .await;
    db.expect(
        "SELECT count(*) FROM outbox.entries e WHERE e::text LIKE '%secret%'",
        "0",
    )
    .await;
    db.expect(
        "SELECT outcome FROM outbox.replay('{1}', 'again')",
        "erased",
    )
    .await;
    db.expect("SELECT pending, blocked FROM outbox.stats", "0|0")
        .await;
}

#[tokio::test]
async fn replay_sends_done_entries_again_in_their_order() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue_bytes('t', n::text::bytea, 'k', idempotency_key => n::text) FROM generate_series(1, 3) n").await;
    db.ack(&db.claim("max_entries => 2").await).await;
    db.expect(
        "SELECT * FROM outbox.replay('{3,2,1}', 'rebuild')",
        "3|not_done| 2|replayed|5 1|replayed|4",
    )
    .await;
    db.expect(
        "SELECT new_id FROM outbox.replay('{1}', 'rebuild', new_message_id => true)",
        "6",
    )
    .await;
    let sql = "SELECT encode(c.payload, 'escape'), c.message_id IN (SELECT message_id FROM outbox.entries WHERE id < 4) FROM outbox.claim() c";
    db.expect(sql, "3|t 1|t 2|t 1|f").await;
}

#[tokio::test]
async fn the_audit_shows_the_role_and_the_actor_and_shares_the_transaction() {
    let db = one_of_each().await;
    let operator = Session::connect(&db.url_as("operator").await).await;
    let user = operator.sql("SELECT session_user").await;
    let team = db.new_role("operator").await;
    db.sql(&format!("GRANT {team} TO {user}")).await;
    operator
        .sql("BEGIN; SELECT outbox.discard('{2}', 'undone'); ROLLBACK")
        .await;
    operator.sql("SELECT outbox.reopen('{1,2}', 'mended', actor => 'on-call'), outbox.replay('{1}', 'again')").await;
    operator.sql(&format!("SET ROLE {team}; SELECT outbox.erase('{{5}}', 'asked'); SELECT outbox.configure('default', paused => true)")).await;
    let expected = format!(
        r#"{user}|on-call|reopen|2|mended {user}||replay|1|again {team}||erase|5|asked {team}||configure||{{"paused": true}}"#
    );
    operator
        .expect(
            "SELECT role, actor, action, entry_id, reason FROM outbox.audit WHERE action <> 'allow' ORDER BY at",
            &expected,
        )
        .await;
}

#[tokio::test]
async fn looking_up_entries_reads_few_pages_however_many_are_done() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    // The snapshot of an automatic ANALYZE would keep the VACUUM below from removing dead rows.
    for table in ["message", "ready", "lease", "held_key", "receipt"] {
        db.sql(&format!(
            "ALTER TABLE outbox._{table} SET (autovacuum_enabled = off)"
        ))
        .await;
    }
    db.sql("SELECT count(outbox.enqueue('t', '1', 'k' || n / 4, idempotency_key => 'op' || n)) FROM generate_series(1, 200000) n").await;
    db.sql("SELECT outbox.block(lease_id, id, 'no') FROM outbox.claim(max_entries => 1)")
        .await;
    db.drain().await;
    db.enqueue("waiting").await;
    db.sql("VACUUM ANALYZE").await;
    let message_id = db
        .sql("SELECT message_id FROM outbox.entries WHERE id = 777")
        .await;
    let by_message_id = format!("entries WHERE message_id = '{message_id}'");
    for rows in [
        "entries WHERE id = 777",
        &by_message_id,
        "entries WHERE key = 'k77'",
        "entries WHERE idempotency_key = 'op77'",
        "blocked",
        "pending",
        "pending ORDER BY id DESC LIMIT 50",
    ] {
        let plan = db
            .sql(&format!(
                "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM outbox.{rows}"
            ))
            .await;
        let top = &serde_json::from_str::<serde_json::Value>(&plan).unwrap()[0]["Plan"];
        let [found, hit, read] = ["Actual Rows", "Shared Hit Blocks", "Shared Read Blocks"]
            .map(|name| top[name].as_f64().unwrap());
        // The entries fill thousands of pages. ANALYZE samples at random, so the plans vary.
        assert!(found >= 1.0 && hit + read < 300.0, "{rows}: {plan}");
    }
}

#[tokio::test]
async fn two_operators_at_once_do_not_reopen_both_twins() {
    let db = Db::new().await;
    for _ in 0..2 {
        db.sql(OPERATION).await;
        db.block_all("no").await;
    }
    let (first, second) = (db.begin().await, db.session().await);
    first.sql("SELECT outbox.reopen('{1}', 'mended')").await;
    tokio::join!(
        second.expect(
            "SELECT outcome FROM outbox.reopen('{2}', 'mended')",
            "has_twin"
        ),
        async {
            db.until_waiting_on("Lock").await;
            first.sql("COMMIT").await
        }
    );
}

#[tokio::test]
async fn an_operators_open_transaction_delays_only_its_own_keys() {
    let db = Db::new().await;
    db.enqueue_many("t", 101, "n").await;
    db.sql(&format!(
        "SELECT outbox.release({})",
        db.claim("max_entries => 101").await
    ))
    .await;
    let operator = db.begin().await;
    operator.sql("SELECT outbox.discard(ARRAY(SELECT id FROM outbox.entries WHERE id <> 50), 'obsolete')").await;
    db.claims("max_entries => 1", &[50]).await;
}

#[tokio::test]
async fn retry_now_ends_the_back_off_and_keeps_order_and_attempts() {
    let db = Db::new().await;
    db.enqueue("a b a c").await;
    let lease = db.claim("").await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, n, 'busy', '1 hour') FROM generate_series(1, 2) n"
    ))
    .await;
    db.claims("", &[]).await;
    db.expect(
        "SELECT outcome FROM outbox.retry_now('{1, 3, 4, 99}', 'mended')",
        "retried not_retrying not_retrying not_retrying",
    )
    .await;
    db.expect("SELECT id, attempt FROM outbox.claim()", "1|2 3|1")
        .await;
    db.expect(
        "SELECT outcome FROM outbox.retry_now('{1}', 'again')",
        "leased",
    )
    .await;
    cli(&db.url, "retry --key b --reason mended").await.exits(0);
    db.claims("", &[2]).await;
    db.expect(
        "SELECT action, entry_id FROM outbox.audit ORDER BY id",
        "retry_now|1 retry_now|2",
    )
    .await;
}
