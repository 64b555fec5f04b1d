//! Commits beside those of 0.2.0, the last version without order by commit.
//!
//! The difference is smaller than the drift of a shared machine's speed. So the two versions keep
//! their connections, and take many turns of a fraction of a second.

use std::time::Instant;

use futures_util::future::join_all;
use outbox_tests::harness::{Build, Db, Engine, Postgres, Session};
use tokio_postgres::Statement;

use crate::report::Report;
use crate::stores::{FIRST, Store, drop_database, payload};
use crate::{Plan, SETTINGS};

const WITHOUT: Build = Build::Release("0.2.0");
const WRITERS: usize = 16;
const TURNS: usize = 10;
const COMMITS_IN_A_TURN: usize = 60;

struct Contender {
    db: Db,
    writers: Vec<(Session, Statement)>,
}

impl Contender {
    async fn new(build: Build, store: Store, keys: usize, postgres: &Postgres) -> Self {
        let engine = match store {
            Store::Outbox => Engine::Native,
            _ => Engine::Sql,
        };
        let db = Db::released_with(build, engine, postgres).await;
        let key = format!("'order-' || floor(random() * {keys})");
        let enqueue = store.write(
            "orders",
            &key,
            "floor(random() * 1e15)::bigint",
            &format!("'{}'", payload(FIRST)),
            "",
        );
        let mut writers = Vec::new();
        for _ in 0..WRITERS {
            let session = db.session().await;
            let statement = session.client.prepare(&enqueue).await.unwrap();
            writers.push((session, statement));
        }
        Contender { db, writers }
    }

    /// Returns the seconds that the turn took.
    async fn take_turn(&self) -> f64 {
        let started = Instant::now();
        join_all(self.writers.iter().map(async |(session, statement)| {
            for _ in 0..COMMITS_IN_A_TURN {
                session.client.execute(statement, &[]).await.unwrap();
            }
        }))
        .await;
        started.elapsed().as_secs_f64()
    }
}

/// The writers share one thread, as those of pgbench do. Waking each other across threads would
/// take them a good part of the CPU that the server is being measured on.
pub fn compare(plan: &Plan, report: &mut Report) {
    let mut one_thread = tokio::runtime::Builder::new_current_thread();
    let runtime = one_thread.enable_all().build().unwrap();
    runtime.block_on(take_turns(plan, report));
}

async fn take_turns(plan: &Plan, report: &mut Report) {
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
        // The first calls compile and plan. They wait until both versions are installed, since an
        // installation slows down the next turn of the connections that are already open.
        with.take_turn().await;
        without.take_turn().await;
        let (mut seconds_with, mut seconds_without) = (0.0, 0.0);
        for _ in 0..plan.size(TURNS) {
            seconds_with += with.take_turn().await;
            seconds_without += without.take_turn().await;
        }
        let title = "Commits, those of 0.2.0 being 1";
        report.add(title, name, seconds_without / seconds_with);
        for contender in [with, without] {
            drop(contender.writers);
            drop_database(&postgres, contender.db).await;
        }
    }
}
