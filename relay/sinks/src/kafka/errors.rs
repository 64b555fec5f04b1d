//! The one place that sorts Kafka's errors into outage, retry and block.

use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{self, *};

use outbox_delivery::FailureKind;

pub fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(Unknown)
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
