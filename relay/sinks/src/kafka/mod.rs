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
#[cfg_attr(not(feature = "schema-registry"), path = "schemas/not_built.rs")]
mod schemas;
pub mod settings;
mod timestamp;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use outbox_config::Kafka;
use outbox_delivery::{Entry, Failure, Reporter, Run, Sink, Ticket};

use client::Client;
use producer::Producer;
use record::{Encoded, Format};
use reports::{Reports, Sent};
use schemas::Schemas;

#[derive(Clone)]
pub struct KafkaSink {
    client: Arc<Client>,
    format: Arc<Format>,
}

fn schemas(kafka: &Kafka) -> Result<Option<Schemas>> {
    let open = |registry| Schemas::new(registry, kafka.timeout / 2);
    kafka
        .schema_registry
        .as_ref()
        .map(open)
        .transpose()
        .context("schema_registry")
}

pub fn check(kafka: &Kafka) -> Result<()> {
    let mut plain = kafka.clone();
    if let Some(registry) = &mut plain.schema_registry {
        registry.url = registry.url.or_stand_in("http://stand-in");
        (registry.username, registry.password, registry.ca_file) = (None, None, None);
    }
    schemas(&plain)?;
    settings::check(kafka)
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, cloudevents_source: Option<String>) -> Result<Self> {
        Ok(KafkaSink {
            client: Client::shared(kafka)?,
            format: Arc::new(Format {
                cloudevents_source,
                timestamp: kafka.timestamp.clone(),
                schemas: schemas(kafka)?,
            }),
        })
    }

    fn queue(
        &self,
        producer: &Producer<Reports>,
        ticket: Ticket,
        entry: &Entry,
        encoded: &Encoded,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let sent = Sent {
            reporter: reporter.clone(),
            ticket,
            timestamp: self.format.timestamp(entry)?,
        };
        let mut record = self
            .format
            .record(entry, encoded, sent.timestamp, Box::new(sent));
        record.partition = encoded.key.as_ref().map(|(_, partition)| *partition);
        producer
            .send(record)
            .map_err(|code| self.client.reports.failure(&entry.topic, code))
    }

    /// Sends an entry that has to wait for the registry. No other entry of its key is in flight, so
    /// the wait cannot change their order.
    async fn send_later(self, ticket: Ticket, entry: Entry, since: Instant, reporter: Reporter) {
        let sending = async {
            let schemas = self
                .format
                .schemas
                .as_ref()
                .expect("nothing else makes an entry wait");
            let encoded = schemas.encode(&entry, since, &self.client).await?;
            self.queue(
                &*self.client.get_producer()?,
                ticket,
                &entry,
                &encoded,
                &reporter,
            )
        };
        match sending.await {
            Ok(()) => self.client.hurried.notify_one(),
            failure => reporter.report(ticket, failure),
        }
    }
}

impl Sink for KafkaSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let (producer, now) = (self.client.get_producer(), Instant::now());
        for (ticket, entry) in batch {
            let queued = match (&producer, self.format.try_encode(entry)) {
                (Err(failure), _) => Err(failure.clone()),
                (Ok(producer), Some(encoded)) => {
                    self.queue(producer, *ticket, entry, &encoded, reporter)
                }
                (Ok(_), None) => {
                    tokio::spawn(self.clone().send_later(
                        *ticket,
                        entry.detached(),
                        now,
                        reporter.clone(),
                    ));
                    Ok(())
                }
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
