//! A writer that keeps its own record of which entries it committed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rand::prelude::*;
use tokio::sync::watch;

use super::waits::APPLICATION;
use super::world::{HIGH_LIMIT, LOW_LIMIT};
use super::{Pace, WRITERS};
use crate::harness::{Session, pause};

/// How many keys each writer uses on each destination.
const KEYS: u64 = 199;

// The types of entries that a destination refuses.
/// Always refused.
pub const HOPELESS: &str = "hopeless";
/// Refused until the operator has mended the HTTP receiver, or until the Kafka topic has its high
/// size limit.
pub const MENDABLE: &str = "mendable";
/// Refused at the first attempt only.
pub const FLAKY: &str = "flaky";

const OPTIONS: &str = "
    destination => to_, key => concat_ws('-', to_, writer, key), type => nullif(type, ''),
    idempotency_key => CASE WHEN n % 7 = 0 THEN n::text END,
    headers => CASE WHEN n % 100 = 0 THEN jsonb_build_object('traceparent', '00-' || md5(n::text) || '-00f067aa0ba902b7-01') END";

/// The rows of one transaction, as `(n, destination, key, type, size)`.
fn entries(random: &mut StdRng, numbers: Range<u64>) -> String {
    let policy = *["pass", "hold"].choose(random).unwrap();
    let is_run = random.random_bool(0.2);
    // In a run, all entries of the transaction share one key, and most runs go to the hot key 0.
    let key_of_run = if random.random_bool(0.7) {
        0
    } else {
        numbers.start % KEYS
    };
    // Some runs include three large entries. Each fits the topic's size limit, but no two fit
    // together.
    let first_large = numbers.start
        + if is_run && random.random_bool(0.08) {
            1
        } else {
            1000
        };
    let row = |n: u64| {
        let sink = if !is_run && n.is_multiple_of(20) {
            "http"
        } else {
            "kafka"
        };
        let (kind, size) = match (sink, random.random_range(0..10_000)) {
            ("http", 0..30) => (HOPELESS, 0),
            ("http", 30..100) => (MENDABLE, 0),
            ("http", 100..300) => (FLAKY, 0),
            ("kafka", 0) => (HOPELESS, HIGH_LIMIT + 1000),
            ("kafka", 1) => (MENDABLE, LOW_LIMIT + 1000),
            _ if (first_large..first_large + 2).contains(&n) => ("", LOW_LIMIT - 1000),
            _ if n == first_large + 2 => ("", LOW_LIMIT * 2 / 5),
            _ => ("", 0),
        };
        let key = if is_run { key_of_run } else { n % KEYS };
        format!("({n}, '{sink}_{policy}', {key}, '{kind}', {size})")
    };
    numbers.map(row).collect::<Vec<_>>().join(", ")
}

/// Panics for any error of a writer's other than a broken connection or a server that stops.
#[track_caller]
pub fn assert_is_from_a_crash(error: &str) {
    let has_sqlstate = error.starts_with(|c: char| c.is_ascii_digit() || "XP".contains(c));
    assert!(error.starts_with("57P") || !has_sqlstate, "{error}");
}

/// Enqueues until the run ends, and returns the numbers of the entries that committed. Each writer
/// has its own keys and counts upwards, so a key's numbers commit in order.
pub async fn write(
    url: String,
    topics: watch::Receiver<Vec<String>>,
    seed: u64,
    writer: u64,
    pace: Arc<Pace>,
) -> Vec<u64> {
    let url = format!("{url}?application_name={APPLICATION}");
    let mut random = StdRng::seed_from_u64(seed * WRITERS + writer);
    let (mut session, mut ledger, mut next) = (
        Session::reconnect(&url).await,
        Vec::new(),
        (writer + 1) * 1_000_000_000,
    );
    while !pace.finished.load(SeqCst) {
        if !pace.allows_more() {
            pause(20).await;
            continue;
        }
        pause(random.random_range(0..40)).await;
        let numbers = next..next + random.random_range(1..100);
        next = numbers.end;
        let enqueue = format!(
            "BEGIN; INSERT INTO business VALUES ({first});
             SELECT count(CASE WHEN size = 0 AND type = '' AND n % 3 = 0
                 THEN outbox.enqueue('{topic}', to_jsonb(n), {OPTIONS})
                 ELSE outbox.enqueue_bytes('{topic}', rpad(n::text, greatest(size, 10))::bytea, {OPTIONS}) END)
             FROM (VALUES {rows}) entry (n, to_, key, type, size), (VALUES ({writer})) own (writer)",
            first = numbers.start,
            topic = topics.borrow().last().unwrap(),
            rows = entries(&mut random, numbers.clone()),
        );
        let (commit, linger) = (
            random.random_bool(0.9),
            if random.random_bool(0.02) { 700 } else { 0 },
        );
        let attempt = async {
            session.attempt(&enqueue).await?;
            pause(linger).await;
            session
                .attempt(if commit { "COMMIT" } else { "ROLLBACK" })
                .await
        };
        let mut committed = attempt.await.map(|_| commit);
        // A crash can hide whether the transaction committed. The row that the same transaction
        // inserted into `business` settles the question.
        while let Err(error) = committed {
            assert_is_from_a_crash(&error);
            session = Session::reconnect(&url).await;
            let own_row = format!(
                "SELECT count(*) FROM business WHERE first = {}",
                numbers.start
            );
            committed = session.attempt(&own_row).await.map(|count| count == "1");
        }
        if committed == Ok(true) {
            pace.committed.fetch_add(numbers.clone().count(), SeqCst);
            ledger.extend(numbers);
        }
    }
    ledger
}
