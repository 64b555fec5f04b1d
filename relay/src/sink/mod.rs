//! Where entries go. A sink sends and says what happened; it knows nothing of PostgreSQL.

mod http;
pub mod kafka;

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use bytes::Bytes;
use tokio::sync::SemaphorePermit;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::config::{Destination, Target};

pub struct Entry {
    pub id: i64,
    pub message_id: Uuid,
    pub topic: String,
    pub key: Option<String>,
    pub kind: Option<String>,
    pub sequence_no: Option<i64>,
    pub headers: BTreeMap<String, String>,
    /// None for a tombstone.
    pub payload: Option<Bytes>,
    pub content_type: Option<String>,
    pub attempt: i32,
    pub created_at: SystemTime,
    /// By the database's clock, which may differ from ours.
    pub age_when_claimed: Duration,
    pub claimed: Instant,
}

impl Entry {
    pub fn age(&self) -> Duration {
        self.age_when_claimed + self.claimed.elapsed()
    }

    /// Roughly the memory it takes.
    pub fn size(&self) -> usize {
        let headers: usize = self.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        size_of::<Self>()
            + headers
            + self.key.as_ref().map_or(0, String::len)
            + self.payload.as_ref().map_or(0, Bytes::len)
    }

    /// The attributes of a CloudEvent, which binary mode sends as headers.
    fn cloud_event(&self, source: &str) -> Vec<(&'static str, String)> {
        let mut attributes = vec![
            ("specversion", "1.0".into()),
            ("id", self.message_id.to_string()),
            ("source", source.into()),
            ("type", self.kind.clone().filter(|kind| !kind.is_empty()).unwrap_or_else(|| self.topic.clone())),
            ("time", humantime::format_rfc3339_micros(self.created_at).to_string()),
        ];
        attributes.extend(self.key.clone().filter(|key| !key.is_empty()).map(|key| ("subject", key)));
        attributes
    }
}

/// Why an entry was not delivered.
pub struct Failure {
    pub kind: FailureKind,
    pub reason: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum FailureKind {
    /// The destination is out of reach. No fault of the entry.
    Outage,
    /// The part of the destination that this key goes to is out of reach. No fault of the entry.
    Stalled,
    /// An outage, unless other keys are getting through.
    Doubtful,
    NotYet,
    Retry,
    /// Repeating cannot help.
    Block,
}

impl FailureKind {
    fn because(self, reason: impl Into<String>) -> Failure {
        Failure { kind: self, reason: reason.into(), retry_after: None }
    }
}

pub enum Sink {
    Kafka(kafka::KafkaSink),
    Http(http::HttpSink),
}

impl Sink {
    pub fn new(name: &str, config: &Destination) -> Result<Self> {
        let source = config.cloudevents_source.clone();
        match config.target()? {
            Target::Kafka(kafka) => {
                kafka::KafkaSink::new(kafka, source).map(Sink::Kafka).context(format!("destinations.{name}.kafka"))
            }
            Target::Http(http) => {
                http::HttpSink::new(http, source).map(Sink::Http).context(format!("destinations.{name}.http"))
            }
        }
    }

    /// Waits until the sink may send, or the relay stops. Keep the result while sending.
    pub async fn turn(&self, stopping: &CancellationToken) -> Option<SemaphorePermit<'_>> {
        match self {
            Sink::Kafka(_) => None,
            Sink::Http(sink) => Box::pin(stopping.run_until_cancelled(sink.turn())).await.flatten(),
        }
    }

    /// Returns once the destination has confirmed the entry, or has not.
    pub async fn send(&self, entry: &Entry) -> Result<(), Failure> {
        match self {
            Sink::Kafka(sink) => sink.send(entry).await,
            // Boxed because it is large, and a claim makes a future for each of its keys.
            Sink::Http(sink) => Box::pin(sink.send(entry)).await,
        }
    }

    /// Why the destination is out of reach, where the sink knows that without sending.
    pub fn unreachable(&self) -> Option<String> {
        match self {
            Sink::Kafka(sink) => sink.unreachable(),
            Sink::Http(_) => None,
        }
    }
}
