//! The servers of the fault run.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use nix::sys::signal::Signal;
use tokio::sync::watch;
use tokio::task::block_in_place;

use super::accounts::{self, LARGEST_COPY};
use super::arrivals::Receiver;
use crate::harness::{
    Build, Collector, Db, Kafka, KafkaFaults, KafkaOptions, KafkaProxy, Link, Postgres, Proxy,
    Registry, Relay, assert_has, cli, scratch, unique,
};

/// The two values of `max.message.bytes` that the topics swing between.
pub const LOW_LIMIT: usize = 500_000;
pub const HIGH_LIMIT: usize = 700_000;

/// The registry is reached through a proxy, which shares the faults of the HTTP receiver's.
struct Platform {
    registry: Registry,
    to_registry: Proxy,
    collector: Collector,
}

pub struct World {
    pub url: String,
    /// Every topic created so far. The writers enqueue to the last one.
    pub topics: watch::Sender<Vec<String>>,
    limit: usize,
    partitions: usize,
    pub relays: Vec<(Relay, Proxy)>,
    settings: String,
    pub receiver: Receiver,
    /// Gets what the operator backfills.
    pub archive: Receiver,
    /// Subscribes during the run, with history.
    pub late: Receiver,
    to_endpoint: Proxy,
    platform: Option<Platform>,
    pub kafka_faults: Arc<KafkaFaults>,
    _to_kafka: Vec<KafkaProxy>,
    pub kafka: Kafka,
    pub postgres: Postgres,
}

impl World {
    pub async fn start(is_plain: bool) -> Self {
        let mut platform = None;
        if !is_plain {
            let registry = block_in_place(Registry::start);
            platform = Some(Platform {
                to_registry: Proxy::to(registry.port).await,
                registry,
                collector: Collector::start("normal"),
            });
        }
        let (postgres, kafka) = block_in_place(|| {
            (
                // The run crashes only PostgreSQL's processes, so turning fsync off loses nothing.
                // A silenced connection that has not yet authenticated would delay a crash for a
                // minute, hence the short `authentication_timeout`.
                Postgres::start("fsync = off\nauthentication_timeout = 3s"),
                Kafka::start(KafkaOptions {
                    brokers: 3,
                    proxied: true,
                    ..Default::default()
                }),
            )
        });
        let (db, receiver) = (
            Db::on(&postgres).await,
            Receiver::start(Arc::default()).await,
        );
        let to_endpoint = Proxy::to(receiver.endpoint.port).await;
        let kafka_faults = Arc::default();
        let (brokers, to_kafka) = kafka.start_proxies(&kafka_faults).await;
        db.sql("CREATE TABLE business (first bigint PRIMARY KEY)")
            .await;
        db.sql(accounts::TABLES).await;
        if postgres.installation.has_extension("pg_repack") {
            db.sql("CREATE EXTENSION pg_repack").await;
        }
        let mut settings = String::from("database_timeout = '2s'\n");
        if Build::under_test() == Build::Current {
            settings += "endpoints = { allowed_networks = ['127.0.0.1/32'], timeout = '2s' }\n";
        }
        let archive = Receiver::start(receiver.mended.clone()).await;
        let late = Receiver::start(receiver.mended.clone()).await;
        let http = |port| format!("http = {{ url = 'http://127.0.0.1:{port}', timeout = '2s' }}");
        let to_brokers = format!("kafka = {{ brokers = '{brokers}', timeout = '2s' }}");
        let with_schemas = platform.as_ref().map_or(to_brokers.clone(), |platform| {
            let url = platform.to_registry.reroute(&platform.registry.url);
            to_brokers.replace(
                " }",
                &format!(", schema_registry = {{ url = '{url}', format = 'json' }} }}"),
            )
        });
        for (name, policy, sink) in [
            ("kafka_pass", "pass", &to_brokers),
            ("kafka_hold", "hold", &with_schemas),
            ("http_pass", "pass", &http(to_endpoint.port)),
            ("http_hold", "hold", &http(to_endpoint.port)),
            ("accounts", "hold", &to_brokers),
            ("copies", "hold", &http(to_endpoint.port)),
            ("archive", "hold", &http(archive.endpoint.port)),
            ("late", "hold", &http(late.endpoint.port)),
        ] {
            settings += &format!("destinations.{name}.{sink}\n");
            // Few attempts are allowed, so an outage that wrongly cost attempts would block an
            // entry.
            db.sql(&format!(
                "SELECT outbox.create_destination('{name}');
                 SELECT outbox.configure('{name}', on_blocked => '{policy}', lease => '2 s',
                     block_after_attempts => 5, retry_delay => '100 ms', retention => '20 s')"
            ))
            .await;
        }
        db.sql(&format!(
            "SELECT outbox.subscribe('copies', source => 'accounts');
             SELECT outbox.configure('copies', max_payload_bytes => {LARGEST_COPY})"
        ))
        .await;
        let mut world = World {
            url: db.url.clone(),
            topics: watch::Sender::default(),
            limit: LOW_LIMIT,
            partitions: 0,
            relays: Vec::new(),
            settings,
            receiver,
            archive,
            late,
            to_endpoint,
            platform,
            kafka_faults,
            _to_kafka: to_kafka,
            kafka,
            postgres,
        };
        world.add_topic().await;
        for _ in 0..3 {
            let proxy = Proxy::to(world.postgres.port).await;
            world.relays.push((world.relay(&proxy), proxy));
        }
        world
    }

    fn relay(&self, proxy: &Proxy) -> Relay {
        let traces = self
            .platform
            .as_ref()
            .map(|platform| ("OTEL_EXPORTER_OTLP_ENDPOINT", &*platform.collector.http_url));
        Relay::spawn(&proxy.reroute(&self.url), &self.settings, traces.as_slice())
    }

    /// Sets the links to the HTTP receiver and to the registry.
    pub fn set_http_links(&self, link: Link) {
        self.to_endpoint.set(link);
        if let Some(platform) = &self.platform {
            platform.to_registry.set(link);
        }
    }

    /// Checks that the settings can be exported and applied, and that spans have arrived.
    pub async fn check_platform(&self) -> String {
        let file = scratch("export").join("outbox.toml");
        cli(&self.url, &format!("export > {file:?}")).await.exits(0);
        let applied = cli(&self.url, &format!("apply {file:?} --prune")).await;
        assert_has(&applied.exits(0).out, "nothing to change");
        let Some(platform) = &self.platform else {
            return "without a schema registry or traces".into();
        };
        let spans = platform
            .collector
            .printed()
            .matches("messaging.system")
            .count();
        assert!(spans > 0);
        format!("with a schema registry; {spans} spans arrived")
    }

    pub fn replace_relay(&mut self, n: usize) {
        assert!(
            self.relays[n].0.status().is_none(),
            "a relay ended by itself"
        );
        self.relays[n].0 = self.relay(&self.relays[n].1);
    }

    /// Switches the writers to a new topic, on which the brokers have no state for any producer.
    pub async fn add_topic(&mut self) {
        let (name, limit) = (unique("topic"), self.limit.to_string());
        self.partitions = 3;
        self.kafka
            .create_topic(&name, self.partitions as i32, &topic_settings(&limit))
            .await;
        if let Some(Platform { registry, .. }) = &self.platform {
            let schema = serde_json::json!({
                "$schema": "http://json-schema.org/draft-07/schema#",
                "type": "integer",
            });
            registry
                .register(&format!("{name}-value"), "JSON", &schema)
                .await;
        }
        self.topics.send_modify(|topics| topics.push(name));
    }

    pub async fn add_partition(&mut self) {
        self.partitions += 1;
        let topic = self.topics.borrow().last().unwrap().clone();
        self.kafka.add_partitions(&topic, self.partitions).await;
    }

    pub async fn change_limit(&mut self) {
        self.limit = if self.limit == LOW_LIMIT {
            HIGH_LIMIT
        } else {
            LOW_LIMIT
        };
        let topics = self.topics.borrow().clone();
        for topic in topics {
            self.kafka
                .configure_topic(&topic, &topic_settings(&self.limit.to_string()))
                .await;
        }
    }

    pub fn mend(&mut self) {
        self.set_http_links(Link::Up);
        self.kafka_faults
            .refuses_first_requests
            .store(false, SeqCst);
        self.kafka_faults.loses_answers.store(false, SeqCst);
        for (relay, proxy) in &mut self.relays {
            assert!(relay.status().is_none(), "a relay ended by itself");
            relay.signal(Signal::SIGCONT);
            proxy.set(Link::Up);
        }
        block_in_place(|| self.kafka.revive());
    }
}

fn topic_settings(limit: &str) -> [(&str, &str); 2] {
    [
        ("max.message.bytes", limit),
        ("message.timestamp.type", "LogAppendTime"),
    ]
}
