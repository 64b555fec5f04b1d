//! Publishing to Kafka.
//!
//! A key has one unconfirmed record at a time. No setting of the producer keeps a later record from
//! being written after an earlier one was refused; `docs/design.md` says why.

mod errors;
mod producer;
pub mod settings;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::{Entry, Failure, FailureKind};
use crate::config::Kafka;
use producer::{Delivery, Producer, Rebuilding, Record, Signals};

/// With more sends under way, a request for every few records would cost more than it saves.
const MOST_HURRIED: usize = 16;
const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub struct KafkaSink {
    /// The only producer that chooses partitions, so a key never goes back to one that it has left.
    main: Arc<Rebuilding>,
    /// Sends each record in a batch of its own, to find which of a refused batch is at fault.
    single: Rebuilding,
    /// Told of each send. Its reference count is the number of sends under way, plus two.
    sending: Arc<Notify>,
    signals: Arc<Signals>,
    unreachable: Arc<Mutex<Option<String>>>,
    cloudevents_source: Option<String>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, cloudevents_source: Option<String>) -> Result<Self> {
        let signals = Arc::<Signals>::default();
        let mut config = settings::client(kafka)?;
        config.set("message.timeout.ms", kafka.timeout.as_millis().to_string());
        let main = Arc::new(Rebuilding::new(config.clone(), &signals));
        main.get()?;
        config.set("batch.num.messages", "1");
        let single = Rebuilding::new(config, &signals);

        let (unreachable, sending) = (Arc::default(), Arc::default());
        let patience = kafka.timeout.min(LONGEST_PROBE);
        let tasks = [
            tokio::spawn(watch(main.clone(), signals.clone(), Arc::clone(&unreachable), patience)),
            tokio::spawn(hurry(main.clone(), Arc::clone(&sending))),
        ];
        let _tasks = tasks.map(AbortOnDropHandle::new);
        Ok(KafkaSink { main, single, sending, signals, unreachable, cloudevents_source, _tasks })
    }

    pub fn unreachable(&self) -> Option<String> {
        self.unreachable.lock().unwrap().clone()
    }

    pub async fn send(&self, entry: &Entry) -> Result<(), Failure> {
        let under_way = self.sending.clone();
        under_way.notify_one();
        let main = running(&self.main)?;
        let Err(refusal) = self.queue(&main, entry, None).await else { return Ok(()) };
        if errors::sort(refusal.code) != FailureKind::Block {
            return Err(self.explain(refusal.code, entry));
        }
        let single = running(&self.single)?;
        let Err(refusal) = self.queue(&single, entry, refusal.partition).await else { return Ok(()) };
        if refusal.code == RDKafkaErrorCode::UnknownPartition {
            // The partition is newer than this producer's metadata.
            self.single.retire(&single);
        }
        Err(self.explain(refusal.code, entry))
    }

    fn explain(&self, code: RDKafkaErrorCode, entry: &Entry) -> Failure {
        let kind = match errors::sort(code) {
            FailureKind::Stalled if self.unreachable().is_some() => FailureKind::Outage,
            kind => kind,
        };
        kind.because(match (kind, &*self.signals.last_error.lock().unwrap()) {
            (FailureKind::Outage, Some(cause)) => format!("Kafka: {code}; last seen: {cause}"),
            (FailureKind::Outage, None) => format!("Kafka: {code}"),
            _ => format!("Kafka, topic {}: {code}", entry.topic),
        })
    }

    async fn queue(&self, producer: &Producer, entry: &Entry, partition: Option<i32>) -> Delivery {
        let (waiting, report) = oneshot::channel();
        let mut record = Record::with_opaque_to(&entry.topic, Box::new(waiting)).headers(self.headers(entry));
        record.key = entry.key.as_deref();
        record.payload = entry.payload.as_deref();
        record.partition = partition;
        producer.send(record)?;
        report.await.unwrap_or(Err(RDKafkaErrorCode::BrokerDestroy.into()))
    }

    fn headers(&self, entry: &Entry) -> OwnedHeaders {
        let mut id = [0; uuid::fmt::Hyphenated::LENGTH];
        let sequence_no = entry.sequence_no.map(|number| number.to_string());
        let event = self.cloudevents_source.iter().flat_map(|source| entry.cloud_event(source));
        let event: Vec<_> = event.map(|(name, value)| (format!("ce_{name}"), value)).collect();
        let reserved = [
            ("id", Some(&*entry.message_id.hyphenated().encode_lower(&mut id))),
            ("type", entry.kind.as_deref()),
            ("sequence_no", sequence_no.as_deref()),
            ("content-type", entry.content_type.as_deref()),
        ];
        // An entry's own ce_ headers win, so an application can set any attribute.
        let event =
            event.iter().filter(|(name, _)| !entry.headers.contains_key(name)).map(|(name, value)| (name, value));
        let others = event.chain(&entry.headers).map(|(name, value)| (name.as_str(), Some(value.as_str())));
        let present = reserved.into_iter().filter(|(_, value)| value.is_some()).chain(others);
        present.fold(OwnedHeaders::new_with_capacity(4), |headers, (key, value)| headers.insert(Header { key, value }))
    }
}

fn running(producer: &Rebuilding) -> Result<Arc<Producer>, Failure> {
    producer.get().map_err(|error| FailureKind::Outage.because(format!("Kafka: {error:#}")))
}

/// Cuts `linger.ms` short while few records are under way, for the lowest latency.
async fn hurry(producer: Arc<Rebuilding>, sending: Arc<Notify>) {
    loop {
        sending.notified().await;
        let under_way = Arc::strong_count(&sending).saturating_sub(2);
        if (1..=MOST_HURRIED).contains(&under_way)
            && let Ok(producer) = producer.get()
        {
            _ = tokio::task::spawn_blocking(move || producer.flush()).await;
        }
    }
}

/// Keeps `unreachable` true to the facts while nothing is being sent.
async fn watch(
    producer: Arc<Rebuilding>,
    signals: Arc<Signals>,
    unreachable: Arc<Mutex<Option<String>>>,
    patience: Duration,
) {
    loop {
        let producer = producer.clone();
        let probe = tokio::task::spawn_blocking(move || {
            producer.get().is_ok_and(|producer| producer.reaches_cluster(patience))
        });
        let failure = (!probe.await.unwrap_or(false))
            .then(|| signals.last_error.lock().unwrap().clone().unwrap_or_else(|| "no broker answers".into()));
        let was = std::mem::replace(&mut *unreachable.lock().unwrap(), failure.clone());
        match failure {
            Some(reason) => {
                if was.is_none() {
                    tracing::warn!(reason, "Kafka is out of reach");
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            None => {
                signals.last_error.lock().unwrap().take();
                signals.all_brokers_down.notified().await;
            }
        }
    }
}
