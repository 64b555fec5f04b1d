//! Publishing to Kafka.
//!
//! A key has one unconfirmed record at a time, or one unconfirmed batch of them. No producer setting
//! prevents a later request from being written after an earlier one was refused; see [`runs`].

mod client;
mod cluster;
mod errors;
mod iam;
mod partitioner;
mod producer;
mod record;
mod reports;
mod runs;
pub mod settings;
mod timestamp;

use std::sync::Arc;

use anyhow::Result;
use outbox_config::Kafka;
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Run, Sink, Ticket};

use client::Client;
use producer::Producer;
use record::Format;
use reports::{Reports, Sent};

pub struct KafkaSink {
    client: Arc<Client>,
    format: Format,
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, cloudevents_source: Option<String>) -> Result<Self> {
        Ok(KafkaSink {
            client: Client::shared(kafka)?,
            format: Format {
                cloudevents_source,
                timestamp: kafka.timestamp.clone(),
            },
        })
    }

    fn queue(
        &self,
        producer: &Producer<Reports>,
        ticket: Ticket,
        entry: &Entry,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let sent = Sent {
            reporter: reporter.clone(),
            ticket,
            timestamp: self.format.timestamp(entry)?,
        };
        let record = self.format.record(entry, sent.timestamp, Box::new(sent));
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

    fn send_runs(&self, runs: &[Run], reporter: &Reporter) -> Vec<usize> {
        self.client.runs.send(runs, &self.format, reporter)
    }

    fn unreachable(&self) -> Option<String> {
        self.client.reports.cluster.unreachable()
    }
}
