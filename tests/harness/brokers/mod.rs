//! A real server for each sink, behind one interface. None takes a message over 1 MiB.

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
    /// The section of the destination `default`. More of its keys may follow.
    fn settings(&self) -> String;
    /// Until then, nothing stores a message of this topic.
    async fn open(&mut self, topic: &str);
    /// What has arrived since the start, each key in its order. The message id is in the header `id`.
    async fn arrivals(&mut self, topic: &str) -> Vec<Record>;
    /// It keeps its connections, and answers nothing more.
    fn freeze(&self);
    /// As after a crash.
    async fn restart(&mut self);
}

/// A broker that the benchmark compares with its own client, and that has a fault run of its own.
#[allow(async_fn_in_trait, reason = "as above")]
pub trait Measured: Broker {
    const KEEPS_MESSAGES_IN_A_CRASH: bool = true;

    const HAS_A_LIMIT: bool = false;

    fn port(&self) -> u16;
    /// Makes the topic refuse messages once it holds so many, or lifts that limit.
    async fn limit(&self, _topic: &str, _most_messages: Option<usize>) {
        panic!("{} has no limit to set", Self::NAME)
    }
    /// Sends as fast as the client can, and waits for every confirmation.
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
