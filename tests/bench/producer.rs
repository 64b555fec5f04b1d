//! A Kafka producer with no relay around it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use outbox_tests::harness::Kafka;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use tokio::sync::Notify;

use crate::stores::payload;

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
