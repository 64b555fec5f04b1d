//! How an entry comes to be blocked, and what its key does then.

use outbox_tests::harness::*;

#[tokio::test]
async fn the_delay_doubles_up_to_its_cap_with_jitter() {
    let db = Db::new().await;
    db.configure("retry_delay => '100 s', retry_delay_max => '500 s'")
        .await;
    for (earlier_failures, full) in [100.0, 200.0, 400.0, 500.0, 500.0].into_iter().enumerate() {
        db.enqueue_many("t", 20, "NULL").await;
        for delay in std::iter::repeat_n("'0'", earlier_failures).chain(["NULL"]) {
            db.sql(&format!(
                "SELECT outbox.fail(lease_id, id, 'no', {delay}) FROM outbox.claim()"
            ))
            .await;
        }
        let sql = format!(
            "SELECT bool_and(delay BETWEEN 0.8 * {full} AND {full}), max(delay) - min(delay) > 0.03 * {full}
             FROM outbox.entries, extract(epoch FROM next_attempt_at - now()) delay WHERE attempts = {earlier_failures} + 1"
        );
        db.expect(&sql, "t|t").await;
    }
}

#[tokio::test]
async fn there_are_three_causes_and_postponing_costs_no_attempts() {
    let db = Db::new().await;
    db.configure("block_after_attempts => 2, wait_at_most => '1 hour'")
        .await;
    db.enqueue("a b c").await;
    let round = "SELECT CASE id WHEN 1 THEN outbox.block(lease_id, id, 'bad') WHEN 2 THEN outbox.fail(lease_id, id, 'try ' || attempt, '0')
                                ELSE outbox.postpone(lease_id, id, 'not yet', '0') END FROM outbox.claim()";
    for expected in ["blocked open open", "blocked open", "open", "open"] {
        db.expect(round, expected).await;
    }
    db.sql(
        "UPDATE outbox._state SET first_postponed_at = first_postponed_at - interval '25 hours'",
    )
    .await;
    db.expect(round, "blocked").await;
    db.expect(
        "SELECT blocked_cause, attempts FROM outbox.blocked ORDER BY id",
        "permanent|1 attempts|2 waited|0",
    )
    .await;
    db.expect(
        "SELECT last_failure FROM outbox.blocked WHERE id < 3 ORDER BY id",
        "bad try 2",
    )
    .await;
    db.expect(
        "SELECT last_failure LIKE 'waited 25 h % s; the last answer: not yet' FROM outbox.blocked WHERE id = 3",
        "t",
    )
    .await;
    db.claims("", &[]).await;

    db.sql("SELECT outbox.reopen('{3}', 'same patience')").await;
    db.expect(round, "blocked").await;
    db.sql("SELECT outbox.reopen('{3}', 'new patience', restart_wait => true)")
        .await;
    db.expect(round, "open").await;
}

#[tokio::test]
async fn last_failure_is_one_line_of_at_most_1000_bytes() {
    let db = Db::new().await;
    db.enqueue("k").await;
    for (reason, expected) in [
        (r"E'two\r\nlines\x1b'", "two lines ".into()),
        ("repeat('x', 1000)", "x".repeat(1000)),
        ("repeat('x', 1001)", "x".repeat(997) + "..."),
        ("repeat('€', 100000)", "€".repeat(332) + "..."),
    ] {
        db.sql(&format!(
            "SELECT outbox.release(lease_id, reason => {reason}) FROM outbox.claim()"
        ))
        .await;
        db.expect("SELECT last_failure FROM outbox.entries", &expected)
            .await;
    }
}

#[tokio::test]
async fn under_pass_the_key_goes_on_and_a_reopened_entry_takes_its_old_place() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    db.enqueue("a a a a").await;
    let lease = db.claim("").await;
    db.expect(
        &format!("SELECT outbox.block({lease}, 1, 'no'), outbox.ack({lease}, '{{2}}')"),
        "blocked|1",
    )
    .await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, 3, 'later', '1 hour'); SELECT outbox.reopen('{{1}}', 'mended')"
    ))
    .await;
    db.expect(
        "SELECT status, attempts, last_failure, blocked_at, blocked_cause FROM outbox.entries WHERE id = 1",
        "open|0|no||",
    )
    .await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn under_hold_the_key_waits_for_the_operator() {
    for (action, expected) in [
        ("reopen('{1}', 'x')", &[1, 2, 4][..]),
        ("discard('{1}', 'x')", &[2, 4]),
        ("configure('default', on_blocked => 'pass')", &[2, 4]),
    ] {
        let db = Db::new().await;
        db.configure("on_blocked => 'hold'").await;
        db.enqueue("a a b").await;
        let lease = db.claim("").await;
        db.expect(
            &format!("SELECT outbox.block({lease}, 1, 'no'), outbox.ack({lease}, '{{2,3}}')"),
            "blocked|1",
        )
        .await;
        db.enqueue("a").await;
        db.expect("SELECT waiting_behind FROM outbox.blocked", "2")
            .await;
        db.claims("", &[]).await;
        db.sql(&format!("SELECT outbox.{action}")).await;
        assert_eq!(db.drain().await, expected);
    }
}

#[tokio::test]
async fn a_block_that_races_with_a_change_of_policy_follows_the_new_one() {
    for (old, new, expected) in [("pass", "hold", &[][..]), ("hold", "pass", &[2])] {
        let db = Db::new().await;
        db.configure(&format!("on_blocked => '{old}'")).await;
        db.enqueue("a a").await;
        let (lease, operator, worker) = (
            db.claim("max_entries => 1").await,
            db.begin().await,
            db.session().await,
        );
        operator.configure(&format!("on_blocked => '{new}'")).await;
        let block = format!("SELECT outbox.block({lease}, 1, 'no')");
        tokio::join!(worker.expect(&block, "blocked"), async {
            db.until_waiting_on("Lock").await;
            operator.sql("COMMIT").await
        });
        db.claims("", expected).await;
    }
}

#[tokio::test]
async fn a_scheduled_entry_hides_no_older_one_and_keeps_its_time_through_a_block() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 day')")
        .await;
    db.sql("SELECT outbox.set_aside('{1}', 'check'); SELECT outbox.reopen('{1}', 'fine')")
        .await;
    db.claims("", &[]).await;
    db.expect("SELECT pending, oldest_pending_age FROM outbox.stats", "1|")
        .await;
    db.enqueue("-").await;
    db.sql("SELECT outbox.fail(lease_id, id, 'no', '1 day') FROM outbox.claim()")
        .await;
    db.expect("SELECT oldest_pending_age > '0' FROM outbox.stats", "t")
        .await;
}

#[tokio::test]
async fn with_nothing_configured_a_key_waits_for_its_blocked_entry() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('other')").await;
    db.expect(
        "SELECT DISTINCT on_blocked FROM outbox.destinations",
        "hold",
    )
    .await;
    db.enqueue("order -").await;
    db.block_all("HTTP 422").await;
    db.enqueue("order -").await;
    assert_eq!(db.drain().await, [4]);
    db.sql("SELECT outbox.reopen('{1}', 'mended')").await;
    assert_eq!(db.drain().await, [1, 3]);
}

#[tokio::test]
async fn each_of_a_keys_blocked_entries_counts_the_open_ones_behind_it() {
    let db = Db::new().await;
    db.enqueue("a a a b a a b").await;
    db.sql("SELECT outbox.set_aside('{1, 3, 4, 6}', 'wait')")
        .await;
    db.expect(
        "SELECT id, waiting_behind FROM outbox.blocked ORDER BY id",
        "1|2 3|1 4|1 6|0",
    )
    .await;
    db.expect(
        "SELECT n, outbox.waiting_behind(n) FROM generate_series(1, 6) n",
        "1|2 2| 3|1 4|1 5| 6|0",
    )
    .await;
}

#[tokio::test]
async fn twins_of_many_blocked_entries_with_one_idempotency_key_are_found_once() {
    let db = Db::new().await;
    // Once it is analysed, so small a table is read without its indexes, whose use this test counts.
    db.sql("ALTER TABLE outbox._message SET (autovacuum_enabled = off); ALTER TABLE outbox._state SET (autovacuum_enabled = off)")
        .await;
    db.sql(
        "DO $$ BEGIN FOR n IN 1..300 LOOP
             PERFORM outbox.set_aside(ARRAY[outbox.enqueue('t', '1', idempotency_key => 'op')], 'no');
         END LOOP; END $$",
    )
    .await;
    let twins = "SELECT count(*), min(twin_id), min(twin_status) FROM outbox.blocked";
    db.expect(twins, "300||").await;
    let twin = db
        .sql("SELECT outbox.enqueue('t', '1', idempotency_key => 'op')")
        .await;
    db.sql("BEGIN").await;
    let rows_read = "SELECT pg_stat_get_xact_tuples_fetched('outbox._message'::regclass)
                          + pg_stat_get_xact_tuples_returned('outbox._message_idempotency_key'::regclass)";
    let before = db.number(rows_read).await;
    db.expect(twins, &format!("300|{twin}|open")).await;
    let read = db.number(rows_read).await - before;
    assert!((300..300 * 100).contains(&read), "{read} rows");
}
