//! The settings under `[destinations.NAME]`.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;

use super::{Amqp, Http, Kafka, Nats, Sqs, check_duration};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Destination {
    pub(crate) batch_size: Option<usize>,
    pub max_in_flight_bytes: ByteSize,
    pub cloudevents_source: Option<String>,
    pub(crate) kafka: Option<Kafka>,
    pub(crate) http: Option<Http>,
    pub(crate) nats: Option<Nats>,
    pub(crate) amqp: Option<Amqp>,
    pub(crate) sqs: Option<Sqs>,
    /// Only the flag `--stdout` sets this.
    #[serde(skip)]
    pub(crate) stdout: bool,
}

impl Default for Destination {
    fn default() -> Self {
        Destination {
            batch_size: None,
            max_in_flight_bytes: ByteSize::mib(16),
            cloudevents_source: None,
            kafka: None,
            http: None,
            nats: None,
            amqp: None,
            sqs: None,
            stdout: false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Kafka(&'a Kafka),
    Http(&'a Http),
    Nats(&'a Nats),
    Amqp(&'a Amqp),
    Sqs(&'a Sqs),
    Stdout,
}

impl Destination {
    pub fn target(&self) -> Result<Target<'_>> {
        let sections = [
            self.kafka.as_ref().map(Target::Kafka),
            self.http.as_ref().map(Target::Http),
            self.nats.as_ref().map(Target::Nats),
            self.amqp.as_ref().map(Target::Amqp),
            self.sqs.as_ref().map(Target::Sqs),
            self.stdout.then_some(Target::Stdout),
        ];
        match sections.into_iter().flatten().collect::<Vec<_>>()[..] {
            [target] => Ok(target),
            _ => bail!("needs a kafka, http, nats, amqp or sqs section, and only one of them"),
        }
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size
            .unwrap_or(if self.http.is_some() || self.sqs.is_some() {
                100
            } else {
                1000
            })
    }

    /// The paths of the secret and certificate files that this destination's sink reads.
    pub fn files(&self) -> Vec<&Path> {
        match self.target() {
            Ok(Target::Kafka(kafka)) => kafka.files(),
            Ok(Target::Http(http)) => http.files(),
            Ok(Target::Nats(nats)) => nats.files(),
            Ok(Target::Amqp(amqp)) => amqp.files(),
            Ok(Target::Sqs(sqs)) => sqs.files(),
            Ok(Target::Stdout) | Err(_) => Vec::new(),
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=100_000).contains(&self.batch_size()),
            "batch_size must be between 1 and 100000"
        );
        let range = ByteSize::kib(64)..=ByteSize::gib(4);
        ensure!(
            range.contains(&self.max_in_flight_bytes),
            "max_in_flight_bytes must be between 64 KiB and 4 GiB"
        );
        ensure!(
            self.cloudevents_source.as_deref() != Some(""),
            "cloudevents_source must not be empty"
        );
        match self.target()? {
            Target::Kafka(kafka) => {
                ensure!(!kafka.brokers.trim().is_empty(), "kafka.brokers is missing");
                check_duration("kafka.timeout", kafka.timeout)
            }
            Target::Nats(nats) => nats.check(),
            Target::Amqp(amqp) => amqp.check(),
            Target::Sqs(sqs) => sqs.check(),
            Target::Stdout => Ok(()),
            Target::Http(http) => {
                ensure!(
                    (1..=10_000).contains(&http.concurrency),
                    "http.concurrency must be between 1 and 10000"
                );
                ensure!(
                    http.rate_limit.is_none_or(|rate| rate >= 0.001),
                    "http.rate_limit must be at least 0.001 a second"
                );
                check_duration("http.timeout", http.timeout)
            }
        }
    }
}
