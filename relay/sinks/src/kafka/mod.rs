//! Publishing to Kafka.
//!
//! Each key has at most one unconfirmed record at a time, because no producer setting prevents a
//! later record from being written after an earlier one was refused. `docs/design.md` explains why.

mod client;
mod cluster;
mod errors;
mod producer;
mod record;
mod reports;
pub mod settings;
mod timestamp;

use std::sync::Arc;

use anyhow::Result;
use outbox_config::{Kafka, Timestamp};
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Sink, Ticket};

use client::Client;
use producer::Producer;
use reports::Reports;

pub struct KafkaSink {
    client: Arc<Client>,
    cloudevents_source: Option<String>,
    timestamp: Timestamp,
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, cloudevents_source: Option<String>) -> Result<Self> {
        Ok(KafkaSink {
            client: Client::shared(kafka)?,
            cloudevents_source,
            timestamp: kafka.timestamp.clone(),
        })
    }

    fn queue(
        &self,
        producer: &Producer<Reports>,
        ticket: Ticket,
        entry: &Entry,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let sent = record::Sent {
            reporter: reporter.clone(),
            ticket,
            timestamp: timestamp::of(entry, &self.timestamp)?,
        };
        let record = record::of(sent, entry, self.cloudevents_source.as_deref());
        producer
            .send(record)
            .map_err(|code| self.client.reports.failure(&entry.topic, code))
    }
}

impl Sink for KafkaSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let producer = self.client.producer.get();
        for (ticket, entry) in batch {
            let queued = match &producer {
                Ok(producer) => self.queue(producer, *ticket, entry, reporter),
                Err(error) => Err(FailureKind::Outage.because(format!("Kafka: {error:#}"))),
            };
            if queued.is_err() {
                reporter.report(*ticket, queued);
            }
        }
        self.client.hurried.notify_one();
    }

    fn unreachable(&self) -> Option<String> {
        self.client.reports.cluster.unreachable()
    }
}
