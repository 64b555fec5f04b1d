//! Order within a key.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use futures_util::future::join_all;
use outbox_tests::harness::*;

#[tokio::test]
async fn a_key_is_in_one_lease_at_a_time() {
    let db = Db::new().await;
    db.enqueue("a a b a").await;
    let first = db.claims("max_entries => 1", &[1]).await;
    db.claims("", &[3]).await;
    db.ack(&first).await;
    db.claims("", &[2, 4]).await;
}

#[tokio::test]
async fn a_late_entry_waits_for_the_lease_on_its_key_even_an_uncommitted_one() {
    let db = Db::new().await;
    let (late, worker) = (db.begin().await, db.begin().await);
    late.enqueue("a").await;
    db.enqueue("a").await;
    let lease = worker.claims("", &[2]).await;
    late.sql("COMMIT").await;
    match Engine::under_test() {
        Engine::Native => _ = db.claims("", &[]).await,
        Engine::Sql => {
            let claim = "SET LOCAL lock_timeout = '50 ms'; SELECT outbox.claim()";
            assert_has(&db.error(claim).await, "55P03")
        }
    }
    worker.sql("COMMIT").await;
    db.claims("", &[]).await;
    db.ack(&lease).await;
    db.claims("", &[1]).await;
}

#[tokio::test]
async fn successors_leave_the_lease_and_wait_behind_a_setback_at_no_cost() {
    for (setback, attempts) in [
        ("fail(@, 2, 'no', '300 ms')", 1),
        ("postpone(@, 2, 'no', '300 ms')", 0),
        ("defer(@, '300 ms', '{2}', 'no')", 0),
    ] {
        let db = Db::new().await;
        db.enqueue("a a b a").await;
        let lease = db.claims("", &[1, 2, 3, 4]).await;
        db.sql(&format!("SELECT outbox.{setback}").replace('@', &lease.to_string()))
            .await;
        db.expect(&format!("SELECT outbox.ack({lease}, '{{1,2,3,4}}')"), "2")
            .await;
        db.enqueue("a").await;
        let sql = "SELECT id, attempts, last_failure FROM outbox.entries WHERE status = 'open' ORDER BY id";
        db.expect(sql, &format!("2|{attempts}|no 4|0| 5|0|")).await;
        let next = eventually("the retry", async || {
            Some(db.claim("").await).filter(|lease| !lease.ids.is_empty())
        })
        .await;
        assert_eq!(next.ids, [2, 4, 5]);
    }
}

/// A claim may stop filling its batch once it has passed over many rows.
#[tokio::test]
async fn a_ready_entry_stays_behind_a_parked_one_that_lies_beyond_thousands_that_wait() {
    let db = Db::new().await;
    let late = db.begin().await;
    db.enqueue("a stuck").await;
    late.enqueue_many("t", 3000, "'stuck'").await;
    db.enqueue("a").await;
    let lease = db.claims("", &[1, 2, 3003]).await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, 2, 'no', '1 hour'); SELECT outbox.release({lease})"
    ))
    .await;
    late.sql("COMMIT").await;
    db.enqueue("a").await;
    db.claims("max_entries => 100", &[1, 3003, 3004]).await;
}

#[tokio::test]
async fn ack_passes_over_an_entry_whose_predecessor_is_unsettled() {
    let db = Db::new().await;
    db.enqueue("a a a - -").await;
    let lease = db.claim("").await;
    db.expect(&format!("SELECT outbox.ack({lease}, '{{3,1,5}}')"), "2")
        .await;
    db.expect(&format!("SELECT outbox.ack({lease}, '{{3,2}}')"), "2")
        .await;
    db.expect("SELECT id FROM outbox.entries WHERE status = 'open'", "4")
        .await;
}

#[tokio::test]
async fn a_scheduled_entry_is_outside_the_order_and_never_early() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '1', 'a', not_before => now() + '1 hour')")
        .await;
    db.enqueue("a").await;
    db.claims("", &[2]).await;
    db.sql("SELECT outbox.enqueue('t', '1', 'a', not_before => clock_timestamp() + '300 ms')")
        .await;
    db.expect("SELECT outbox.wait(timeout => '30 s')", "{default}")
        .await;
    db.expect(
        "SELECT clock_timestamp() >= next_attempt_at FROM outbox.entries WHERE id = 3",
        "t",
    )
    .await;
    db.claims("", &[3]).await;
}

/// Writers number each key's entries under a row lock. Workers fail, release and roll back at random.
#[tokio::test]
async fn order_holds_among_concurrent_writers_and_workers() {
    const EACH: usize = 400;
    let db = Db::new().await;
    db.sql("CREATE TABLE aggregate AS SELECT k, 0 AS version FROM generate_series(0, 5) k")
        .await;
    let (held, next, delivered) = (
        RefCell::new(HashSet::new()),
        RefCell::new([1; 6]),
        Cell::new(0),
    );
    let write = async |writer: usize| {
        let session = db.session().await;
        for n in 0..EACH {
            let change = format!(
                "UPDATE aggregate SET version = version + 1 WHERE k = {} RETURNING *",
                (n * 7 + writer) % 6
            );
            session
                .sql(&format!(
                    "WITH a AS ({change}) SELECT outbox.enqueue('t', '1', k::text, sequence_no => version) FROM a"
                ))
                .await;
        }
    };
    let work = async |worker: usize| {
        let session = db.session().await;
        for round in worker..1_000_000 {
            if delivered.get() == 4 * EACH {
                return;
            } else if round % 11 == 0 {
                session.sql("BEGIN; SELECT count(*) FROM outbox.claim(); SELECT pg_sleep(0.001); ROLLBACK").await;
            }
            let claim = format!(
                "SELECT outbox.wait(timeout => '20 ms'); SELECT * FROM outbox.claim(max_entries => {})",
                1 + round % 5
            );
            let rows = session.sql(&claim).await;
            let rows: Vec<Vec<&str>> = rows
                .split_terminator(' ')
                .map(|row| row.split('|').collect())
                .filter(|row: &Vec<_>| row.len() > 6)
                .collect();
            let Some(first) = rows.first() else { continue };
            let keys: HashSet<usize> = rows.iter().map(|row| row[4].parse().unwrap()).collect();
            assert!(
                keys.iter().all(|key| held.borrow_mut().insert(*key)),
                "two leases hold one key"
            );
            session.sql("SELECT pg_sleep(0.0005)").await;
            let settle = match round % 7 {
                0 => format!(
                    "fail('{0}', {1}, 'no', '1 ms'), outbox.release('{0}')",
                    first[0], first[1]
                ),
                _ => {
                    for row in &rows {
                        let expected = &mut next.borrow_mut()[row[4].parse::<usize>().unwrap()];
                        assert_eq!(row[6], expected.to_string());
                        *expected += 1;
                    }
                    delivered.set(delivered.get() + rows.len());
                    format!(
                        "ack('{}', '{{{}}}')",
                        first[0],
                        rows.iter().map(|row| row[1]).collect::<Vec<_>>().join(",")
                    )
                }
            };
            held.borrow_mut().retain(|key| !keys.contains(key));
            session.sql(&format!("SELECT outbox.{settle}")).await;
        }
    };
    tokio::time::timeout(PATIENCE, async {
        tokio::join!(join_all((0..4).map(write)), join_all((0..4).map(work)))
    })
    .await
    .unwrap();
    db.expect(
        "SELECT status, count(*) FROM outbox.entries GROUP BY 1",
        &format!("done|{}", 4 * EACH),
    )
    .await;
}
