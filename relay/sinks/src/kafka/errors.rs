//! The one place that sorts Kafka's errors into outage, retry and block.

use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{self, *};

use outbox_delivery::FailureKind;

pub fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(Unknown)
}

pub fn sort(code: RDKafkaErrorCode) -> FailureKind {
    match code {
        // The record itself is unacceptable. The broker says so of a whole batch.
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

        // Above all a topic that is missing or forbidden, which somebody can mend.
        _ => FailureKind::Retry,
    }
}
