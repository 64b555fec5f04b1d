//! Publishing to Kafka.
//!
//! The idempotent producer keeps order but may leave a gap: if record 2 fails, record 3 is still
//! written. So a key has one unconfirmed record at a time, except on the `gapless` producer.

mod errors;
mod producer;
pub mod settings;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::{Entry, Failure, FailureKind};
use crate::config::Kafka;
use producer::{Delivery, Producer, Rebuilding, Record, Signals};

/// A shorter run is cheaper to send one by one, in the batches of the other keys.
const SHORTEST_RUN: usize = 8;
const MOST_EAGER: usize = 16;
const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub struct KafkaSink {
    /// Sends at once, for the lowest latency.
    eager: Arc<Rebuilding>,
    /// Takes over under load, when a request for every few records would cost more than it saves.
    lingering: Rebuilding,
    /// Its reference count is the number of sends under way.
    under_way: Arc<()>,
    /// Sends each record in a batch of its own, to find which of a refused batch is at fault.
    single: Rebuilding,
    /// Has one request in flight, lets no record time out, and stops for good at its first error.
    /// So what it writes of a run is always a prefix.
    gapless: Rebuilding,
    signals: Arc<Signals>,
    unreachable: Arc<Mutex<Option<String>>>,
    timeout: Duration,
    cloudevents_source: Option<String>,
    _watch: AbortOnDropHandle<()>,
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, cloudevents_source: Option<String>) -> Result<Self> {
        let (base, signals) = (settings::client(kafka)?, Arc::<Signals>::default());
        let variant = |properties: &[(&str, &str)]| {
            let mut config = base.clone();
            for (name, value) in properties {
                config.set(*name, *value);
            }
            Rebuilding::new(config, &signals)
        };
        let timeout = ("message.timeout.ms", &*kafka.timeout.as_millis().to_string());
        let eager = Arc::new(variant(&[timeout, ("linger.ms", "0")]));
        eager.get()?;
        let unreachable = Arc::default();
        Ok(KafkaSink {
            lingering: variant(&[timeout]),
            under_way: Arc::default(),
            single: variant(&[timeout, ("batch.num.messages", "1")]),
            gapless: variant(&[
                ("enable.gapless.guarantee", "true"),
                ("max.in.flight.requests.per.connection", "1"),
                ("message.timeout.ms", "0"),
            ]),
            _watch: AbortOnDropHandle::new(tokio::spawn(watch(
                eager.clone(),
                signals.clone(),
                Arc::clone(&unreachable),
                kafka.timeout.min(LONGEST_PROBE),
            ))),
            eager,
            signals,
            unreachable,
            timeout: kafka.timeout,
            cloudevents_source,
        })
    }

    pub fn unreachable(&self) -> Option<String> {
        self.unreachable.lock().unwrap().clone()
    }

    pub async fn send(&self, entry: &Entry) -> Result<(), Failure> {
        let under_way = self.under_way.clone();
        let producer = if Arc::strong_count(&under_way) > MOST_EAGER { &self.lingering } else { &self.eager };
        match self.send_with(producer, entry).await {
            Err(failure) if failure.kind == FailureKind::Block => self.send_with(&self.single, entry).await,
            result => result,
        }
    }

    async fn send_with(&self, producer: &Rebuilding, entry: &Entry) -> Result<(), Failure> {
        let producer = producer.get().map_err(|error| FailureKind::Outage.because(format!("Kafka: {error:#}")))?;
        let result = match self.queue(&producer, entry) {
            Ok(report) => report.await.unwrap_or(Err(RDKafkaErrorCode::BrokerDestroy)),
            Err(code) => Err(code),
        };
        result.map_err(|code| self.explain(code, entry))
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

    pub async fn send_run(&self, entries: &[Entry]) -> (usize, usize) {
        // One key and one topic make one partition, and only there are records written in order.
        let run = entries.chunk_by(|a, b| a.topic == b.topic).next().filter(|run| run.len() >= SHORTEST_RUN);
        let Some((run, Ok(producer))) = run.map(|run| (run, self.gapless.get())) else { return (0, 0) };
        let reports: Vec<_> = run.iter().map_while(|entry| self.queue(&producer, entry).ok()).collect();
        let mut confirmed = 0;
        _ = tokio::time::timeout(self.timeout, async {
            for report in reports {
                let Ok(Ok(())) = report.await else { break };
                confirmed += 1;
            }
        })
        .await;
        if confirmed < run.len() {
            self.gapless.retire(&producer);
        }
        (run.len(), confirmed)
    }

    fn queue(&self, producer: &Producer, entry: &Entry) -> Result<oneshot::Receiver<Delivery>, RDKafkaErrorCode> {
        let (waiting, report) = oneshot::channel();
        let mut record = Record::with_opaque_to(&entry.topic, Box::new(waiting)).headers(self.headers(entry));
        (record.key, record.payload) = (entry.key.as_deref(), entry.payload.as_deref());
        producer.send(record).map(|()| report)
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
