//! Builds librdkafka's configuration from the relay's defaults and the user's properties. The user
//! cannot override the properties that the delivery guarantees depend on.

use anyhow::{Context, Result, anyhow, bail};
use rdkafka::ClientConfig;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use outbox_config::{Kafka, Secret};

const DEFAULTS: [(&str, &str); 9] = [
    ("client.id", "outbox-relay"),
    // Long enough to queue a whole batch, which is then flushed.
    ("linger.ms", "5"),
    // Set high, so that the topic's own size limit decides. It cannot be much higher, because a
    // broker by default closes the connection on a request over 100 MiB.
    ("message.max.bytes", "100000000"),
    // The relay's `max_in_flight_bytes` already bounds the queue, so lift librdkafka's limits.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
    // Report a missing topic well before the timeout, and notice soon when it is created.
    ("topic.metadata.propagation.max.ms", "1000"),
    ("topic.metadata.refresh.interval.ms", "10000"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

/// The properties that the user may not set freely. Each row has a property's names, its allowed
/// values (none if it cannot be set at all), and the reason to give in the error.
const GUARDED: [(&[&str], &[&str], &str); 7] = [
    (
        &["acks", "request.required.acks"],
        &["all", "-1"],
        "an entry is done only when every in-sync replica has it",
    ),
    (
        &["enable.idempotence"],
        &["true"],
        "without it, a retry can reorder a key's records",
    ),
    (
        &["partitioner"],
        &["murmur2_random", "murmur2"],
        "a key must land where the Java client would put it",
    ),
    (
        &["delivery.report.only.error"],
        &["false"],
        "an entry is done only when its delivery is reported",
    ),
    (
        &["transactional.id", "enable.gapless.guarantee"],
        &[],
        "the relay manages its producers itself",
    ),
    (
        &["message.timeout.ms", "delivery.timeout.ms"],
        &[],
        "set timeout beside brokers",
    ),
    (
        &["bootstrap.servers", "metadata.broker.list"],
        &[],
        "set brokers",
    ),
];

/// The admin client of `doctor`.
pub fn admin(kafka: &Kafka) -> Result<AdminClient<DefaultClientContext>> {
    let config = client(kafka)?;
    let admin: AdminClient<_> = config.create().map_err(explain)?;
    if kafka.aws_iam {
        super::iam::sign_in_once(admin.inner(), &config)?;
    }
    Ok(admin)
}

/// The configuration that all clients share.
pub fn client(kafka: &Kafka) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    config.extend(DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    config.set("bootstrap.servers", &kafka.brokers);
    config
        .set("acks", "all")
        .set("enable.idempotence", "true")
        .set("partitioner", "murmur2_random");
    if kafka.aws_iam {
        super::iam::configure(&mut config, &kafka.brokers)?;
    }
    for (name, value) in &kafka.properties.0 {
        let value = value.reveal().with_context(|| format!("property {name}"))?;
        // librdkafka also takes a topic's properties with this prefix.
        let bare = name.strip_prefix("topic.").unwrap_or(name);
        match GUARDED.iter().find(|(names, ..)| names.contains(&bare)) {
            Some((_, [], why)) => bail!("property {name} cannot be set: {why}"),
            Some((_, allowed, why)) if !allowed.contains(&value.to_lowercase().as_str()) => {
                bail!("property {name} must be {}: {why}", allowed.join(" or "))
            }
            _ => {}
        }
        // librdkafka has two names for these properties. If both were set, they would be applied in
        // no fixed order, so map the alias to the main name.
        let name = match name.as_str() {
            "queue.buffering.max.ms" => "linger.ms",
            "sasl.mechanism" => "sasl.mechanisms",
            "max.in.flight" => "max.in.flight.requests.per.connection",
            name => name,
        };
        config.set(name, value);
    }
    Ok(config)
}

/// Converts an rdkafka error. Its own message for a bad property quotes the value, which may be a
/// password, so that message is rebuilt without the value.
pub fn explain(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, description, name, _) => {
            anyhow!("property {name}: {description}")
        }
        other => anyhow!("{other}"),
    }
}

/// Checks the properties without connecting. If a value comes from a file or an environment
/// variable, it is not read, and only the property's name is checked.
pub fn check(kafka: &Kafka) -> Result<()> {
    let mut plain = kafka.clone();
    let secrets = plain
        .properties
        .0
        .extract_if(.., |_, value| !matches!(value, Secret::Plain(_)));
    for (name, _) in secrets {
        let error = ClientConfig::new()
            .set(name, "stand-in")
            .create_native_config()
            .err();
        if let Some(error @ KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) =
            error
        {
            return Err(explain(error));
        }
    }
    client(&plain)?
        .create_native_config()
        .map(drop)
        .map_err(explain)
}
