//! Claiming, settling and expiry.

use outbox_tests::harness::*;

#[tokio::test]
async fn an_entry_stays_open_with_its_message_id_until_it_is_acknowledged() {
    let db = Db::new().await;
    db.enqueue("k").await;
    let message_id = db.sql("SELECT message_id FROM outbox.entries").await;
    db.expect(
        "SELECT message_id, attempt FROM outbox.claim(lease => '1 us', worker => 'w')",
        &format!("{message_id}|1"),
    )
    .await;
    db.expect(
        "SELECT status, leased_by, done_at FROM outbox.entries",
        "open|w|",
    )
    .await;
    let again = "SELECT message_id, attempt, outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim()";
    db.expect(again, &format!("{message_id}|2|1")).await;
    let sql = "SELECT status, attempts, leased_by, last_failure, next_attempt_at, done_at >= created_at FROM outbox.entries";
    db.expect(sql, "done|2||||t").await;
}

#[tokio::test]
async fn settling_changes_only_the_leases_own_entries() {
    let db = Db::new().await;
    db.enqueue("a b c d").await;
    let (mine, other) = (
        db.claims("max_entries => 3", &[1, 2, 3]).await,
        db.claims("", &[4]).await,
    );
    for (ids, count) in [
        ("{}", "0"),
        ("{NULL}", "0"),
        ("{99,4,-1}", "0"),
        ("{1,1,NULL,4}", "1"),
        ("{1}", "0"),
        ("{{2},{2}}", "1"),
    ] {
        db.expect(&format!("SELECT outbox.ack({mine}, '{ids}')"), count)
            .await;
    }
    db.expect(
        &format!("SELECT outbox.release({mine}, '{{}}'), outbox.release({mine}, '{{NULL,4,1}}')"),
        "0|0",
    )
    .await;
    db.expect(
        &format!("SELECT outbox.fail({mine}, 4, 'x'), outbox.postpone({mine}, 1, 'x'), outbox.block({mine}, 99, 'x')"),
        "||",
    )
    .await;
    db.expect(
        "SELECT outbox.ack(gen_random_uuid(), '{3}'), outbox.release(gen_random_uuid())",
        "0|0",
    )
    .await;
    assert_has(
        &db.error(&format!("SELECT outbox.ack({mine}, NULL)")).await,
        "22004 ids",
    );
    db.expect(
        "SELECT status, attempts, last_failure FROM outbox.entries ORDER BY id",
        "done|1| done|1| open|0| open|0|",
    )
    .await;
    db.ack(&other).await;
}

#[tokio::test]
async fn an_expired_lease_works_until_it_is_taken_over_and_then_changes_nothing() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    let a = db
        .claims("lease => '1 us', worker => 'same'", &[1, 2])
        .await;
    db.expect(
        &format!("SELECT outbox.ack({a}, '{{2}}'), outbox.extend({a}, '1 hour')"),
        "1|t",
    )
    .await;
    db.claims("", &[]).await;
    db.expect(&format!("SELECT outbox.extend({a}, '1 us')"), "t")
        .await;

    let b = db.claims("worker => 'same'", &[1]).await;
    db.expect(&format!("SELECT outbox.fail({b}, 1, 'from b')"), "open")
        .await;
    let late = format!(
        "SELECT outbox.block({a}, 1, 'from a'), outbox.ack({a}, '{{1}}'), outbox.release({a}), outbox.extend({a})"
    );
    db.expect(&late, "|0|0|f").await;
    let late =
        format!("SELECT * FROM outbox.settle({a}, '{{2}}', '{{1}}', '{{fail}}', '{{from a}}')");
    db.expect(&late, "{}|0|f|").await;
    db.expect(
        "SELECT status, attempts, last_failure FROM outbox.entries WHERE id = 1",
        "open|1|from b",
    )
    .await;
}

#[tokio::test]
async fn a_large_lease_is_taken_over_in_steps_and_in_order() {
    let db = Db::new().await;
    db.enqueue_many("t", 5002, "least(n, 2)").await;
    let large = db.claim("max_entries => 6000, lease => '1 us'").await;
    db.claims("", &[]).await;
    let left = format!("SELECT remaining, outbox.extend({large}) FROM outbox.settle({large})");
    db.expect(&left, "{1,2}|f").await;
    assert_eq!(db.drain().await, large.ids);
}

#[tokio::test]
async fn a_step_of_a_takeover_passes_busy_keys_and_holds_up_only_its_own() {
    let db = Db::new().await;
    // The operator takes the key of the last 5,000 leased entries.
    db.enqueue_many("t", 10_002, "least(n, 5002)").await;
    let large = db.claim("max_entries => 10001, lease => '1 us'").await;
    let (operator, worker) = (db.begin().await, db.begin().await);
    operator.sql("SELECT outbox.discard('{10002}', 'no')").await;
    let taken = worker.claim("max_entries => 1").await;
    assert!(matches!(taken.ids[..], [2..=5001]), "{:?}", taken.ids);
    // With another search_path, the SQL engine takes this write for a restore.
    db.expect(
        "SET search_path = pg_catalog, pg_temp;
         SELECT outbox._try_lock_lanes(destination_id, lanes[:1]) FROM outbox._lease",
        "{}",
    )
    .await;
    operator.sql("ROLLBACK").await;
    worker.sql("ROLLBACK").await;
    let mut delivered = db.drain().await;
    delivered.sort();
    assert_eq!(delivered[..10_001], large.ids);
}

#[tokio::test]
async fn an_entry_that_kills_its_workers_is_blocked_and_no_bystander_is() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    db.configure("block_after_attempts => 2").await;
    db.enqueue_many("t", 100, "n % 10").await;
    for _ in 0..200 {
        let lease = db.claim("lease => '1 us', worker => 'doomed'").await;
        if !lease.ids.contains(&37) {
            db.ack(&lease).await;
        }
    }
    db.expect(
        "SELECT status, count(*), max(attempts) FROM outbox.entries GROUP BY 1 ORDER BY 1",
        "blocked|1|2 done|99|1",
    )
    .await;
    let sql = "SELECT id, blocked_cause, last_failure FROM outbox.report_blocks()";
    db.expect(
        sql,
        "37|attempts|the lease expired with no answer from doomed",
    )
    .await;
    db.expect(sql, "").await;
}

#[tokio::test]
async fn a_claim_keeps_to_max_bytes_but_always_returns_one() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.enqueue_bytes('t', repeat('x', size)::bytea) FROM unnest('{100000,400,600,1,1}'::int[]) size",
    )
    .await;
    for expected in [&[1][..], &[2, 3], &[4, 5]] {
        db.claims("max_bytes => 1000", expected).await;
    }
}

#[tokio::test]
async fn worker_functions_refuse_stricter_isolation() {
    let db = Db::new().await;
    db.sql("SET default_transaction_isolation = 'repeatable read'")
        .await;
    for call in [
        "claim()",
        "wait()",
        "ack(@, '{}')",
        "fail(@, 1, 'x')",
        "postpone(@, 1, 'x')",
        "block(@, 1, 'x')",
        "release(@)",
        "extend(@)",
    ] {
        let error = db
            .error(&format!("SELECT outbox.{call}").replace('@', "gen_random_uuid()"))
            .await;
        assert!(
            error.starts_with("25000") && error.contains("READ COMMITTED"),
            "{call}: {error}"
        );
    }
}

#[tokio::test]
async fn settle_takes_every_kind_of_outcome_and_says_what_is_left() {
    for (policy, expected) in [("pass", "{3,10}|1|f"), ("hold", "{10}|1|f")] {
        let db = Db::new().await;
        db.configure(&format!("on_blocked => '{policy}'")).await;
        db.enqueue("done blocked blocked failed failed postponed deferred skipped skipped open")
            .await;
        let lease = db.claim("").await;
        let settle = |arguments: &str| {
            format!("SELECT remaining, blocked, paused FROM outbox.settle({lease}, {arguments})")
        };
        for wrong in [
            "'{2}', '{ack}'",
            "'{2,2}', '{skip,skip}'",
            "'{2}', '{skip,skip}'",
            "'{2}', '{defer}', NULL, '{-1 s}'",
        ] {
            assert_has(
                &db.error(&settle(&format!("'{{1}}', {wrong}"))).await,
                "22023",
            );
        }
        let all = "'{1}', '{2,4,6,7,8}', '{block,fail,postpone,defer,skip}', '{a,b,c,d}', '{NULL,1 h,1 h,1 h}'";
        db.expect(&settle(all), expected).await;
        db.expect(
            "SELECT status, attempts, last_failure FROM outbox.entries WHERE id IN (1, 2, 4, 6, 7, 8) ORDER BY id",
            "done|1| blocked|1|a open|1|b open|0|c open|0|d open|0|",
        )
        .await;
        db.claims("", &[8, 9]).await;
        db.configure("paused => true, lease => '1 hour'").await;
        db.expect(
            &format!("SELECT expires_in > '59 min' FROM outbox.settle({lease}, renew => true)"),
            "t",
        )
        .await;
        db.expect(&settle(all), &expected.replace("|1|f", "|0|t"))
            .await;
    }
}
