//! What subscriptions add to an enqueue.

use std::time::Instant;

use outbox_tests::harness::Postgres;

use crate::report::Report;
use crate::stores::{FIRST, MANY_KEYS, Store, drop_database};
use crate::{Plan, server};

/// One of them matches. The others are a mix of exact names, prefixes and suffixes.
fn subscribe(count: usize) -> String {
    format!(
        "SELECT outbox.create_destination('partner_' || n),
                outbox.subscribe('partner_' || n,
                    CASE WHEN n = 1 OR n % 4 = 0 THEN 'orders' ELSE (ARRAY['t' || n, 't' || n || '.*', '*.t' || n])[n % 4] END,
                    CASE WHEN n % 4 = 0 THEN 'order.kind' || n END)
         FROM generate_series(1, {count}) n"
    )
}

async fn micros_for_an_enqueue(
    postgres: &Postgres,
    store: Store,
    subscriptions: usize,
    entries: usize,
) -> f64 {
    let db = store.create(postgres).await;
    db.sql(&subscribe(subscriptions)).await;
    let started = Instant::now();
    store
        .fill(&db, "orders", MANY_KEYS, FIRST..FIRST + entries)
        .await;
    let micros = started.elapsed().as_secs_f64() * 1e6 / entries as f64;
    assert_eq!(
        db.number(store.count()).await as usize,
        entries * (1 + subscriptions.min(1))
    );
    drop_database(postgres, db).await;
    micros
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    for (store, title) in [
        (
            Store::Outbox,
            "Microseconds for an enqueue in bulk, by subscriptions",
        ),
        (
            Store::OutboxSql,
            "The same by subscriptions with the SQL engine",
        ),
    ] {
        for (name, count) in
            plan.turns(&[("none", 0), ("1", 1), ("1,000, of which one matches", 1000)])
        {
            report.add(
                title,
                name,
                micros_for_an_enqueue(&postgres, store, count, plan.size(10_000)).await,
            );
        }
    }
}
