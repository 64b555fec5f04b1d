//! Ten thousand customers' endpoints: idle, with a hundred of them busy, and with some in trouble.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use outbox_tests::harness::{Call, Db, Endpoint, Postgres, Relay, free_port, pause};

use crate::report::Report;
use crate::scale::{RELAYS_SESSIONS, cpu, cpu_since};
use crate::stores::{Store, drop_database};
use crate::{Plan, server};

const BUSY: usize = 100;
const A_SECOND: u32 = 200;
const SETTINGS: &str = "endpoints.allowed_networks = ['127.0.0.1/32']";

struct Stage {
    store: Store,
    db: Db,
    relay: Relay,
    receiver: Endpoint,
    /// Milliseconds from each entry's enqueue to its arrival.
    latencies: Arc<Mutex<Vec<f64>>>,
}

fn engine(store: Store) -> &'static str {
    if store == Store::Outbox {
        ""
    } else {
        ", SQL engine"
    }
}

impl Stage {
    async fn start(postgres: &Postgres, store: Store, endpoints: usize) -> Self {
        let (db, latencies) = (
            store.create(postgres).await,
            Arc::<Mutex<Vec<f64>>>::default(),
        );
        let recorded = latencies.clone();
        let receiver = Endpoint::with_status(move |call: &Call| {
            // Only the timed entries have a number as their payload.
            if let Ok(enqueued) = call.text().parse::<f64>() {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
                recorded.lock().unwrap().push((now - enqueued) * 1000.0);
            }
            200
        })
        .await;
        db.sql(&format!(
            "SELECT count(outbox.set_endpoint('c' || n, '{}/' || n, '{{whsec_c2VjcmV0}}')) FROM generate_series(0, {endpoints} - 1) n;
             SELECT count(outbox.enqueue('t', '{{}}', destination => 'c' || n)) FROM generate_series(0, {endpoints} - 1) n",
            receiver.url
        ))
        .await;
        Stage {
            store,
            relay: Relay::start(&db.url, SETTINGS).await,
            db,
            receiver,
            latencies,
        }
    }

    /// Gives the busy endpoints entries at a steady rate, and returns their p99 latency.
    async fn p99(&self, seconds: usize) -> f64 {
        self.latencies.lock().unwrap().clear();
        let (entries, mut tick) = (
            seconds * A_SECOND as usize,
            tokio::time::interval(Duration::from_secs(1) / A_SECOND),
        );
        for n in 0..entries {
            tick.tick().await;
            self.db
                .sql(&format!(
                    "SELECT outbox.enqueue('t', to_jsonb(extract(epoch FROM clock_timestamp())), 'k{n}', destination => 'c{}')",
                    n * 37 % BUSY
                ))
                .await;
        }
        let has_all = || self.latencies.lock().unwrap().len() >= entries;
        outbox_tests::harness::until("the timed entries", has_all).await;
        let mut latencies = self.latencies.lock().unwrap().clone();
        latencies.sort_by(f64::total_cmp);
        latencies[latencies.len() * 99 / 100]
    }

    /// The p99 of the others while one more customer has this URL, and imports this many entries.
    async fn p99_beside(&self, url: &str, entries: usize, seconds: usize) -> f64 {
        let import = format!(
            "SELECT outbox.set_endpoint('trouble', '{url}');
             SELECT count(outbox.enqueue('t', '{{}}', 'k' || n % 1000, destination => 'trouble')) FROM generate_series(1, {entries}) n"
        );
        let importer = self.db.session().await;
        let (p99, _) = tokio::join!(self.p99(seconds), importer.sql(&import));
        importer
            .sql("SELECT outbox.remove_endpoint('trouble')")
            .await;
        while importer.number("SELECT outbox.housekeep()").await > 0 {}
        p99
    }

    async fn report_size(&self, report: &mut Report) {
        let name = format!("10,000 endpoints{}", engine(self.store));
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.relay.pid()));
        let sessions = format!("SELECT count(*) {RELAYS_SESSIONS}");
        let metrics = self.relay.get("/metrics").await.1;
        for (title, value) in [
            (
                "With 100 endpoints busy, the relay's peak memory, MB",
                self.relay.peak_memory() as f64 / 1e6,
            ),
            (
                "With 100 endpoints busy, the relay's open files",
                files.unwrap().count() as f64,
            ),
            (
                "With 100 endpoints busy, database connections",
                self.db.number(&sessions).await as f64,
            ),
            (
                "With 100 endpoints busy, metric series",
                metrics
                    .lines()
                    .filter(|line| !line.starts_with('#'))
                    .count() as f64,
            ),
        ] {
            report.add(title, &name, value);
        }
    }
}

async fn time_searches(db: &Db, report: &mut Report) {
    let api = crate::console::Api::start(db).await;
    for (name, path) in [
        ("Overview", "stats"),
        ("Endpoints", "endpoints"),
        ("Endpoints, by name", "endpoints?search=c499"),
        ("Endpoints, failing", "endpoints?only=failing"),
        ("Endpoint", "endpoints/c7/entries"),
    ] {
        let started = Instant::now();
        api.get(path).await;
        let millis = started.elapsed().as_secs_f64() * 1000.0;
        report.add("The console with 10,000 endpoints, ms", name, millis);
    }
}

/// Both relays spend the same quiet time side by side, in a database each.
async fn compare_idle(postgres: &Postgres, stage: &Stage, seconds: usize, report: &mut Report) {
    let one = stage.store.create(postgres).await;
    let relay = Relay::http(&one, &stage.receiver.url, "").await;
    stage.db.sql("VACUUM ANALYZE").await;
    // Until the endpoints are no longer active, and their connections are closed.
    pause(31_000).await;
    let before = [cpu(&one).await, cpu(&stage.db).await];
    pause(seconds as u64 * 1000).await;
    for (name, db, before) in [
        ("one destination", &one, &before[0]),
        ("10,000 endpoints", &stage.db, &before[1]),
    ] {
        report.add(
            "An idle relay by what it serves, % of a core in PostgreSQL",
            &format!("{name}{}", engine(stage.store)),
            cpu_since(db, before).await as f64 / 1e7 / seconds as f64,
        );
    }
    drop(relay);
    drop_database(postgres, one).await;
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let (postgres, (hanging, _gate)) = (server(""), Endpoint::gated().await);
    let refusing = Endpoint::with_status(|_| 401).await;
    let nowhere = format!("http://127.0.0.1:{}", free_port());
    for store in [Store::Outbox, Store::OutboxSql] {
        let endpoints = plan.size(10_000);
        let stage = Stage::start(&postgres, store, endpoints).await;
        let started = Instant::now();
        stage.receiver.until_calls(endpoints).await;
        report.add(
            "Seconds until each of 10,000 endpoints has got an entry",
            &format!("outbox{}", engine(store)),
            started.elapsed().as_secs_f64(),
        );
        compare_idle(&postgres, &stage, plan.size(30), report).await;
        if store == Store::Outbox {
            time_searches(&stage.db, report).await;
        }

        let seconds = plan.size(8).max(2);
        stage.p99(2).await;
        stage.report_size(report).await;
        let cases = [
            ("none", &stage.receiver.url, 0),
            ("slow", &hanging.url, 2000),
            ("down", &nowhere, 2000),
            ("misconfigured", &refusing.url, 2000),
            ("importing 50,000", &stage.receiver.url, plan.size(50_000)),
        ];
        let title = match store {
            Store::Outbox => "100 busy endpoints beside a customer in trouble, p99 ms",
            _ => "The same beside that customer with the SQL engine",
        };
        for (name, url, entries) in plan.turns(&cases) {
            report.add(title, name, stage.p99_beside(url, entries, seconds).await);
        }
        let peak = stage.relay.peak_memory() as f64 / 1e6;
        report.add(
            "The relay's peak memory through all that, MB",
            &format!("outbox{}", engine(store)),
            peak,
        );
        drop(stage.relay);
        drop_database(&postgres, stage.db).await;
    }
}
