//! The headers of an entry's message.

use outbox_delivery::Entry;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// Percent-encodes text for a header value that may contain only visible ASCII.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The database adds this to an entry's headers, to count its amendments.
pub const AMENDMENT: &str = "outbox-amendment";

/// Whether the header name is reserved for the relay. A receiver trusts `outbox-` headers to come
/// from the relay, so an entry must not be able to set them.
pub fn is_relays(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("outbox-") && name != AMENDMENT
}

/// Adds the headers that every broker gets: the reserved ones such as `id`, the CloudEvents
/// attributes if `cloudevents_source` is set, and the entry's own headers.
///
/// `prefix` is what the CloudEvents binding for this broker puts before an attribute's name, such
/// as `ce_` for Kafka.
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

/// The common headers plus `outbox-key` and `outbox-tombstone`. NATS, RabbitMQ and SQS need these,
/// because their messages have no field for a key and no way to mark a tombstone.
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

/// The id by which a broker drops duplicates. It is the same each time an entry is sent, and
/// differs between entries.
///
/// The message id alone is not enough: a replayed entry keeps it, so the broker would drop the
/// replay. The entry's id is added for that reason. Entries of two databases can still share both
/// ids, so a hash of the enqueue time, topic, key and payload is added too.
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
