//! The headers of a message for NATS, RabbitMQ or SQS: Kafka's, and the key, for which these have no place.

use outbox_delivery::Entry;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const IN_KEY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// `prefix` is what the system's binding puts before a CloudEvent's attributes.
pub fn of(entry: &Entry, cloudevents_source: Option<&str>, prefix: &str) -> Vec<(String, String)> {
    let ours = [
        ("id", Some(entry.message_id.to_string())),
        ("type", entry.kind.as_deref().map(String::from)),
        (
            "sequence_no",
            entry.sequence_no.map(|number| number.to_string()),
        ),
        (
            "content-type",
            entry.content_type.as_deref().map(String::from),
        ),
        (
            "outbox-key",
            entry
                .key
                .as_ref()
                .map(|key| utf8_percent_encode(key, IN_KEY).to_string()),
        ),
        (
            "outbox-tombstone",
            entry.payload.is_none().then(|| "true".into()),
        ),
    ];
    let ours = ours
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)));
    let attributes = cloudevents_source
        .into_iter()
        .flat_map(|source| crate::cloud_event::attributes(entry, source))
        .map(|(name, value)| (format!("{prefix}{name}"), value))
        .filter(|(name, _)| !entry.headers.iter().any(|(own, _)| own == name));
    // As over HTTP, a consumer can take these to be ours.
    let own = entry
        .headers
        .iter()
        .filter(|(name, _)| !name.to_ascii_lowercase().starts_with("outbox-"));
    ours.chain(attributes).chain(own.cloned()).collect()
}

/// For a broker's deduplication. The message id alone would swallow a replay.
#[cfg(any(feature = "nats", feature = "sqs"))]
pub fn deduplication_id(entry: &Entry) -> String {
    format!("{}.{}", entry.message_id, entry.id)
}
