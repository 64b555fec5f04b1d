//! An entry's CloudEvents attributes. The sinks use binary mode, which sends them as headers.

use outbox_delivery::Entry;

pub fn attributes(entry: &Entry, source: &str) -> Vec<(&'static str, String)> {
    let kind = entry
        .kind
        .as_ref()
        .filter(|kind| !kind.is_empty())
        .unwrap_or(&entry.topic);
    let mut attributes = vec![
        ("specversion", "1.0".into()),
        ("id", entry.message_id.to_string()),
        ("source", source.into()),
        ("type", kind.to_string()),
        (
            "time",
            humantime::format_rfc3339_micros(entry.created_at).to_string(),
        ),
    ];
    attributes.extend(
        entry
            .key
            .as_ref()
            .filter(|key| !key.is_empty())
            .map(|key| ("subject", key.to_string())),
    );
    attributes
}
