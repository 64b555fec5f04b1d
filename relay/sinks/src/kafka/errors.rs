//! The one place that sorts Kafka's errors into outage, retry and block.

use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{self, *};

use outbox_delivery::FailureKind;

pub fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(Unknown)
}

/// Corrects an error about a topic whose name Kafka does not allow.
///
/// librdkafka passes the broker's `InvalidTopic` on only for the records that are queued when it
/// arrives. From then on it reports the topic as unknown, like one that may yet be created.
pub fn corrected(code: RDKafkaErrorCode, topic: &str) -> RDKafkaErrorCode {
    match code {
        UnknownTopic if !is_legal_name(topic) => InvalidTopic,
        code => code,
    }
}

fn is_legal_name(topic: &str) -> bool {
    let is_legal = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    topic.len() <= 249 && !matches!(topic, "." | "..") && topic.chars().all(is_legal)
}

pub fn sort(code: RDKafkaErrorCode) -> FailureKind {
    match code {
        // A record is unacceptable. The broker gives this error to every record of the batch, so
        // `Reports` resends each one alone before its entry is blocked.
        MessageSizeTooLarge
        | MessageBatchTooLarge
        | InvalidRecord
        | InvalidDifferentRecord
        | InvalidTopic
        | InvalidTimestamp => FailureKind::Block,

        // Perhaps only this partition is in trouble.
        MessageTimedOut
        | OperationTimedOut
        | TimedOutQueue
        | RequestTimedOut
        | BrokerTransportFailure
        | NetworkException
        | BrokerNotAvailable
        | LeaderNotAvailable
        | NotLeaderForPartition
        | NotEnoughReplicas
        | NotEnoughReplicasAfterAppend
        | KafkaStorageError => FailureKind::Stalled,

        // The cluster, our connection to it or our producer is in trouble.
        AllBrokersDown
        | Resolve
        | ThrottlingQuotaExceeded
        | Authentication
        | SSL
        | SaslAuthenticationFailed
        | ClusterAuthorizationFailed
        | Fatal
        | OutOfOrderSequenceNumber
        | UnknownProducerId
        | InvalidProducerEpoch
        | Inconsistent
        | QueueFull
        | PurgeQueue
        | PurgeInflight
        | BrokerDestroy
        | State => FailureKind::Outage,

        // Mostly a missing topic or a missing permission on it, which an operator can fix.
        _ => FailureKind::Retry,
    }
}
