//! The Prometheus metrics.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use serde_json::Value;

use outbox_delivery::{Delivered, Outcome};

const LATENCY_BUCKETS: [f64; 17] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
    600.0, 3600.0,
];
const OUTCOMES: [&str; 5] = ["done", "failed", "postponed", "blocked", "outage"];

/// The gauges that mirror a column of `outbox.stats`.
const FROM_STATS: [(&str, &str, &str); 5] = [
    ("pending", "pending", "Open entries"),
    ("blocked", "blocked", "Entries that wait for an operator"),
    (
        "oldest_pending_age_seconds",
        "oldest_pending_age_seconds",
        "How long the oldest open entry has been due",
    ),
    (
        "expired",
        "expired",
        "Entries that have expired unsent so far, as the database counts them",
    ),
    ("paused", "paused", "1 while the destination is paused"),
];

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

pub struct Metrics {
    registry: Registry,
    pub dropped_log_lines: Counter,
    pub last_reload_successful: Gauge,
    from_stats: [Gauges; 5],
    latency: Family<Labels, Histogram, fn() -> Histogram>,
    attempts: Family<Labels, Counter>,
    blocks: Family<Labels, Counter>,
    outage: Family<Labels, Gauge>,
    database_up: Family<Labels, Gauge>,
    last_success: Family<Labels, Gauge>,
    housekept: Family<Labels, Counter>,
    last_housekeeping: Family<Labels, Gauge>,
}

/// The time series of one destination. They are looked up by label once, and not on every update.
pub struct DestinationMetrics {
    latency: Histogram,
    attempts: [Counter; OUTCOMES.len()],
    outage: Gauge,
    database_up: Gauge,
    last_success: Gauge,
}

/// The time series of one database. They have the label `database` only if the settings give the
/// database a name.
#[derive(Clone)]
pub struct DatabaseMetrics {
    all: Arc<Metrics>,
    labels: Labels,
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs() as i64)
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("outbox");
        let r = &mut registry;
        let latency =
            Family::new_with_constructor((|| Histogram::new(LATENCY_BUCKETS)) as fn() -> Histogram);
        r.register(
            "publish_latency_seconds",
            "From enqueue to the destination's confirmation",
            latency.clone(),
        );
        Metrics {
            from_stats: FROM_STATS.map(|(name, _, help)| add(r, name, help)),
            dropped_log_lines: add(
                r,
                "log_lines_dropped",
                "Lines that the log's reader did not take in time",
            ),
            last_reload_successful: add(
                r,
                "config_last_reload_successful",
                "0 while the relay runs on older settings than its file has",
            ),
            latency,
            attempts: add(r, "attempts", "Sends by this relay, by outcome"),
            blocks: add(r, "blocks", "Blocks that this relay logged, by cause"),
            outage: add(r, "outage", "1 while this relay finds the destination down"),
            database_up: add(r, "database_up", "1 while this relay reaches the database"),
            last_success: add(
                r,
                "last_success_timestamp_seconds",
                "When this relay last delivered an entry",
            ),
            housekept: add(
                r,
                "housekeeping_rows",
                "Rows that this relay's housekeeping removed",
            ),
            last_housekeeping: add(
                r,
                "housekeeping_last_success_timestamp_seconds",
                "When housekeeping last ran",
            ),
            registry,
        }
    }
}

impl Metrics {
    pub fn database(self: &Arc<Self>, name: Option<&str>) -> DatabaseMetrics {
        DatabaseMetrics {
            all: self.clone(),
            labels: name
                .map(|name| ("database", name.into()))
                .into_iter()
                .collect(),
        }
    }

    /// Renders all metrics as OpenMetrics text. `stats` has the rows of `outbox.stats` for each
    /// database, which replace the values of the `FROM_STATS` gauges.
    pub fn render(&self, stats: &[(&DatabaseMetrics, Vec<Value>)]) -> String {
        for (gauges, (_, column, _)) in self.from_stats.iter().zip(FROM_STATS) {
            gauges.clear();
            for (database, rows) in stats {
                for row in rows {
                    let value = row[column]
                        .as_f64()
                        .or(row[column].as_bool().map(f64::from))
                        .unwrap_or(0.0);
                    gauges
                        .get_or_create(
                            &database.labels(row["destination"].as_str().unwrap_or_default(), None),
                        )
                        .set(value);
                }
            }
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any text");
        // `prometheus_client` writes a series with an empty label set as `name{}`. Scripts that
        // parse the output may not expect the braces, so remove them.
        let without_braces = |line: &str| match line.split_once('{') {
            Some((name, rest)) if rest.starts_with('}') => format!("{name}{}\n", &rest[1..]),
            _ => format!("{line}\n"),
        };
        text.lines().map(without_braces).collect()
    }
}

impl DatabaseMetrics {
    fn labels(&self, destination: &str, more: Option<(&'static str, &str)>) -> Labels {
        // `prometheus_client` does not escape label values.
        let escaped = destination.replace('\\', r"\\").replace('"', "\\\"");
        let more = more.map(|(name, value)| (name, value.into()));
        self.labels
            .iter()
            .cloned()
            .chain([("destination", escaped)])
            .chain(more)
            .collect()
    }

    pub fn destination(&self, name: &str) -> DestinationMetrics {
        let (all, own) = (&self.all, self.labels(name, None));
        // Create the counters at zero. Prometheus's `increase()` would miss the first increment of
        // a series that first appears with the value 1.
        for cause in outbox_database::CAUSES {
            all.blocks
                .get_or_create_owned(&self.labels(name, Some(("cause", cause))));
        }
        all.housekept.get_or_create_owned(&self.labels);
        all.last_housekeeping.get_or_create_owned(&self.labels);
        DestinationMetrics {
            latency: all.latency.get_or_create_owned(&own),
            attempts: OUTCOMES.map(|outcome| {
                all.attempts
                    .get_or_create_owned(&self.labels(name, Some(("outcome", outcome))))
            }),
            outage: all.outage.get_or_create_owned(&own),
            database_up: all.database_up.get_or_create_owned(&own),
            last_success: all.last_success.get_or_create_owned(&own),
        }
    }

    /// Removes the gauges of a destination that is no longer served. They would otherwise stay at
    /// their last values, and could keep an alert firing.
    pub fn forget_destination(&self, name: &str) {
        for gauges in [
            &self.all.outage,
            &self.all.database_up,
            &self.all.last_success,
        ] {
            gauges.remove(&self.labels(name, None));
        }
    }

    pub fn forget(&self) {
        self.all.last_housekeeping.remove(&self.labels);
    }

    pub fn blocked(&self, destination: &str, cause: &str) {
        self.all
            .blocks
            .get_or_create(&self.labels(destination, Some(("cause", cause))))
            .inc();
    }

    pub fn housekept(&self, rows: i32) {
        self.all
            .housekept
            .get_or_create(&self.labels)
            .inc_by(rows as u64);
        self.all
            .last_housekeeping
            .get_or_create(&self.labels)
            .set(now());
    }
}

impl DestinationMetrics {
    pub fn delivered(&self, entries: &[Delivered]) {
        for entry in entries {
            self.latency.observe(entry.age.as_secs_f64());
        }
        self.attempts("done").inc_by(entries.len() as u64);
        self.last_success.set(now());
    }

    pub fn nack(&self, outcome: Outcome) {
        let label = match outcome {
            Outcome::Fail | Outcome::Conflict => "failed",
            Outcome::Postpone => "postponed",
            Outcome::Block => "blocked",
            Outcome::Defer => "outage",
            Outcome::Skip => return,
        };
        self.attempts(label).inc();
    }

    fn attempts(&self, outcome: &str) -> &Counter {
        &self.attempts[OUTCOMES
            .iter()
            .position(|known| *known == outcome)
            .expect("a known outcome")]
    }

    pub fn set_health(&self, database_up: bool, outage: bool) {
        self.database_up.set(database_up.into());
        self.outage.set(outage.into());
    }
}
