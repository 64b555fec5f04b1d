//! The rows that need PostgreSQL alone.

use std::ops::Range;
use std::process::Command;
use std::time::Instant;

use outbox_tests::harness::checker::{Checker, number_in};
use outbox_tests::harness::{Db, Postgres, output, scratch};

use crate::report::Report;
use crate::stores::{FIRST, MANY_KEYS, Store, drop_database, payload};
use crate::{Plan, server, server_with_last_release};

const BATCH: usize = 500;

/// A `pgbench` of sixteen writers, with a transaction for each message. The caller adds how long it
/// runs, and the database's URL.
pub fn writers(postgres: &Postgres, store: Store, topic: &str, keys: usize) -> Command {
    let script = scratch("pgbench").join("script.sql");
    let write = store.write(
        topic,
        "'order-' || :key::int",
        ":n::bigint",
        ":payload::jsonb",
        "",
    );
    std::fs::write(
        &script,
        format!("\\set key random(1, {keys})\n\\set n random(1, 1000000000000000)\n{write}"),
    )
    .unwrap();
    let mut command = Command::new(postgres.installation.bin().join("pgbench"));
    command.args(["-n", "-M", "prepared", "-c", "16", "-j", "2"]);
    command.args(["-D", &format!("payload={}", payload(FIRST))]);
    command.arg("-f").arg(script);
    command
}

/// Lets each of the writers commit that many messages. Returns commits a second.
pub async fn pgbench(postgres: &Postgres, db: &Db, store: Store, topic: &str, each: usize) -> f64 {
    let mut command = writers(postgres, store, topic, 10_000);
    command.args(["-t", &each.to_string(), &db.url]);
    let printed = tokio::task::block_in_place(|| output(&mut command));
    assert_eq!(db.number(store.count()).await as usize, 16 * each);
    printed
        .split("tps = ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Claims and settles until nothing is left, checks what came if it is numbered, and returns entries a second.
pub async fn deliver(db: &Db, store: Store, expected: Option<Range<usize>>) -> f64 {
    let (worker, mut batches, started) = (store.worker(db, BATCH), Vec::new(), Instant::now());
    loop {
        let rows = worker.claim().await;
        if rows.is_empty() {
            break;
        }
        worker.settle(&rows).await;
        batches.push(rows);
    }
    let rate = batches.iter().map(Vec::len).sum::<usize>() as f64 / started.elapsed().as_secs_f64();
    if let Some(expected) = expected {
        let mut checker = Checker::default();
        batches.iter().flatten().for_each(|row| {
            checker.arrive(row.get::<_, &str>(1).as_bytes(), number_in(row.get(2)))
        });
        assert_eq!(checker.judge(expected.map(|n| n as u64)).assert_clean(), 0);
    }
    rate
}

pub async fn commits(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    for store in plan.turns(&[
        Store::HandWritten,
        Store::OutboxReal,
        Store::Outbox,
        Store::OutboxNamed,
        Store::OutboxSqlReal,
        Store::OutboxSqlRealNamed,
        Store::OutboxSql,
        Store::Pgmq,
    ]) {
        let db = store.create(&postgres).await;
        report.add(
            "Commits a second, 16 writers",
            store.name(),
            pgbench(&postgres, &db, store, "orders", plan.size(2000)).await,
        );
        drop_database(&postgres, db).await;
    }
}

pub async fn claims(plan: &Plan, report: &mut Report) {
    let (postgres, numbers) = (server(""), FIRST..FIRST + plan.size(100_000));
    for store in plan.turns(&[
        Store::Outbox,
        Store::OutboxSql,
        Store::HandWritten,
        Store::Pgmq,
    ]) {
        let db = store.create(&postgres).await;
        store.fill(&db, "orders", MANY_KEYS, numbers.clone()).await;
        db.sql("VACUUM ANALYZE").await;
        report.add(
            "Claim and settle through SQL, entries a second",
            store.name(),
            deliver(&db, store, Some(numbers.clone())).await,
        );
        drop_database(&postgres, db).await;
    }
}

/// The two versions take turns batch by batch, so that the machine's drift hits both alike.
pub async fn claims_beside_last_release(plan: &Plan, report: &mut Report) {
    let (postgres, count) = (server_with_last_release(), plan.size(40_000));
    for stores in plan.turns(&[
        [Store::Outbox, Store::Released],
        [Store::OutboxSql, Store::ReleasedSql],
    ]) {
        let mut contenders = Vec::new();
        for store in stores {
            let db = store.create(&postgres).await;
            store
                .fill(&db, "orders", MANY_KEYS, FIRST..FIRST + count)
                .await;
            db.sql("VACUUM ANALYZE").await;
            contenders.push((store, db, 0.0));
        }
        for _ in 0..count / BATCH {
            for (store, db, seconds) in &mut contenders {
                let (worker, started) = (store.worker(db, BATCH), Instant::now());
                let rows = worker.claim().await;
                worker.settle(&rows).await;
                *seconds += started.elapsed().as_secs_f64();
                assert_eq!(rows.len(), BATCH);
            }
        }
        let title = "Claim and settle, that of 0.2.0 being 1";
        report.add(title, stores[0].name(), contenders[1].2 / contenders[0].2);
        for (_, db, _) in contenders {
            drop_database(&postgres, db).await;
        }
    }
}

pub async fn wal(plan: &Plan, report: &mut Report) {
    let (postgres, each) = (server("autovacuum = off"), plan.size(2500));
    for store in plan.turns(&[Store::Outbox, Store::HandWritten, Store::Pgmq]) {
        let db = store.create(&postgres).await;
        let start = db.sql("SELECT pg_current_wal_insert_lsn()").await;
        pgbench(&postgres, &db, store, "orders", each).await;
        db.sql("ANALYZE").await;
        deliver(&db, store, None).await;
        store.retire(&db).await;
        let tables = "SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables";
        db.sql(&format!("VACUUM {}", db.sql(tables).await)).await;
        let bytes = db
            .number(&format!("SELECT pg_current_wal_insert_lsn() - '{start}'"))
            .await;
        report.add(
            "WAL bytes for an entry, from enqueue through retention",
            store.name(),
            bytes as f64 / (16 * each) as f64,
        );
        drop_database(&postgres, db).await;
    }
}

/// What a delivery costs in a database that carries a burden. Each has a cluster of its own.
pub async fn burdens(plan: &Plan, store: Store, report: &mut Report) {
    let million = FIRST..FIRST + plan.size(1_000_000);
    let title = match store {
        Store::OutboxSql => "The same with the SQL engine",
        _ => "Microseconds for a delivery, after a million entries",
    };
    let mut cases = Vec::new();
    for name in [
        "clean",
        "old snapshot",
        "open transaction that has enqueued",
        "behind a failing key",
        "scheduled for later",
    ] {
        let postgres = server("");
        let db = store.create(&postgres).await;
        let other = db.session().await;
        match name {
            "clean" => {}
            "behind a failing key" => {
                store
                    .fill(&db, "orders", "'failing'", million.clone())
                    .await;
                db.sql("SELECT outbox.fail(lease_id, id, 'no', '1 day') FROM outbox.claim(max_entries => 1)").await;
                let started = Instant::now();
                while db.sql("SELECT outbox.wait(timeout => '0')").await != "{}" {
                    db.claims("", &[]).await;
                }
                report.add(
                    "Seconds to set a million aside behind a failing key, once",
                    store.name(),
                    started.elapsed().as_secs_f64(),
                );
            }
            "scheduled for later" => {
                let enqueue = format!(
                    "outbox.enqueue('orders', '{}', {MANY_KEYS}, not_before => now() + '1 day')",
                    payload(FIRST)
                );
                db.sql(&format!(
                    "SELECT count({enqueue}) FROM generate_series(1, {}) n",
                    million.len()
                ))
                .await;
            }
            _ => {
                let old = if name == "old snapshot" {
                    "1"
                } else {
                    "outbox.enqueue('orders', '1', 'open')"
                };
                other
                    .sql(&format!(
                        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT {old}"
                    ))
                    .await;
                store.fill(&db, "orders", MANY_KEYS, million.clone()).await;
                deliver(&db, store, Some(million.clone())).await;
            }
        }
        db.sql("VACUUM ANALYZE").await;
        cases.push((name, db, other, postgres));
    }
    for (name, db, ..) in plan.turns(&cases.iter().collect::<Vec<_>>()) {
        let numbers = FIRST..FIRST + plan.size(100_000);
        store.fill(db, "orders", MANY_KEYS, numbers.clone()).await;
        report.add(title, name, 1e6 / deliver(db, store, Some(numbers)).await);
    }
}
