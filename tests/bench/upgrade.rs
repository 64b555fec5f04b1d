//! How long an enqueue waits while a large outbox of the last release is upgraded.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use outbox_tests::harness::{Build, Db, Endpoint, Postgres, Relay, pause};

use crate::Plan;
use crate::report::Report;

const BATCH: usize = 10_000;
const WRITERS: usize = 4;

/// Of a hundred batches, one is blocked, ten are scheduled, and the rest are done.
async fn fill(db: &Db, destination: &str, batches: usize) {
    let session = db.session().await;
    session
        .sql(&format!(
            "SELECT outbox.create_destination('{destination}')"
        ))
        .await;
    for batch in 0..batches {
        let claim = format!("outbox.claim('{destination}', {BATCH})");
        let (not_before, settle) = match batch % 100 {
            0 => (
                "NULL",
                format!("SELECT count(outbox.block(lease_id, id, 'no')) FROM {claim}"),
            ),
            1..=10 => ("now() + '1 day'", "SELECT".into()),
            _ => (
                "NULL",
                format!(
                    "SELECT outbox.ack(lease_id, array_agg(id)) FROM {claim} GROUP BY lease_id"
                ),
            ),
        };
        session
            .sql(&format!(
                "SELECT count(outbox.enqueue('orders', to_jsonb(n), 'order-' || n,
                     destination => '{destination}', not_before => {not_before}))
                 FROM generate_series(1, {BATCH}) n"
            ))
            .await;
        session.sql(&settle).await;
    }
}

/// Returns how many it has enqueued, and its longest wait.
async fn write(db: &Db, stop: &AtomicBool) -> (usize, Duration) {
    let (session, mut count, mut longest) = (db.session().await, 0, Duration::ZERO);
    while !stop.load(SeqCst) {
        let started = Instant::now();
        session.enqueue(&format!("k{}", count % 100)).await;
        longest = longest.max(started.elapsed());
        count += 1;
        pause(5).await;
    }
    (count, longest)
}

/// Once, since writing the entries takes minutes.
pub async fn run(plan: &Plan, report: &mut Report) {
    let mut postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    postgres.configure(crate::SETTINGS);
    postgres.restart();
    let (db, endpoint) = (
        Db::released(Build::LAST_RELEASE, &postgres).await,
        Endpoint::accepting().await,
    );
    let stored = plan.size(10_000_000);
    join_all(["a", "b"].map(|destination| fill(&db, destination, stored / BATCH / 2))).await;
    db.sql("VACUUM ANALYZE").await;

    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    let _relay = Relay::spawn_with(Build::LAST_RELEASE.relay(), &db.url, &settings);
    let stop = AtomicBool::new(false);
    let upgrade = async {
        endpoint.until_calls(500).await;
        let administrator = db.session().await;
        administrator.sql("ALTER EXTENSION outbox UPDATE").await;
        endpoint.until_calls(endpoint.calls().len() + 500).await;
        stop.store(true, SeqCst);
    };
    let (writers, ()) = tokio::join!(join_all((0..WRITERS).map(|_| write(&db, &stop))), upgrade);

    let written: usize = writers.iter().map(|(count, _)| count).sum();
    endpoint.until_calls(written).await;
    let all = db.number("SELECT count(*) FROM outbox._message").await;
    assert_eq!(all as usize, stored + written);
    let longest = writers.iter().map(|(_, longest)| longest).max().unwrap();
    report.add(
        "The longest enqueue while ten million entries are upgraded, ms",
        "outbox",
        longest.as_secs_f64() * 1e3,
    );
}
