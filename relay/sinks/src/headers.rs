//! The headers of an entry's message.

use outbox_delivery::Entry;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// For a header that may hold only visible ASCII.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A receiver takes these to be the relay's, so an entry cannot set them.
pub fn is_relays(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("outbox-")
}

/// Adds what every broker gets: the reserved headers, a CloudEvent's attributes, and the entry's own.
///
/// `prefix` is what the broker's binding puts before an attribute.
pub fn add_common<Headers>(
    mut headers: Headers,
    entry: &Entry,
    cloudevents_source: Option<&str>,
    prefix: &str,
    add: impl Fn(Headers, &str, &str) -> Headers,
) -> Headers {
    let mut buffer = uuid::Uuid::encode_buffer();
    let id = &*entry.message_id.hyphenated().encode_lower(&mut buffer);
    let sequence_no = entry.sequence_no.map(|number| number.to_string());
    let reserved = [
        ("id", Some(id)),
        ("type", entry.kind.as_deref()),
        ("sequence_no", sequence_no.as_deref()),
        ("content-type", entry.content_type.as_deref()),
    ];
    for (name, value) in reserved {
        if let Some(value) = value {
            headers = add(headers, name, value);
        }
    }
    let attributes = cloudevents_source
        .into_iter()
        .flat_map(|source| crate::cloud_event::attributes(entry, source));
    for (name, value) in attributes {
        let name = format!("{prefix}{name}");
        // The entry's own header wins, so an application can set any attribute.
        if !entry.headers.iter().any(|(own, _)| *own == name) {
            headers = add(headers, &name, &value);
        }
    }
    for (name, value) in &entry.headers {
        headers = add(headers, name, value);
    }
    headers
}

/// For NATS, RabbitMQ and SQS, which have no other place for a key or a tombstone.
#[cfg(any(feature = "amqp", feature = "nats", feature = "sqs"))]
pub fn with_key(
    entry: &Entry,
    cloudevents_source: Option<&str>,
    prefix: &str,
) -> Vec<(String, String)> {
    let add = |mut headers: Vec<(String, String)>, name: &str, value: &str| {
        if !is_relays(name) {
            headers.push((name.into(), value.into()));
        }
        headers
    };
    let mut headers = add_common(Vec::new(), entry, cloudevents_source, prefix, add);
    if let Some(key) = &entry.key {
        headers.push(("outbox-key".into(), encoded(key)));
    }
    if entry.payload.is_none() {
        headers.push(("outbox-tombstone".into(), "true".into()));
    }
    headers
}

/// For a broker's deduplication: the same for each repeat of an entry, and for nothing else.
///
/// The message id alone would swallow a replay. Two databases can have both ids in common, so the
/// hash adds the time of the enqueue and what the entry says.
#[cfg(any(feature = "nats", feature = "sqs"))]
pub fn deduplication_id(entry: &Entry) -> String {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    let enqueued = humantime::format_rfc3339_micros(entry.created_at).to_string();
    let key = entry.key.as_deref().unwrap_or_default();
    let mut hasher = openssl::sha::Sha256::new();
    // PostgreSQL's text cannot hold a NUL, so it marks where each part ends.
    for text in [&enqueued, &*entry.topic, key] {
        hasher.update(text.as_bytes());
        hasher.update(b"\0");
    }
    hasher.update(entry.payload.as_deref().unwrap_or_default());
    let hash = BASE64_URL_SAFE_NO_PAD.encode(&hasher.finish()[..16]);
    format!("{}.{}.{hash}", entry.message_id, entry.id)
}
