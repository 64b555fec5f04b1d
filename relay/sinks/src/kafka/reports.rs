//! What librdkafka says, on its own thread, turned into reports.

use std::sync::Arc;

use outbox_delivery::{Failure, FailureKind};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedHeaders, BorrowedMessage};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::cluster::Cluster;
use super::errors;
use super::producer::{Context, Rebuilding};
use super::record::{self, Sent};

#[derive(Clone)]
pub struct Reports {
    pub cluster: Arc<Cluster>,
    /// Sends each record in a batch of its own, to find which of a refused batch is at fault.
    pub alone: Option<Arc<Rebuilding<Reports>>>,
}

impl Reports {
    pub fn failure(&self, topic: &str, code: RDKafkaErrorCode) -> Failure {
        let kind = match errors::sort(code) {
            FailureKind::Stalled if self.cluster.unreachable().is_some() => FailureKind::Outage,
            kind => kind,
        };
        let reason = match (kind, &*self.cluster.last_error.lock().unwrap()) {
            (FailureKind::Outage, Some(cause)) => format!("Kafka: {code}; last seen: {cause}"),
            (FailureKind::Outage, None) => format!("Kafka: {code}"),
            _ => format!("Kafka, topic {topic}: {code}"),
        };
        kind.because(reason)
    }
}

/// librdkafka takes a request's success as proof that the partition has stored the earlier requests.
/// That is wrong where the broker did not know the producer yet, since it then accepts any sequence
/// number. Only an offset comes from the broker itself, and a report that was inferred has none.
fn require_offset(record: &BorrowedMessage) -> Result<(), Failure> {
    if record.offset() >= 0 {
        return Ok(());
    }
    Err(FailureKind::Stalled.because(format!(
        "Kafka, topic {}: no broker has confirmed the record with an offset",
        record.topic()
    )))
}

/// To the partition that was chosen for it the first time.
fn send_again(
    alone: &Rebuilding<Reports>,
    sent: &Sent,
    refused: &BorrowedMessage,
) -> Result<(), RDKafkaErrorCode> {
    let send = || {
        let mut record = record::empty(refused.topic(), sent.clone());
        record.key = refused.key();
        record.payload = refused.payload();
        record.headers = refused.headers().map(BorrowedHeaders::detach);
        record.partition = Some(refused.partition()).filter(|partition| *partition >= 0);
        alone
            .get()
            .map_err(|_| RDKafkaErrorCode::Fatal)?
            .send(record)
    };
    send().or_else(|code| {
        if code != RDKafkaErrorCode::UnknownPartition {
            return Err(code);
        }
        // The partition is newer than this producer's metadata.
        alone.retire();
        send()
    })
}

impl Context for Reports {}

impl ClientContext for Reports {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message, "librdkafka");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match errors::code(&error) {
            RDKafkaErrorCode::AllBrokersDown => self.cluster.all_brokers_down.notify_one(),
            _ => *self.cluster.last_error.lock().unwrap() = Some(reason.into()),
        }
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<Sent>;

    fn delivery(&self, result: &DeliveryResult, sent: Box<Sent>) {
        let (error, refused) = match result {
            Ok(record) => return sent.reporter.report(sent.ticket, require_offset(record)),
            Err(refusal) => refusal,
        };
        let code = errors::code(error);
        let outcome = match &self.alone {
            Some(alone) if errors::sort(code) == FailureKind::Block => {
                send_again(alone, &sent, refused)
            }
            _ => Err(code),
        };
        if let Err(code) = outcome {
            sent.reporter
                .report(sent.ticket, Err(self.failure(refused.topic(), code)));
        }
    }
}
