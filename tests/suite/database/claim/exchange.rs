//! The relay's own call: whole leases are acknowledged, and the next is packed into one value.

use outbox_tests::harness::*;

/// Returns whether all leases were finished, and the new one, as SQL.
async fn exchange(db: &Session, arguments: &str) -> (bool, String) {
    let header = db
        .sql(&format!(
            "SELECT encode(substr(outbox.exchange({arguments}), 1, 17), 'hex')"
        ))
        .await;
    (header.starts_with("01"), format!("'{{{}}}'", &header[2..]))
}

#[tokio::test]
async fn an_entry_is_packed_as_documented() {
    let db = Db::new().await;
    let options = r#"headers => '{"a":"b"}', message_id => '000000000000000000000000000000ff'"#;
    db.sql(&format!(
        "SELECT outbox.enqueue_bytes('t', 'xy', content_type => 'c', {options})"
    ))
    .await;
    db.sql("UPDATE outbox._message SET created_at = '2000-01-01 00:00:00.000016Z'")
        .await;
    let expected = [
        "0000000000000001",
        "ffffffffffffffff",
        "00000001",
        "0000000000000010",
        "000000000000000000000000000000ff",
        "ffffffff",
        "0000000174",
        "ffffffff",
        "ffffffff",
        "0000000163",
        "0000000a7b2261223a202262227d",
        "000000027879",
    ];
    db.expect(
        "SELECT encode(substr(outbox.exchange(), 34), 'hex')",
        &expected.concat(),
    )
    .await;
}

#[tokio::test]
async fn a_finished_lease_is_done_as_by_ack_and_frees_its_keys_for_the_same_call() {
    for (idempotency_key, retried) in [("NULL", false), ("n::text", false), ("NULL", true)] {
        let db = Db::new().await;
        let enqueue =
            format!("outbox.enqueue('t', '1', 'k', idempotency_key => {idempotency_key})");
        db.sql(&format!("SELECT {enqueue} FROM generate_series(1, 131) n"))
            .await;
        if retried {
            db.sql(
                "SELECT outbox.fail(lease_id, id, 'no', '0') FROM outbox.claim(max_entries => 1)",
            )
            .await;
        }
        let (_, first) = exchange(&db, "max_entries => 130").await;
        assert!(exchange(&db, &format!("finished => {first}")).await.0);
        db.expect(
            "SELECT status, count(*), sum(attempts), count(leased_until) FROM outbox.entries GROUP BY 1 ORDER BY 1",
            &format!("done|130|{}|0 open|1|0|1", 130 + u32::from(retried)),
        )
        .await;
        // Repeating it is harmless.
        assert!(
            exchange(&db, &format!("finished => {first}, max_entries => 0"))
                .await
                .0
        );
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}

#[tokio::test]
async fn one_each_takes_only_the_first_entry_of_each_key() {
    let db = Db::new().await;
    db.enqueue("parked parked").await;
    db.sql(&format!("SELECT outbox.release({})", db.claim("").await))
        .await;
    db.enqueue("a a parked b - a").await;
    let mut finished = "NULL".to_owned();
    for expected in ["1 3 6 7", "2 4", "5 8", ""] {
        (_, finished) = exchange(&db, &format!("finished => {finished}, one_each => true")).await;
        db.expect(
            "SELECT id FROM outbox.entries WHERE leased_until IS NOT NULL ORDER BY id",
            expected,
        )
        .await;
    }
}

#[tokio::test]
async fn a_key_that_an_operator_is_erasing_is_not_finished() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    let ((_, lease), operator) = (exchange(&db, "").await, db.begin().await);
    operator.sql("SELECT outbox.erase('{1}', 'asked to')").await;
    assert!(!exchange(&db, &format!("finished => {lease}")).await.0);
    operator.sql("COMMIT").await;
    db.expect(
        "SELECT status FROM outbox.entries ORDER BY id",
        "discarded done",
    )
    .await;
}

#[tokio::test]
async fn only_its_own_transaction_commits_without_a_flush() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    let released = "outbox.wait(), (SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim(max_entries => 1))";
    db.expect(&format!("SELECT {released}; SHOW synchronous_commit"), "on")
        .await;
    db.expect("SELECT outbox.exchange(); SHOW synchronous_commit", "off")
        .await;
    db.expect("SHOW synchronous_commit", "on").await;
}

#[tokio::test]
async fn it_waits_for_a_commit_and_keeps_its_own_deadline() {
    let db = Db::new().await;
    let worker = db.session().await;
    // A commit in another database can end the native engine's long poll before its deadline.
    let too_patient = "SELECT outbox.exchange(patience => '1 s', timeout => '50 ms')";
    let error = eventually("a call to reach its deadline", async || {
        worker.attempt(too_patient).await.err()
    })
    .await;
    assert_has(&error, "57014");
    // The deadline ends with its statement. On a busy machine, the call itself may miss it.
    let brief = "SELECT outbox.exchange(timeout => '200 ms')";
    eventually("a call to meet its deadline", async || {
        worker.attempt(brief).await.ok()
    })
    .await;
    worker.sql("SELECT pg_sleep(0.4)").await;
    // It ends with the call too, whether that succeeds or fails.
    for call in [
        "exchange(timeout => '1 s')",
        "exchange('nope', timeout => '1 s')",
    ] {
        let block = format!(
            "DO $$ BEGIN
                 BEGIN PERFORM outbox.{call}; EXCEPTION WHEN undefined_object OR query_canceled THEN END;
                 PERFORM pg_sleep(1.2);
             END $$"
        );
        worker.sql(&block).await;
    }
    // The caller's own statement_timeout goes on after the call.
    let outlasted = "SET LOCAL statement_timeout = '1 s';
                     SELECT pg_sleep(20) FROM outbox.exchange(timeout => '900 ms')";
    assert_has(&worker.error(outlasted).await, "57014");
    // The patience cannot be longer than a second, so a round may be over before its commit.
    let patient = "SELECT length(outbox.exchange(patience => '1 s')) > 33";
    let sleep_event = Engine::under_test().sleep_event();
    eventually("a call to get what commits while it waits", async || {
        db.drain().await;
        let mut call = std::pin::pin!(worker.sql(patient));
        tokio::select! {
            _ = &mut call => return None,
            _ = db.until_waiting_on(sleep_event) => {}
        }
        db.enqueue("k").await;
        (call.await == "t").then_some(())
    })
    .await;
}

#[tokio::test]
async fn it_acknowledges_but_claims_nothing_while_another_claim_runs() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    let finished = db.claims("max_entries => 1", &[1]).await;
    db.claims("max_entries => 1, lease => '1 us'", &[2]).await;
    // The takeover of that lease keeps the next claim running.
    db.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
         CREATE TRIGGER stall BEFORE INSERT ON outbox._state EXECUTE FUNCTION stall();
         SELECT pg_advisory_lock(1)",
    )
    .await;
    let other = db.session().await;
    tokio::join!(other.claims("", &[2, 3]), async {
        let waiting = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event = 'advisory'";
        db.until(waiting, "1").await;
        let length = format!(
            "SELECT length(result), get_byte(result, 24)
             FROM outbox.exchange(finished => ARRAY[{finished}::uuid]) AS result"
        );
        db.expect(&length, "33|1").await;
        db.sql("SELECT pg_advisory_unlock(1)").await;
    });
    db.expect("SELECT status FROM outbox.entries WHERE id = 1", "done")
        .await;
}

#[tokio::test]
async fn a_destination_is_draining_only_while_claims_follow_each_other() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('other')").await;
    db.enqueue("held").await;
    db.expect("SELECT outbox.is_draining()", "f").await;
    db.claims("lease => '1 hour'", &[1]).await;
    db.expect("SELECT outbox.is_draining()", "f").await;

    let claim = "SELECT outbox.enqueue('t', '1'); SELECT FROM outbox.claim(lease => '1 hour')";
    let (worker, both) = (
        db.session().await,
        "SELECT outbox.is_draining('other'), outbox.is_draining()",
    );
    eventually("a claim within the watched moment", async || {
        let (seen, _) = tokio::join!(db.sql(both), worker.sql(claim));
        assert!(seen.starts_with("f|"), "{seen}");
        (seen == "f|t").then_some(())
    })
    .await;
    assert_has(
        &db.error("SELECT outbox.is_draining('typo')").await,
        "42704",
    );
}
