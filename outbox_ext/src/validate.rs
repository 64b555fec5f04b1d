//! Checking an entry before it is enqueued.
//!
//! `outbox._checked_body` has the rules. This module recognises plainly valid entries, to save
//! calls to that function.

use crate::entry::{Entry, Payload};
use crate::server::function;
use crate::server::json::least_text_size;
use crate::server::value::{NULL, Time, Value};

/// Texts up to this length pass every limit.
const SHORT_TEXT_BYTES: usize = 255;
/// Even if all of its numbers are huge, a jsonb of this size prints as less than 30 MB.
const SMALL_JSON_BYTES: usize = 2048;
const RESERVED_HEADERS: [&str; 4] = ["id", "type", "sequence_no", "content-type"];

/// Checks the entry and returns the bytes to deliver, or `None` for a tombstone.
pub fn entry<'a>(entry: &Entry<'a>, max_payload_bytes: usize) -> Option<&'a [u8]> {
    let plain = is_plain(entry).then(|| plain_body(entry.payload, max_payload_bytes));
    plain
        .flatten()
        .or_else(|| checked_body(entry, max_payload_bytes))
}

fn is_plain(entry: &Entry) -> bool {
    let texts = [
        Some(entry.topic),
        entry.key,
        entry.kind,
        entry.idempotency_key,
    ];
    texts.into_iter().flatten().all(is_plain_text)
        && (entry.headers.is_null() || are_plain_headers(entry.headers))
        && (entry.sequence_no.is_none() || entry.key.is_some())
        && !matches!(entry.not_before, Some(Time::MIN | Time::MAX))
        && !entry.tombstone
}

fn is_plain_text(text: &str) -> bool {
    (1..=SHORT_TEXT_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

fn are_plain_headers(headers: Value) -> bool {
    let is_plain = |(name, value): (&str, &str)| {
        let is_reserved = |reserved: &&str| name.eq_ignore_ascii_case(reserved);
        is_plain_text(name) && is_plain_text(value) && !RESERVED_HEADERS.iter().any(is_reserved)
    };
    // A JSON string with an escape cannot be borrowed as `&str`. Parsing then fails, and the
    // headers are left to SQL too.
    let parse = |text| serde_json::from_slice::<std::collections::BTreeMap<&str, &str>>(text).ok();
    headers.size() <= SMALL_JSON_BYTES
        && headers
            .json_text()
            .and_then(parse)
            .is_some_and(|headers| headers.into_iter().all(is_plain))
}

/// The bytes to deliver if the payload is plainly valid, or `None` to let SQL decide.
fn plain_body(payload: Payload<'_>, limit: usize) -> Option<&[u8]> {
    match payload {
        Payload::Bytes {
            bytes,
            content_type,
        } => (is_plain_text(content_type) && bytes.size() <= limit).then(|| bytes.bytes())?,
        Payload::Json(json) => {
            let is_printable = json.size() <= SMALL_JSON_BYTES
                || (json.size() <= limit && least_text_size(json) <= limit);
            is_printable
                .then(|| json.json_text())?
                .filter(|text| text.len() <= limit)
        }
    }
}

fn checked_body(entry: &Entry, limit: usize) -> Option<&'static [u8]> {
    let (json, bytes, content_type) = match entry.payload {
        Payload::Json(json) => (json, NULL, NULL),
        Payload::Bytes {
            bytes,
            content_type,
        } => (NULL, bytes, content_type.into()),
    };
    let arguments = [
        entry.topic.into(),
        json,
        bytes,
        content_type,
        entry.key.into(),
        entry.kind.into(),
        entry.headers,
        entry.idempotency_key.into(),
        entry.sequence_no.into(),
        entry.not_before.into(),
        entry.tombstone.into(),
        (limit as i32).into(),
    ];
    function::call(c"_checked_body", arguments).bytes()
}
