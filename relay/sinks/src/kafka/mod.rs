//! Publishing to Kafka.
//!
//! A key has one unconfirmed record at a time. No setting of the producer keeps a later record from
//! being written after an earlier one was refused; `docs/design.md` says why.

mod cluster;
mod errors;
mod producer;
mod record;
mod reports;
pub mod settings;
mod timestamp;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use outbox_config::{Kafka, Timestamp};
use outbox_delivery::{Entry, FailureKind, Reporter, Sink, Ticket};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use cluster::Cluster;
use producer::Rebuilding;
use reports::Reports;

const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub struct KafkaSink {
    /// The only producer that chooses partitions, so a key never goes back to one that it has left.
    producer: Arc<Rebuilding>,
    reports: Reports,
    cloudevents_source: Option<String>,
    timestamp: Timestamp,
    hurried: Arc<Notify>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl KafkaSink {
    pub fn new(
        kafka: &Kafka,
        cloudevents_source: Option<String>,
        reporter: Reporter,
    ) -> Result<Self> {
        let mut config = settings::client(kafka)?;
        config.set("message.timeout.ms", kafka.timeout.as_millis().to_string());
        let mut alone = config.clone();
        alone.set("batch.num.messages", "1");
        let last_word = Reports {
            reporter,
            cluster: Arc::<Cluster>::default(),
            alone: None,
        };
        let reports = Reports {
            alone: Some(Arc::new(Rebuilding::new(alone, last_word.clone()))),
            ..last_word
        };
        let producer = Arc::new(Rebuilding::new(config, reports.clone()));
        producer.get()?;

        let hurried = Arc::<Notify>::default();
        let tasks = [
            tokio::spawn(
                reports
                    .cluster
                    .clone()
                    .watch(producer.clone(), kafka.timeout.min(LONGEST_PROBE)),
            ),
            tokio::spawn(hurry(producer.clone(), hurried.clone())),
        ];
        Ok(KafkaSink {
            producer,
            reports,
            cloudevents_source,
            timestamp: kafka.timestamp.clone(),
            hurried,
            _tasks: tasks.map(AbortOnDropHandle::new),
        })
    }
}

impl Sink for KafkaSink {
    fn send(&self, batch: &[(Ticket, Entry)]) {
        let producer = match self.producer.get() {
            Ok(producer) => producer,
            Err(error) => {
                let failure = || Err(FailureKind::Outage.because(format!("Kafka: {error:#}")));
                return batch
                    .iter()
                    .for_each(|(ticket, _)| self.reports.reporter.report(*ticket, failure()));
            }
        };
        for (ticket, entry) in batch {
            let sent = match timestamp::of(entry, &self.timestamp) {
                Ok(timestamp) => record::Sent {
                    ticket: *ticket,
                    timestamp,
                },
                Err(failure) => {
                    self.reports.reporter.report(*ticket, Err(failure));
                    continue;
                }
            };
            let record = record::of(sent, entry, self.cloudevents_source.as_deref());
            if let Err(code) = producer.send(record) {
                self.reports.failed(*ticket, &entry.topic, code);
            }
        }
        self.hurried.notify_one();
    }

    fn unreachable(&self) -> Option<String> {
        self.reports.cluster.unreachable()
    }
}

/// Cuts `linger.ms` short once a batch is queued whole.
async fn hurry(producer: Arc<Rebuilding>, hurried: Arc<Notify>) {
    loop {
        hurried.notified().await;
        if let Ok(producer) = producer.get() {
            _ = tokio::task::spawn_blocking(move || producer.flush()).await;
        }
    }
}
