//! What one relay costs for many databases, and for many destinations.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use outbox_tests::harness::{Db, Endpoint, Postgres, Relay, pause};

use crate::report::Report;
use crate::stores::{Store, drop_database};
use crate::{Plan, server};

pub const RELAYS_SESSIONS: &str = "FROM pg_stat_activity WHERE application_name = 'outbox-relay'";
const MEMORY: &str = "The relay's peak memory for many, MB";
const START: &str = "Seconds from a relay's start until each has delivered an entry";

/// The nanoseconds that each of the relay's server processes in this database has run.
pub async fn cpu(db: &Db) -> HashMap<String, u64> {
    let pids = db
        .sql(&format!(
            "SELECT pid {RELAYS_SESSIONS} AND datname = current_database()"
        ))
        .await;
    let time = |pid: &str| {
        let times = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
        Some((pid.to_owned(), times.split(' ').next()?.parse().ok()?))
    };
    pids.split(' ').filter_map(time).collect()
}

pub async fn cpu_since(db: &Db, before: &HashMap<String, u64>) -> u64 {
    let spent = |(pid, time): (String, u64)| time - before.get(&pid).unwrap_or(&0);
    cpu(db).await.into_iter().map(spent).sum()
}

async fn millis_for_an_entry(
    postgres: &Postgres,
    store: Store,
    destinations: usize,
    entries: usize,
    report: &mut Report,
) -> f64 {
    let (db, endpoint) = (store.create(postgres).await, Endpoint::accepting().await);
    db.sql(&format!(
        "SELECT outbox.create_destination('d' || n), outbox.enqueue('t', '1', destination => 'd' || n) FROM generate_series(1, {destinations}) n"
    ))
    .await;
    let settings: String = (1..=destinations)
        .map(|n| format!("destinations.d{n}.http.url = '{}'\n", endpoint.url))
        .collect();
    let started = Instant::now();
    let relay = Relay::start(&db.url, &settings).await;
    endpoint.until_calls(destinations).await;
    if store == Store::Outbox && destinations > 1 {
        report.add(START, "1,000 destinations", started.elapsed().as_secs_f64());
        report.add(
            MEMORY,
            "1,000 destinations",
            relay.peak_memory() as f64 / 1e6,
        );
    }
    db.until_drained().await;
    pause(1000).await;

    let (before, mut tick) = (
        cpu(&db).await,
        tokio::time::interval(Duration::from_secs(1) / 30),
    );
    for n in 0..entries {
        tick.tick().await;
        db.sql(&format!(
            "SELECT outbox.enqueue('t', '1', destination => 'd{}')",
            n * 389 % destinations + 1
        ))
        .await;
    }
    endpoint.until_calls(destinations + entries).await;
    let spent = cpu_since(&db, &before).await;
    drop(relay);
    drop_database(postgres, db).await;
    spent as f64 / 1e6 / entries as f64
}

/// Once, since it takes a quiet half minute.
pub async fn databases(plan: &Plan, report: &mut Report) {
    let (postgres, count) = (&server("max_connections = 600"), plan.size(100));
    let (first, endpoint) = (
        Store::Outbox.create(postgres).await,
        Endpoint::accepting().await,
    );
    first.enqueue("k").await;
    let (template, mut settings) = (
        first.name.clone(),
        format!("destinations.default.http.url = '{}'\n", endpoint.url),
    );
    drop(first);
    let server = Db::existing(postgres, "postgres").await;
    for n in 0..count {
        server
            .sql(&format!("CREATE DATABASE tenant_{n} TEMPLATE {template}"))
            .await;
        settings += &format!(
            "databases.t{n}.url = '{}'\n",
            postgres.url(&format!("tenant_{n}"))
        );
    }
    let started = Instant::now();
    let relay = Relay::start("", &settings).await;
    endpoint.until_calls(count).await;
    report.add(START, "100 databases", started.elapsed().as_secs_f64());
    pause(30_000).await;
    let sessions = server
        .number(&format!("SELECT count(*) {RELAYS_SESSIONS}"))
        .await;
    report.add(
        "Connections after a quiet half minute",
        "100 databases",
        sessions as f64,
    );
    report.add(MEMORY, "100 databases", relay.peak_memory() as f64 / 1e6);
}

pub async fn destinations(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    let cases = [
        ("1", Store::Outbox, 1),
        ("1,000", Store::Outbox, 1000),
        ("1, SQL engine", Store::OutboxSql, 1),
        ("1,000, SQL engine", Store::OutboxSql, 1000),
    ];
    for (name, store, destinations) in plan.turns(&cases) {
        let millis =
            millis_for_an_entry(&postgres, store, destinations, plan.size(120), report).await;
        report.add(
            "PostgreSQL's CPU for an entry at 30 a second, ms, by destinations",
            name,
            millis,
        );
    }
}
