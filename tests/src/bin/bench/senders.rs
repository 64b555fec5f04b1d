//! The ways to get messages into Kafka.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use outbox_tests::harness::{Connect, Db, Kafka, KafkaOptions, Postgres, Relay, pause, unique};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::stores::{Store, drop_database, payload};

/// How long the poller sleeps when it finds nothing, and Debezium's `poll.interval.ms`.
const POLL_MILLIS: u64 = 10;

pub struct Stage {
    pub postgres: Postgres,
    pub kafka: Kafka,
    connect: Option<Connect>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Relays {
        count: usize,
        batch: Option<usize>,
    },
    /// One relay, on the SQL engine.
    SqlEngine,
    Poller,
    Debezium,
    /// No database: the limit.
    Producer,
}

pub const RELAY: Sender = Sender::Relays {
    count: 1,
    batch: None,
};

impl Sender {
    pub fn name(self) -> &'static str {
        match self {
            Sender::Producer => "producer alone",
            _ => self.store().name(),
        }
    }

    pub fn store(self) -> Store {
        match self {
            Sender::Relays { .. } | Sender::Producer => Store::Outbox,
            Sender::SqlEngine => Store::OutboxSql,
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
            settings,
            ..Default::default()
        });
        Stage {
            connect: None,
            postgres,
            kafka,
        }
    }

    pub async fn turn(&self, sender: Sender) -> Turn<'_> {
        let topic = unique("outbox.event.orders");
        self.kafka
            .create_topic(&topic, 4, &[("message.timestamp.type", "LogAppendTime")])
            .await;
        Turn {
            stage: self,
            sender,
            db: sender.store().create(&self.postgres).await,
            topic,
            relays: Vec::new(),
            poller: None,
        }
    }
}

impl Turn<'_> {
    /// Debezium is tuned for the row at hand; the others run as they always do.
    pub async fn start_sending(&mut self, for_latency: bool) {
        let Stage {
            postgres,
            kafka,
            connect,
        } = self.stage;
        match self.sender {
            Sender::Relays { count, batch } => self.start_relays(count, batch).await,
            Sender::SqlEngine => self.start_relays(1, None).await,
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

    async fn start_relays(&mut self, count: usize, batch: Option<usize>) {
        let batch = batch
            .map(|size| format!("batch_size = {size}"))
            .unwrap_or_default();
        let settings = format!(
            "[destinations.default]\nkafka.brokers = '{}'\n{batch}",
            self.stage.kafka.brokers
        );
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

#[derive(Default)]
pub struct Unconfirmed {
    count: AtomicUsize,
    wake_at: AtomicUsize,
    fell: Notify,
}

pub struct Context(Arc<Unconfirmed>);

impl rdkafka::ClientContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    /// A failed record shows as a loss when the topic is checked.
    fn delivery(&self, _: &DeliveryResult, (): ()) {
        if self.0.count.fetch_sub(1, SeqCst) - 1 <= self.0.wake_at.load(SeqCst) {
            self.0.fell.notify_one();
        }
    }
}

/// The relay's Kafka client, settings and record shape.
pub struct Producer {
    inner: ThreadedProducer<Context>,
    unconfirmed: Arc<Unconfirmed>,
    topic: String,
}

impl Producer {
    /// Like the relay, it lingers only under load.
    pub fn new(kafka: &Kafka, topic: &str, for_latency: bool) -> Self {
        let (mut config, unconfirmed) = (kafka.config(), Arc::<Unconfirmed>::default());
        config
            .set("enable.idempotence", "true")
            .set("acks", "all")
            .set("partitioner", "murmur2_random")
            .set("linger.ms", if for_latency { "0" } else { "5" });
        let inner: ThreadedProducer<_> = config
            .create_with_context(Context(unconfirmed.clone()))
            .unwrap();
        rdkafka::producer::Producer::client(&inner)
            .fetch_metadata(Some(topic), Duration::from_secs(10))
            .unwrap();
        Producer {
            inner,
            unconfirmed,
            topic: topic.into(),
        }
    }

    pub fn send(&self, id: uuid::Uuid, key: &str, payload: &[u8]) {
        let headers = [
            ("id", &*id.to_string()),
            ("type", "order.created.v1"),
            ("content-type", "application/json"),
        ]
        .into_iter()
        .fold(OwnedHeaders::new(), |headers, (key, value)| {
            headers.insert(Header {
                key,
                value: Some(value),
            })
        });
        self.unconfirmed.count.fetch_add(1, SeqCst);
        assert!(
            self.inner
                .send(
                    BaseRecord::to(&self.topic)
                        .key(key)
                        .payload(payload)
                        .headers(headers)
                )
                .is_ok()
        );
    }

    /// Waits until at most that many records are unconfirmed.
    pub async fn confirmed(&self, but: usize) {
        self.unconfirmed.wake_at.store(but, SeqCst);
        while self.unconfirmed.count.load(SeqCst) > but {
            self.unconfirmed.fell.notified().await;
        }
    }

    pub async fn send_all(&self, numbers: Range<usize>) {
        for number in numbers {
            self.send(
                uuid::Uuid::from_u128(number as u128),
                &format!("order-{}", number % 10_000),
                payload(number).as_bytes(),
            );
            if number % 10_000 == 0 {
                self.confirmed(50_000).await;
            }
        }
        self.confirmed(0).await;
    }
}
