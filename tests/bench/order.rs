//! Commits beside those of 0.2.0, the last version without order by commit.
//!
//! The difference is smaller than the drift of a shared machine's speed. So each version has a
//! `pgbench` that keeps its connections, and the two run in turns of a fraction of a second.

use std::time::Instant;

use nix::sys::signal::Signal;
use outbox_tests::harness::{Build, Db, Engine, Postgres, Process, pause};

use crate::database::writers;
use crate::report::Report;
use crate::stores::{Store, drop_database};
use crate::{Plan, SETTINGS};

const WITHOUT: Build = Build::Release("0.2.0");
const TURNS: usize = 10;
const TURN_MS: u64 = 150;

/// Long enough for the commits that were under way when a turn ended.
const BREAK_MS: u64 = 20;

struct Contender {
    db: Db,
    store: Store,
    pgbench: Process,
}

impl Contender {
    async fn new(build: Build, store: Store, keys: usize, postgres: &Postgres) -> Self {
        let engine = match store {
            Store::Outbox => Engine::Native,
            _ => Engine::Sql,
        };
        let db = Db::released_with(build, engine, postgres).await;
        let mut command = writers(postgres, store, "orders", keys);
        let pgbench = Process::start(command.args(["--time=600", &db.url]));
        db.until("SELECT EXISTS (TABLE outbox.entries)", "t").await;
        pgbench.signal(Signal::SIGSTOP);
        Contender { db, store, pgbench }
    }

    /// Returns the seconds that the turn took.
    async fn take_turn(&self) -> f64 {
        let started = Instant::now();
        self.pgbench.signal(Signal::SIGCONT);
        pause(TURN_MS).await;
        self.pgbench.signal(Signal::SIGSTOP);
        let seconds = started.elapsed().as_secs_f64();
        pause(BREAK_MS).await;
        seconds
    }

    async fn commits(&self) -> f64 {
        self.db.number(self.store.count()).await as f64
    }
}

/// The commits a second of the first contender, those of the second being 1.
async fn ratio(with: &Contender, without: &Contender, turns: usize) -> f64 {
    // The first calls compile and plan. They wait until both versions are installed, since an
    // installation slows down the next turn of the connections that are already open.
    with.take_turn().await;
    without.take_turn().await;
    let (before_with, before_without) = (with.commits().await, without.commits().await);
    let (mut seconds_with, mut seconds_without) = (0.0, 0.0);
    for _ in 0..turns {
        seconds_with += with.take_turn().await;
        seconds_without += without.take_turn().await;
    }
    let rate_with = (with.commits().await - before_with) / seconds_with;
    let rate_without = (without.commits().await - before_without) / seconds_without;
    rate_with / rate_without
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let mut postgres = Postgres::with_library_of(WITHOUT);
    postgres.configure(SETTINGS);
    postgres.restart();
    for (name, store, keys) in plan.turns(&[
        ("10,000 keys", Store::Outbox, 10_000),
        ("10 keys", Store::Outbox, 10),
        ("10,000 keys, SQL engine", Store::OutboxSql, 10_000),
        ("10 keys, SQL engine", Store::OutboxSql, 10),
        ("real event, SQL engine", Store::OutboxSqlReal, 10_000),
    ]) {
        let with = Contender::new(Build::Current, store, keys, &postgres).await;
        let without = Contender::new(WITHOUT, store, keys, &postgres).await;
        let ratio = ratio(&with, &without, plan.size(TURNS)).await;
        report.add("Commits, those of 0.2.0 being 1", name, ratio);
        for contender in [with, without] {
            // pgbench goes on without a connection whose statement has failed, and says so.
            assert!(!contender.pgbench.log().contains("error"));
            drop(contender.pgbench);
            drop_database(&postgres, contender.db).await;
        }
    }
}
