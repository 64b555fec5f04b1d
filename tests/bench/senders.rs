//! The ways to get messages into Kafka.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;
use outbox_tests::harness::{
    Collector, Connect, Db, Kafka, KafkaFaults, KafkaOptions, KafkaProxy, Postgres, Relay, pause,
    unique,
};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::producer::Producer;
use crate::stores::{FIRST, Store, drop_database};

/// How long the poller sleeps when it finds nothing, and Debezium's `poll.interval.ms`.
const POLL_MILLIS: u64 = 10;

pub struct Stage {
    pub postgres: Postgres,
    pub kafka: Kafka,
    connect: Option<Connect>,
    pub collector: LazyLock<Collector>,
    backlogs: RefCell<Vec<Written>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Backlog {
    pub count: usize,
    /// An expression of the entry's number `n`.
    pub key: &'static str,
    /// How often a worker has claimed each entry and let the lease expire.
    pub expiries: usize,
    /// Each entry has a `traceparent`, and one in a hundred is sampled.
    pub is_traced: bool,
}

/// A database with a backlog, kept to be copied.
#[derive(Clone)]
struct Written {
    store: Store,
    backlog: Backlog,
    database: String,
    topic: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Relays {
        count: usize,
        batch: Option<usize>,
    },
    /// Relays on the SQL engine.
    SqlEngine {
        count: usize,
    },
    /// One relay, whose requests to Kafka take [`ROUND_TRIP_MILLIS`].
    FarRelay,
    /// One relay that exports spans.
    TracingRelay,
    Poller,
    Debezium,
    /// No database: the limit.
    Producer,
}

pub const RELAY: Sender = Sender::Relays {
    count: 1,
    batch: None,
};

pub const SQL_RELAY: Sender = Sender::SqlEngine { count: 1 };
pub const ROUND_TRIP_MILLIS: u64 = 5;

impl Sender {
    pub fn name(self) -> &'static str {
        match self {
            Sender::Producer => "producer alone",
            _ => self.store().name(),
        }
    }

    pub fn store(self) -> Store {
        match self {
            Sender::Relays { .. } | Sender::FarRelay | Sender::TracingRelay | Sender::Producer => {
                Store::Outbox
            }
            Sender::SqlEngine { .. } => Store::OutboxSql,
            Sender::Poller => Store::HandWritten,
            Sender::Debezium => Store::Debezium,
        }
    }
}

/// One contender's turn: its database and its topic.
pub struct Turn<'s> {
    stage: &'s Stage,
    pub sender: Sender,
    pub db: Db,
    pub topic: String,
    pub relays: Vec<Relay>,
    poller: Option<AbortOnDropHandle<()>>,
    proxies: Vec<KafkaProxy>,
}

impl Stage {
    pub fn start() -> Self {
        let postgres = crate::server(
            "wal_level = logical\nshared_preload_libraries = pg_stat_statements\npg_stat_statements.track = none",
        );
        let stage = Self::without_debezium(postgres);
        Stage {
            connect: Some(Connect::start(&stage.kafka, true)),
            ..stage
        }
    }

    pub fn without_debezium(postgres: Postgres) -> Self {
        let settings = "log.segment.delete.delay.ms=0".into();
        let kafka = Kafka::start(KafkaOptions {
            for_speed: true,
            proxied: true,
            settings,
            ..Default::default()
        });
        Stage {
            connect: None,
            collector: LazyLock::new(|| Collector::start("normal")),
            backlogs: RefCell::default(),
            postgres,
            kafka,
        }
    }

    pub fn has_debezium(&self) -> bool {
        self.connect.is_some()
    }

    pub async fn turn(&self, sender: Sender) -> Turn<'_> {
        let db = sender.store().create(&self.postgres).await;
        self.turn_on(sender, db, unique("outbox.event.orders"))
            .await
    }

    /// Writing a backlog takes longer than draining it, so each is written once and then copied.
    /// Debezium's is not: it must be in the log.
    pub async fn turn_with(&self, sender: Sender, backlog: Backlog) -> Turn<'_> {
        if sender == Sender::Debezium {
            let turn = self.turn(sender).await;
            backlog.write(Store::Debezium, &turn.db, &turn.topic).await;
            return turn;
        }
        let written = self.written(sender.store(), backlog).await;
        let template = format!("TEMPLATE {}", written.database);
        let db = Db::created(&self.postgres, &template).await;
        self.turn_on(sender, db, written.topic).await
    }

    async fn written(&self, store: Store, backlog: Backlog) -> Written {
        let is_wanted = |written: &&Written| (written.store, written.backlog) == (store, backlog);
        if let Some(written) = self.backlogs.borrow().iter().find(is_wanted) {
            return written.clone();
        }
        let db = store.create(&self.postgres).await;
        let topic = unique("outbox.event.orders");
        backlog.write(store, &db, &topic).await;
        let written = Written {
            store,
            backlog,
            database: db.name,
            topic,
        };
        self.backlogs.borrow_mut().push(written.clone());
        written
    }

    async fn turn_on(&self, sender: Sender, db: Db, topic: String) -> Turn<'_> {
        self.kafka
            .create_topic(&topic, 4, &[("message.timestamp.type", "LogAppendTime")])
            .await;
        Turn {
            stage: self,
            sender,
            db,
            topic,
            relays: Vec::new(),
            poller: None,
            proxies: Vec::new(),
        }
    }
}

impl Backlog {
    pub fn of(count: usize, key: &'static str) -> Self {
        Backlog {
            count,
            key,
            expiries: 0,
            is_traced: false,
        }
    }

    pub fn numbers(self) -> Range<usize> {
        FIRST..FIRST + self.count
    }

    async fn write(self, store: Store, db: &Db, topic: &str) {
        store.fill(db, topic, self.key, self.numbers()).await;
        if self.is_traced {
            db.sql(
                "UPDATE outbox._message SET headers = jsonb_build_object('traceparent',
                     format('00-%s-00f067aa0ba902b7-0%s', md5(id::text), (id % 100 = 0)::int))",
            )
            .await;
        }
        for _ in 0..self.expiries {
            expire_all(db, self.count).await;
        }
        db.sql("VACUUM ANALYZE").await;
    }
}

/// Lets a lease of every entry expire, and has a claim take it over.
async fn expire_all(db: &Db, count: usize) {
    let claim = format!(
        "SELECT count(*) FROM outbox.claim(max_entries => {count}, lease => '1 us', max_bytes => 1 << 30)"
    );
    // A claim of the SQL engine that is this large leaves out a few entries.
    assert!(db.number(&claim).await as usize >= count / 1000 * 999);
    while db.number("SELECT count(*) FROM outbox._lease").await > 0 {
        db.sql("SELECT outbox._expire(lease_id) FROM outbox._lease")
            .await;
    }
}

impl Turn<'_> {
    /// Debezium is tuned for the row at hand; the others run as they always do.
    pub async fn start_sending(&mut self, for_latency: bool) {
        let Stage {
            postgres,
            kafka,
            connect,
            ..
        } = self.stage;
        match self.sender {
            Sender::Relays { count, batch } => {
                self.start_relays(count, batch, &kafka.brokers).await
            }
            Sender::SqlEngine { count } => self.start_relays(count, None, &kafka.brokers).await,
            Sender::TracingRelay => {
                let settings = format!("destinations.default.kafka.brokers = '{}'", kafka.brokers);
                let variables = [(
                    "OTEL_EXPORTER_OTLP_ENDPOINT",
                    &*self.stage.collector.http_url,
                )];
                self.relays
                    .push(Relay::spawn(&self.db.url, &settings, &variables));
            }
            Sender::FarRelay => {
                let faults = Arc::<KafkaFaults>::default();
                faults.round_trip_millis.store(ROUND_TRIP_MILLIS, SeqCst);
                let brokers;
                (brokers, self.proxies) = kafka.start_proxies(&faults).await;
                self.start_relays(1, None, &brokers).await
            }
            Sender::Poller => {
                let (session, producer) = (
                    self.db.session().await,
                    Producer::new(kafka, &self.topic, for_latency),
                );
                self.poller = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                    let worker = Store::HandWritten.worker(&session, 1000);
                    loop {
                        let rows = worker.claim().await;
                        if rows.is_empty() {
                            pause(POLL_MILLIS).await;
                            continue;
                        }
                        rows.iter()
                            .for_each(|row| producer.send(row.get(0), row.get(1), row.get(2)));
                        producer.confirmed(0).await;
                        worker.settle(&rows).await;
                    }
                })));
            }
            Sender::Debezium => {
                let tuning = json!({
                    "poll.interval.ms": POLL_MILLIS, "max.batch.size": 8192, "max.queue.size": 32768,
                    "producer.override.linger.ms": if for_latency { 0 } else { 20 },
                    "producer.override.batch.size": if for_latency { 16_384 } else { 500_000 },
                });
                connect
                    .as_ref()
                    .unwrap()
                    .route(postgres, &self.db, tuning)
                    .await;
            }
            Sender::Producer => {}
        }
    }

    async fn start_relays(&mut self, count: usize, batch: Option<usize>, brokers: &str) {
        let batch = batch
            .map(|size| format!("batch_size = {size}"))
            .unwrap_or_default();
        let settings = format!("[destinations.default]\nkafka.brokers = '{brokers}'\n{batch}");
        self.relays = join_all((0..count).map(|_| Relay::start(&self.db.url, &settings))).await;
    }

    /// The nanoseconds of CPU that the server's processes for this database have had: the one of
    /// [`Turn::db`], and all others together.
    pub async fn server_cpu(&self) -> [u64; 2] {
        let of = |process: &str| {
            let times =
                std::fs::read_to_string(format!("/proc/{process}/schedstat")).unwrap_or_default();
            times
                .split(' ')
                .next()
                .and_then(|nanos| nanos.parse::<u64>().ok())
                .unwrap_or(0)
        };
        let others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
                      AND backend_type IN ('client backend', 'walsender')";
        let others = self.db.sql(others).await;
        [
            of(&self.db.sql("SELECT pg_backend_pid()").await),
            others.split(' ').map(of).sum(),
        ]
    }

    pub async fn end(mut self) {
        if self.sender == Sender::Debezium {
            self.stage.connect.as_ref().unwrap().remove(&self.db).await;
        }
        self.relays.clear();
        self.poller.take();
        drop_database(&self.stage.postgres, self.db).await;
        self.stage.kafka.delete_topic(&self.topic).await;
    }
}
