//! An entry waits only for older entries of its own key. Cost is counted in pages, not in time.

use outbox_tests::harness::*;

/// Counts the pages that one claim of a fresh entry touches, once the backend has seen the backlog.
async fn assert_cheap(db: &Db, most_pages: i64) {
    // The SQL engine's statements read some pages of their own, and it parks rows behind a lease late.
    // It also scans from an old mark once whenever a long transaction of any database has ended.
    let (claims, judged, most_pages) = match Engine::under_test() {
        Engine::Native => (3, 2, most_pages),
        Engine::Sql => (15, 5, most_pages + 80),
    };
    let mut costs = Vec::new();
    let (mut ending, mut running) = (db.begin().await, db.session().await);
    for _ in 0..claims {
        // As on a busy server, one transaction ends before each claim, and another is running.
        running.sql("BEGIN; SELECT pg_current_xact_id()").await;
        ending.sql("COMMIT").await;
        std::mem::swap(&mut ending, &mut running);
        db.enqueue(&unique("fresh")).await;
        // Nobody acknowledges these entries, and they must not come back during the test.
        let plan = db
            .sql("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM outbox.claim(lease => '1 hour')")
            .await;
        let plan = &serde_json::from_str::<serde_json::Value>(&plan).unwrap()[0]["Plan"];
        assert_eq!(plan["Actual Rows"].as_f64(), Some(1.0));
        let pages = |kind: &str| plan[kind].as_i64().unwrap();
        costs.push(pages("Shared Hit Blocks") + pages("Shared Read Blocks"));
    }
    // Autovacuum can make any one of them plan anew, which reads the catalog.
    let is_cheap = costs
        .iter()
        .rev()
        .take(judged)
        .any(|pages| *pages < most_pages);
    assert!(is_cheap, "{costs:?} pages");
}

#[tokio::test]
async fn a_huge_failing_or_leased_key_is_walked_over_once() {
    for trouble in ["fail(@, 1, 'no', '1 hour')", "extend(@, '1 hour')"] {
        let db = Db::new().await;
        db.enqueue_many("t", 50_000, "'huge'").await;
        let lease = db.claims("max_entries => 1", &[1]).await;
        db.sql(&format!("SELECT outbox.{trouble}").replace('@', &lease.to_string()))
            .await;
        // On a busy machine, one claim may run out of time before it has passed the whole key.
        db.claims("", &[]).await;
        assert_cheap(&db, 100).await;
        db.expect("SELECT pending - (SELECT count(*) FROM outbox.entries WHERE key <> 'huge') FROM outbox.stats", "50000")
            .await;
        db.sql(&format!(
            "SELECT outbox.release({lease}), outbox.discard('{{1}}', 'enough')"
        ))
        .await;
        assert_eq!(db.drain().await, (2..=50_000).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_new_connection_enqueues_without_reading_the_backlog() {
    let db = Db::new().await;
    db.enqueue_many("t", 20_000, "n").await;
    let rows_read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                     WHERE relnamespace = 'outbox'::regnamespace";
    let newcomer = db.begin().await;
    newcomer.enqueue("k").await;
    assert!(newcomer.number(rows_read).await < 100);
}

#[tokio::test]
async fn an_entry_that_stops_its_workers_is_found_by_halving() {
    for culprit in [1, 777, 1000] {
        let db = Db::new().await;
        db.configure("block_after_attempts => 2").await;
        db.enqueue_many("t", 1000, "n").await;
        let mut claims = 0;
        while db.number("SELECT pending FROM outbox.stats").await > 0 {
            let lease = db.claim("max_entries => 1000, lease => '1 us'").await;
            if !lease.ids.contains(&culprit) {
                db.ack(&lease).await;
            }
            claims += 1;
            assert!(claims < 40, "entry {culprit}");
        }
        let blocked = "SELECT id, blocked_cause FROM outbox.blocked";
        db.expect(blocked, &format!("{culprit}|attempts")).await;
    }
}

#[tokio::test]
async fn what_a_killed_worker_has_left_of_a_lease_does_not_make_the_next_claim_tiny() {
    let db = Db::new().await;
    db.enqueue_many("t", 100, "n").await;
    for _ in 0..3 {
        db.claim("lease => '1 us'").await;
    }
    let fourth = db.claim("lease => '1 us'").await;
    assert_eq!(fourth.ids.len(), 100);
    let all_but_two = "ARRAY(SELECT generate_series(3, 100))";
    db.sql(&format!("SELECT outbox.ack({fourth}, {all_but_two})"))
        .await;
    // Each of the two keys has more entries behind it.
    db.enqueue_many("t", 100, "n % 2 + 1").await;
    assert!(db.claim("").await.ids.len() > 30);
}

#[tokio::test]
async fn entries_that_need_a_smaller_batch_do_not_crowd_out_the_older_keys() {
    let db = Db::new().await;
    db.enqueue_many("t", 500, "n").await;
    let older = db.claim("max_entries => 500, lease => '1 hour'").await;
    // These are due before the older ones, and are nearly as many as a claim looks at.
    db.enqueue_many("t", 95, "'younger-' || n").await;
    for _ in 0..4 {
        let younger = db.claim("lease => '1 us'").await;
        db.sql(&format!("SELECT outbox._expire({younger})")).await;
    }
    db.sql(&format!("SELECT outbox.extend({older}, '1 us')"))
        .await;

    let mut claims = 0;
    while db.number("SELECT pending FROM outbox.stats").await > 0 {
        db.ack(&db.claim("").await).await;
        claims += 1;
    }
    assert!(claims < 20, "{claims} claims");
}

#[tokio::test]
async fn scheduled_entries_cost_nothing_until_due() {
    let db = Db::new().await;
    db.sql("SELECT count(outbox.enqueue('t', '1', not_before => now() + '1 day')) FROM generate_series(1, 50000)")
        .await;
    db.expect(
        "SELECT pending, oldest_pending_age FROM outbox.stats",
        "50000|",
    )
    .await;
    assert_cheap(&db, 100).await;
}

#[tokio::test]
async fn dead_and_uncommitted_rows_cost_nothing_under_an_old_snapshot() {
    let db = Db::new().await;
    let old = db.session().await;
    old.sql("BEGIN ISOLATION LEVEL REPEATABLE READ").await;
    old.enqueue_many("t", 30_000, "n").await;
    db.enqueue_many("t", 50_000, "n").await;
    assert_eq!(db.drain().await.len(), 50_000);
    assert_cheap(&db, 100).await;
    old.sql("COMMIT").await;
    assert_eq!(db.drain().await.len(), 30_000);
}

#[tokio::test]
async fn a_row_that_lives_long_makes_no_later_claim_dearer() {
    // An uncommitted claim, a long lease, and a due key that an operator's transaction has locked.
    for (committed, left_open) in [
        ("", "outbox.claim()"),
        ("outbox.claim(lease => '1 hour')", "1"),
        (
            "outbox.release(lease_id) FROM outbox.claim()",
            "outbox.discard('{1}', 'no')",
        ),
    ] {
        // In the SQL engine, an uncommitted claim stalls its whole destination.
        if Engine::under_test() == Engine::Sql && committed.is_empty() {
            continue;
        }
        let db = Db::new().await;
        // Plans that are made now take the tables to be empty.
        db.sql("VACUUM ANALYZE").await;
        db.enqueue("old").await;
        db.sql(&format!("SELECT {committed}")).await;
        let (open, old_snapshot) = (db.begin().await, db.session().await);
        open.sql(&format!("SELECT {left_open}")).await;
        old_snapshot
            .sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
            .await;
        db.sql(
            "DO $$ BEGIN FOR n IN 1..3000 LOOP
                 PERFORM outbox.enqueue('t', '1', n::text);
                 PERFORM outbox.release(lease_id) FROM outbox.claim();
                 PERFORM outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim();
                 COMMIT;
             END LOOP; END $$",
        )
        .await;
        // The low-water mark on due times lags a second behind the clock.
        db.sql("SELECT outbox.wait(timeout => '1.1 s')").await;
        // This drops the SQL engine's cursor, whose mark on due times is also reset every minute.
        db.sql("RESET ALL").await;
        println!("beside {left_open}");
        assert_cheap(&db, 50).await;
    }
}

#[tokio::test]
async fn a_backlog_too_long_for_statement_timeout_is_passed_in_steps() {
    let db = Db::new().await;
    // Either is several times what that engine parks within the timeout.
    let backlog = match Engine::under_test() {
        Engine::Native => 300_000,
        Engine::Sql => 60_000,
    };
    db.enqueue_many("t", backlog, "'huge'").await;
    db.enqueue("other").await;
    db.claims("max_entries => 1, lease => '1 hour'", &[1]).await;
    db.sql("SET statement_timeout = '200 ms'").await;
    for _ in 0..2000 {
        if db.attempt("SELECT key FROM outbox.claim()").await == Ok("other".into()) {
            return;
        }
    }
    panic!("no claim got past the backlog");
}

#[tokio::test]
async fn more_expired_leases_than_statement_timeout_allows_are_taken_over_in_steps() {
    let db = Db::new().await;
    // Several times what a claim takes over within the timeout.
    db.enqueue_many("t", 10_000, "n").await;
    let mut leases = Vec::new();
    for _ in 0..100 {
        leases.push(db.claim("max_entries => 100, lease => '1 hour'").await);
    }
    for lease in leases {
        db.sql(&format!("SELECT outbox.extend({lease}, '1 us')"))
            .await;
    }
    db.sql("SET statement_timeout = '300 ms'").await;
    for _ in 0..100 {
        let claim = "SELECT id FROM outbox.claim(max_entries => 1, lease => '1 us')";
        if db.attempt(claim).await.is_ok_and(|id| !id.is_empty()) {
            db.sql("RESET statement_timeout").await;
            // Until the takeover has ended, a claim may return nothing.
            let mut delivered = 0;
            eventually("the takeover to end", async || {
                delivered += db.drain().await.len();
                (db.number("SELECT sum(pending) FROM outbox.stats").await == 0).then_some(())
            })
            .await;
            return assert_eq!(delivered, 10_000);
        }
    }
    panic!("no claim got past the expired leases");
}

#[tokio::test]
async fn an_expired_lease_whose_keys_are_busy_holds_up_no_later_one() {
    let db = Db::new().await;
    db.enqueue("busy free busy").await;
    let busy = db.claims("max_entries => 1", &[1]).await;
    db.claims("lease => '1 us'", &[2]).await;
    db.sql(&format!("SELECT outbox.extend({busy}, '1 us')"))
        .await;
    // Each takeover now uses up a claim's time for them, as that of a large lease does.
    db.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.2); RETURN NULL; END';
         CREATE TRIGGER slow BEFORE INSERT ON outbox._state EXECUTE FUNCTION slow()",
    )
    .await;
    let operator = db.begin().await;
    operator.sql("SELECT outbox.discard('{3}', 'no')").await;
    db.sql("SET statement_timeout = '590 ms'").await;
    for _ in 0..40 {
        if db.attempt("SELECT id FROM outbox.claim()").await == Ok("2".into()) {
            return;
        }
    }
    panic!("no claim got past the busy lease");
}

#[tokio::test]
async fn open_transactions_of_workers_and_operators_hold_up_only_their_keys() {
    let db = Db::new().await;
    db.enqueue("blocked").await;
    db.block_all("no").await;
    db.enqueue("failing").await;
    let failing = db.claim("").await;
    db.enqueue("claimed discarded").await;
    let open = [db.begin().await, db.begin().await, db.begin().await];
    let claimed = open[0].claims("max_entries => 1", &[3]).await;
    // In the SQL engine, an uncommitted claim stalls its whole destination. No other call of a
    // worker does.
    if Engine::under_test() == Engine::Sql {
        let release = format!("SELECT outbox.release({claimed})");
        open[0].sql(&format!("COMMIT; BEGIN; {release}")).await;
    }
    open[1]
        .sql("SELECT outbox.reopen('{1}', 'again'), outbox.discard('{4}', 'never')")
        .await;
    open[2]
        .sql(&format!("SELECT outbox.fail({failing}, 2, 'no', '0')"))
        .await;

    db.sql("SET lock_timeout = '1 ms'").await;
    db.enqueue("claimed discarded failing free").await;
    assert_eq!(db.drain().await, [8]);
    db.expect("SELECT outbox.wait(timeout => '50 ms')", "{}")
        .await;
    for session in open {
        session.sql("ROLLBACK").await;
    }
    db.sql(&format!("SELECT outbox.release({claimed})")).await;
    db.claims("", &[3, 4, 5, 6]).await;
}

#[tokio::test]
async fn a_claim_does_not_chase_a_failing_key_that_keeps_getting_entries() {
    let db = Db::new().await;
    db.enqueue("failing").await;
    db.sql("SELECT outbox.fail(lease_id, id, 'no', '1 hour') FROM outbox.claim()")
        .await;
    let (writer, pid) = (db.session().await, "SELECT pg_backend_pid()");
    let pid = writer.sql(pid).await;
    let flood = "DO $$ BEGIN FOR n IN 1..200000 LOOP PERFORM outbox.enqueue('t', '1', 'failing'); COMMIT; END LOOP; END $$";
    tokio::join!(writer.error(flood), async {
        db.until("SELECT pending > 100 FROM outbox.stats", "t")
            .await;
        for _ in 0..5 {
            db.enqueue("healthy").await;
            let lease = db.claim("").await;
            assert_eq!(lease.ids.len(), 1);
            db.ack(&lease).await;
        }
        db.sql(&format!("SELECT pg_cancel_backend({pid})")).await
    });
}

#[tokio::test]
async fn an_open_action_on_very_many_entries_holds_up_no_other_key() {
    // One huge key, many keys, and many keys that are parked.
    for (key, first, action) in [
        ("'huge'", "1", "discard('{1}', 'no')"),
        (
            "n",
            "1",
            "discard(ARRAY(SELECT generate_series(1, 45000)), 'no')",
        ),
        (
            "n % 3000",
            "count(outbox.release(lease_id)) FROM (SELECT lease_id FROM outbox.claim(max_entries => 3000) LIMIT 1) c",
            "discard(ARRAY(SELECT generate_series(1, 3000)), 'no')",
        ),
    ] {
        let db = Db::new().await;
        db.enqueue_many("t", 45_000, key).await;
        db.sql(&format!("SELECT {first}")).await;
        let operator = db.begin().await;
        operator
            .sql(&format!("SELECT count(*) FROM outbox.{action}"))
            .await;
        db.expect("SELECT outbox.wait(timeout => '0')", "{}").await;
        db.enqueue("free").await;
        db.claims("", &[45_001]).await;
    }
}

#[tokio::test]
async fn an_enqueue_in_another_database_makes_no_claim_dearer() {
    let (db, neighbour) = (Db::new().await, Db::new().await);
    // Stops an enqueue between drawing its id and the end of storing it.
    neighbour
        .sql(
            "CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
             CREATE TRIGGER stop AFTER INSERT ON outbox._ready FOR EACH ROW EXECUTE FUNCTION stop();
             SELECT pg_advisory_lock(1)",
        )
        .await;
    let writer = neighbour.session().await;
    tokio::join!(writer.enqueue("k"), async {
        let waiting = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event = 'advisory'";
        neighbour.until(waiting, "1").await;
        db.enqueue_many("t", 60_000, "n").await;
        assert_eq!(db.drain().await.len(), 60_000);
        assert_cheap(&db, 100).await;
        neighbour.sql("SELECT pg_advisory_unlock(1)").await;
    });
}

#[tokio::test]
async fn serializable_writers_do_not_conflict_on_connections_that_a_pooler_clears() {
    let db = Db::new().await;
    let writers = [db.session().await, db.session().await];
    for round in 0..20 {
        if round == 10 {
            db.configure("lease => '1 minute'").await;
        }
        for step in [
            "DISCARD ALL",
            "BEGIN ISOLATION LEVEL SERIALIZABLE",
            "SELECT outbox.enqueue('t', '1', pg_backend_pid()::text)",
            "SELECT outbox.enqueue('t', '2', pg_backend_pid()::text)",
            "COMMIT",
        ] {
            for writer in &writers {
                writer.sql(step).await;
            }
        }
    }
    assert_eq!(db.drain().await.len(), 80);
}
