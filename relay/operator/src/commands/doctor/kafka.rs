//! The checks on a Kafka cluster.

use std::time::Duration;

use anyhow::Result;
use rdkafka::admin::{AdminOptions, ResourceSpecifier};

use super::Report;
use super::postgres::Known;
use outbox_config::Kafka;
use outbox_sinks::kafka::settings;

const TIMEOUT: Duration = Duration::from_secs(5);

pub async fn examine(
    report: &mut Report,
    name: &str,
    kafka: &Kafka,
    known: Option<&Known>,
) -> Result<()> {
    let admin = settings::admin(kafka)?;
    // Fetch the metadata of all topics, because asking for a topic by name could create it.
    let metadata = match admin.inner().fetch_metadata(None, TIMEOUT) {
        Ok(metadata) => metadata,
        Err(error) => {
            let advice = "Check brokers, the network, and the TLS and SASL properties.";
            report.problem(
                "brokers",
                format!("{name}: no answer from {}: {error}", kafka.brokers),
                advice,
            );
            return Ok(());
        }
    };
    report.ok(
        "brokers",
        format!(
            "{name}: the cluster answers, with {} broker(s)",
            metadata.brokers().len()
        ),
    );

    let Some(known) = known else { return Ok(()) };
    for topic in &known.topics {
        if !metadata
            .topics()
            .iter()
            .any(|listed| listed.name() == topic)
        {
            report.problem(
                "topics",
                format!("{name}: topic {topic} is missing or hidden from us"),
                "Create it, or allow the relay to write it.",
            );
            continue;
        }
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let described = admin
            .describe_configs(&[ResourceSpecifier::Topic(topic)], &options)
            .await
            .unwrap_or_default();
        let limit = described.iter().flatten().find_map(|config| {
            config
                .get("max.message.bytes")?
                .value
                .as_ref()?
                .parse::<i64>()
                .ok()
        });
        match limit {
            Some(limit) if limit < known.max_payload_bytes => report.warning(
                "size limits",
                format!("{name}: topic {topic} takes {limit} bytes, but enqueue accepts {}", known.max_payload_bytes),
                "Lower max_payload_bytes with outbox.configure, so that a large entry is refused at once and not blocked later.",
            ),
            Some(_) => report.ok("topics", format!("{name}: topic {topic} exists and takes what enqueue accepts")),
            None => report.ok("topics", format!("{name}: topic {topic} exists; we may not read its size limit")),
        }
    }
    Ok(())
}
