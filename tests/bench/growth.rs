//! Whether work grows with its input: the time for ten times the entries in one transaction.

use std::time::Instant;

use outbox_tests::harness::{Db, Engine, Postgres};

use crate::report::Report;
use crate::stores::drop_database;
use crate::{Plan, server};

const EACH: &str = "FROM generate_series(1, @) n";
const ENQUEUE: &str =
    "SELECT count(outbox.enqueue('t', '1', 'k', idempotency_key => n::text)) EACH";
const PARK: &str =
    "SELECT outbox.release((SELECT min(lease_id::text)::uuid FROM outbox.claim(max_entries => @)))";
const LEASE: &str = "SELECT count(*) FROM outbox.claim(max_entries => @)";
const CANCEL: &str = "SELECT count(outbox.cancel(n::text)) EACH";
const REPLACE: &str =
    "SELECT count(outbox.replace('t', '2', 'k', idempotency_key => n::text)) EACH";
const PURGE: &str = "SELECT count(*) FROM outbox.purge(ARRAY(SELECT n::bigint EACH), 'asked')";
const SET_ASIDE: &str =
    "SELECT count(*) FROM outbox.set_aside(ARRAY(SELECT n::bigint EACH), 'wait')";
const ADOPT: &str = "CREATE TABLE events (k text, n bigint, payload jsonb);
    SELECT outbox.adopt('events', topic_prefix => 't', payload_column => 'payload', key_column => 'k', sequence_no_column => 'n')";

/// A name, the statements that prepare, and the statement that is timed. `@` is the number of
/// entries, which all have one key. At `OVERTAKE`, another transaction enqueues on that key.
type Case = (&'static str, &'static [&'static str], &'static str);

const CASES: [Case; 7] = [
    ("cancel", &[ENQUEUE], CANCEL),
    ("cancel, parked", &[ENQUEUE, PARK], CANCEL),
    ("replace, leased", &[ENQUEUE, LEASE], REPLACE),
    ("purge, leased", &[ENQUEUE, LEASE], PURGE),
    (
        "enqueue, all moved",
        &[],
        "SELECT outbox.enqueue('t', '1', 'k'); OVERTAKE SELECT count(outbox.enqueue('t', '1', 'k')) EACH",
    ),
    (
        "adopted rows, descending",
        &[ADOPT],
        "INSERT INTO events SELECT 'k', -n, '1' EACH",
    ),
    (
        "the view blocked",
        &[ENQUEUE, SET_ASIDE],
        "SELECT sum(waiting_behind) FROM outbox.blocked",
    ),
];

/// The time includes the commit, and the claims that apply what the transaction has left to them.
async fn seconds(
    postgres: &Postgres,
    engine: Engine,
    (_, setup, timed): Case,
    count: usize,
) -> f64 {
    let db = Db::with(engine, postgres).await;
    let sql = |text: &str| text.replace("EACH", EACH).replace('@', &count.to_string());
    for statement in setup {
        db.sql(&sql(statement)).await;
    }
    let (session, started) = (db.begin().await, Instant::now());
    for (step, statement) in timed.split("OVERTAKE").enumerate() {
        if step > 0 {
            db.enqueue("k").await;
        }
        session.sql(&sql(statement)).await;
    }
    session.sql("COMMIT").await;
    while db.sql("SELECT count(*) FROM outbox._intent").await != "0" {
        db.claim("max_entries => 1").await;
    }
    let seconds = started.elapsed().as_secs_f64();
    drop(session);
    drop_database(postgres, db).await;
    seconds
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let (postgres, few) = (server(""), plan.size(1000));
    for (engine, title) in [
        (
            Engine::Native,
            "The time for 10,000 entries in one transaction, that for 1,000 being 1",
        ),
        (
            Engine::Sql,
            "The same for 10,000 entries with the SQL engine",
        ),
    ] {
        for case in plan.turns(&CASES) {
            let ratio = seconds(&postgres, engine, case, 10 * few).await
                / seconds(&postgres, engine, case, few).await;
            report.add(title, case.0, ratio);
        }
    }
}
