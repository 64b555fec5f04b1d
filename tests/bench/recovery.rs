//! What a history of a million entries costs the writers, and a million expired entries the healthy ones.

use std::time::Instant;

use outbox_tests::harness::{Db, Postgres, Session, pause};

use crate::database::deliver;
use crate::report::Report;
use crate::stores::{FIRST, MANY_KEYS, Store, drop_database};
use crate::{Plan, server};

/// Returns the milliseconds that the slowest of some enqueues took.
async fn slowest_enqueue(writer: &Session) -> f64 {
    let mut slowest: f64 = 0.0;
    for _ in 0..100 {
        let started = Instant::now();
        writer
            .sql("SELECT outbox.enqueue('orders', '{}', 'live')")
            .await;
        slowest = slowest.max(started.elapsed().as_secs_f64() * 1e3);
        pause(2).await;
    }
    slowest
}

async fn history(postgres: &Postgres, store: Store, entries: usize, report: &mut Report) {
    let db = store.create(postgres).await;
    store
        .fill(&db, "orders", MANY_KEYS, FIRST..FIRST + entries)
        .await;
    db.sql("SELECT outbox.create_destination('partner')").await;
    let (writer, started) = (db.session().await, Instant::now());
    let (is_copied, mut slowest) = (std::cell::Cell::new(false), 0.0);
    let copy = async {
        db.sql("SELECT outbox.subscribe_with_history('partner')")
            .await;
        while db.sql("SELECT step FROM outbox._history").await != "done" {
            db.sql("SELECT outbox.housekeep()").await;
        }
        is_copied.set(true);
    };
    let write = async {
        while !is_copied.get() {
            slowest = slowest_enqueue(&writer).await.max(slowest);
        }
    };
    tokio::join!(copy, write);
    report.add(
        "Seconds to copy a history of a million",
        store.name(),
        started.elapsed().as_secs_f64(),
    );
    report.add("The longest enqueue meanwhile, ms", store.name(), slowest);
    db.expect("SELECT count(DISTINCT pending) FROM outbox.stats", "1")
        .await;
    drop(writer);
    drop_database(postgres, db).await;
}

/// Housekeeping does not run, so the expired entries stay in the queue. Returns microseconds for an entry.
async fn deliver_fresh(db: &Db, store: Store, entries: usize) -> f64 {
    let fresh = FIRST..FIRST + entries;
    store.fill(db, "orders", MANY_KEYS, fresh.clone()).await;
    1e6 / deliver(db, store, Some(fresh)).await
}

async fn expiry(plan: &Plan, postgres: &Postgres, store: Store, report: &mut Report) {
    let (clean, burdened) = (store.create(postgres).await, store.create(postgres).await);
    burdened
        .sql("SELECT outbox.set_ttl('default', '1 ms')")
        .await;
    store
        .fill(
            &burdened,
            "orders",
            MANY_KEYS,
            FIRST..FIRST + plan.size(1_000_000),
        )
        .await;
    burdened.sql("SELECT outbox.set_ttl('default', NULL)").await;
    let title = match store {
        Store::OutboxSql => "The same behind expired entries with the SQL engine",
        _ => "Microseconds for a delivery behind a million expired entries",
    };
    for (name, db) in plan.turns(&[("clean", &clean), ("expired", &burdened)]) {
        report.add(
            title,
            name,
            deliver_fresh(db, store, plan.size(50_000)).await,
        );
    }
    drop_database(postgres, clean).await;
    drop_database(postgres, burdened).await;
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    for store in [Store::Outbox, Store::OutboxSql] {
        history(&postgres, store, plan.size(1_000_000), report).await;
        expiry(plan, &postgres, store, report).await;
    }
}
