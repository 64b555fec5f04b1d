//! Every check on what an application enqueues.

use crate::entry::{Entry, Payload};
use crate::error::{self, invalid, too_large};
use crate::server::json::least_text_size;
use crate::server::value::{Time, Value};

const NAME_BYTES: usize = 255;
const KEY_BYTES: usize = 4096;
const HEADERS_BYTES: usize = 65_536;
/// Even if all of its numbers are huge, a jsonb of this size prints as less than 30 MB.
const SMALL_JSON_BYTES: usize = 2048;
const RESERVED_HEADERS: [&str; 4] = ["id", "type", "sequence_no", "content-type"];

/// Checks the entry and returns the bytes to deliver; none for a tombstone.
pub fn entry<'a>(entry: &Entry<'a>, max_payload_bytes: usize) -> Option<&'a [u8]> {
    name("topic", entry.topic);
    if let Some(kind) = entry.kind {
        size("type", kind.len(), NAME_BYTES);
        printable("type", kind);
    }
    if let Some(key) = entry.key {
        size("key", key.len(), KEY_BYTES);
    }
    if let Some(key) = entry.idempotency_key {
        not_empty("idempotency_key", key);
        size("idempotency_key", key.len(), KEY_BYTES);
    }
    if entry.key.is_none() && (entry.sequence_no.is_some() || entry.tombstone) {
        invalid(format!(
            "{} needs a key",
            if entry.tombstone {
                "tombstone"
            } else {
                "sequence_no"
            }
        ));
    }
    if entry
        .not_before
        .is_some_and(|time| time == Time::MIN || time == Time::MAX)
    {
        invalid("not_before must be a finite time".into());
    }
    headers(entry.headers);
    payload(entry, max_payload_bytes)
}

fn payload<'a>(entry: &Entry<'a>, limit: usize) -> Option<&'a [u8]> {
    const ARGUMENT: &str = "payload (see max_payload_bytes)";
    let bytes = match entry.payload {
        Payload::Json(json) => json_text(ARGUMENT, json, limit),
        Payload::Bytes {
            bytes,
            content_type,
        } => {
            name("content_type", content_type);
            size(ARGUMENT, bytes.size(), limit);
            bytes.bytes()
        }
    };
    match (entry.tombstone, bytes) {
        (true, Some(_)) => invalid("a tombstone must have a NULL payload".into()),
        (true, None) => None,
        (false, bytes) => Some(error::required("payload (unless tombstone => true)", bytes)),
    }
}

fn headers(headers: Value) {
    let Some(text) = json_text("headers", headers, HEADERS_BYTES) else {
        return;
    };
    let Ok(serde_json::Value::Object(headers)) = serde_json::from_slice(text) else {
        invalid("headers must be a flat JSON object of strings".into())
    };
    for (header, value) in &headers {
        not_empty("a name in headers", header);
        printable("a name in headers", header);
        if RESERVED_HEADERS
            .iter()
            .any(|reserved| header.eq_ignore_ascii_case(reserved))
        {
            invalid(format!(
                "headers must not hold {header:?}: {} are reserved",
                RESERVED_HEADERS.join(", ")
            ));
        }
        match value.as_str() {
            Some(value) if !value.contains(char::is_control) => {}
            Some(_) => invalid(format!(
                "the value of {header:?} in headers must not hold a control character"
            )),
            None => invalid(format!(
                "headers must be a flat JSON object of strings, but {header:?} is no string"
            )),
        }
    }
}

fn json_text<'a>(argument: &str, json: Value<'a>, limit: usize) -> Option<&'a [u8]> {
    // No jsonb is ten times the size of its text, so a huge one is refused without being printed.
    let is_huge = json.size() / 10 > limit + 8;
    if is_huge || (json.size() > SMALL_JSON_BYTES && least_text_size(json) > limit) {
        too_large(format!("{argument} is over the limit of {limit} bytes"));
    }
    json.json_text()
        .inspect(|text| size(argument, text.len(), limit))
}

fn name(argument: &str, text: &str) {
    not_empty(argument, text);
    size(argument, text.len(), NAME_BYTES);
    printable(argument, text);
}

fn not_empty(argument: &str, text: &str) {
    if text.is_empty() {
        invalid(format!("{argument} must not be empty"));
    }
}

fn printable(argument: &str, text: &str) {
    if text.contains(char::is_control) {
        invalid(format!("{argument} must not hold a control character"));
    }
}

fn size(argument: &str, bytes: usize, limit: usize) {
    if bytes > limit {
        too_large(format!(
            "{argument} is {bytes} bytes; the limit is {limit} bytes"
        ));
    }
}
