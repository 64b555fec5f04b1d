//! Handles librdkafka's callbacks, and turns its delivery reports into outcomes for the dispatcher.
//! The callbacks run on the producer's polling thread, not on the async runtime.

use std::error::Error;
use std::sync::Arc;

use outbox_delivery::{Failure, FailureKind, Reporter, Ticket};
use rdkafka::client::OAuthToken;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedHeaders, BorrowedMessage};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::cluster::Cluster;
use super::errors;
use super::partitioner::Chosen;
use super::producer::{Context, Rebuilding};
use super::record::Record;

/// The data that is attached to a record, and that librdkafka hands back with its delivery report.
#[derive(Clone)]
pub struct Sent {
    pub reporter: Reporter,
    pub ticket: Ticket,
    /// Kept for resending, because librdkafka does not return the timestamp of a failed record.
    pub timestamp: Option<i64>,
}

#[derive(Clone)]
pub struct Reports {
    pub cluster: Arc<Cluster>,
    /// A second producer, which sends each record in a batch of its own. When the broker refuses a
    /// batch, resending its records this way shows which one was at fault. This is `None` in the
    /// second producer's own context, where a refusal is final.
    pub alone: Option<Arc<Rebuilding<Reports>>>,
}

impl Reports {
    pub fn failure(&self, topic: &str, code: RDKafkaErrorCode) -> Failure {
        let code = errors::corrected(code, topic);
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

/// Accepts a successful delivery report only if it has an offset.
///
/// When a request succeeds, librdkafka infers that the partition has also stored the earlier
/// requests, and reports their records as delivered. That is wrong if the broker had no state for
/// the producer, since it then accepts any sequence number. An inferred report has no offset,
/// because an offset can only come from the broker.
fn report_success(record: &BorrowedMessage, sent: &Sent) {
    if record.offset() >= 0 {
        return sent
            .reporter
            .report_stored_in(sent.ticket, record.partition());
    }
    let reason = format!(
        "Kafka, topic {}: no broker has confirmed the record with an offset",
        record.topic()
    );
    sent.reporter
        .report(sent.ticket, Err(FailureKind::Stalled.because(reason)));
}

/// Resends a record of a refused batch on its own, to the partition that the main producer chose.
fn send_again(
    alone: &Rebuilding<Reports>,
    sent: &Sent,
    refused: &BorrowedMessage,
) -> Result<(), RDKafkaErrorCode> {
    let send = || {
        let mut record = Record::with_opaque_to(refused.topic(), Box::new(sent.clone()));
        record.timestamp = sent.timestamp;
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
        // The partition was added after this producer fetched its metadata. A new producer will
        // fetch the metadata again.
        alone.retire();
        send()
    })
}

impl Context for Reports {}

impl ClientContext for Reports {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, hint: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        super::iam::renew(hint)
    }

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

impl ProducerContext<Chosen> for Reports {
    type DeliveryOpaque = Box<Sent>;

    fn delivery(&self, result: &DeliveryResult, sent: Box<Sent>) {
        let (error, refused) = match result {
            Ok(record) => return report_success(record, &sent),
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
