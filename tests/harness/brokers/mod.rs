//! A real server for each sink, behind one interface. None accepts a message over 1 MiB.

mod elasticmq;
mod http;
mod kafka;
mod nats;
mod rabbitmq;

pub use elasticmq::ElasticMq;
pub use http::Receiver;
pub use nats::{Current, FalseDuplicates, Nats, NatsSetup, Single};
pub use rabbitmq::RabbitMq;

use super::Record;

#[allow(async_fn_in_trait, reason = "no test needs these futures to be Send")]
pub trait Broker {
    const NAME: &str;
    const TAKES_ANY_BYTES: bool = true;

    async fn start() -> Self;
    /// The relay's TOML section for the destination `default`. A test may append more keys.
    fn settings(&self) -> String;
    /// Creates the topic, stream or queue. Until then, the broker stores no message of this topic.
    async fn open(&mut self, topic: &str);
    /// Every message that has arrived since the start, in order within each key. The message id is
    /// in the header `id`.
    async fn arrivals(&mut self, topic: &str) -> Vec<Record>;
    /// Makes the broker stop answering without closing its connections.
    fn freeze(&self);
    /// Kills the broker, as a crash would, and starts it again.
    async fn restart(&mut self);
}

/// A broker that has its own fault run, and for which the benchmark compares the relay with the
/// broker's plain client.
#[allow(async_fn_in_trait, reason = "as above")]
pub trait Measured: Broker {
    const KEEPS_MESSAGES_IN_A_CRASH: bool = true;

    const HAS_A_LIMIT: bool = false;

    fn port(&self) -> u16;
    /// Makes the topic refuse new messages once it has this many. `None` removes the limit.
    async fn limit(&self, _topic: &str, _most_messages: Option<usize>) {
        panic!("{} has no limit to set", Self::NAME)
    }
    /// Publishes with the plain client and no outbox, as fast as it can, and waits for every
    /// confirmation.
    async fn publish_alone(&self, topic: &str, payload: &str, count: usize);
    async fn count(&self, topic: &str) -> usize;
}

fn record(value: &[u8], headers: impl Iterator<Item = (String, String)>) -> Record {
    let headers: std::collections::BTreeMap<_, _> = headers.collect();
    Record {
        partition: 0,
        key: headers.get("outbox-key").cloned(),
        value: Some(value.into()),
        headers,
    }
}
