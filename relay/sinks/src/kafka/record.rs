//! The record for an entry.

use outbox_delivery::{Entry, Reporter, Ticket};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

pub type Record<'a> = BaseRecord<'a, [u8], [u8], Box<Sent>>;

/// Comes back with a record's report.
#[derive(Clone)]
pub struct Sent {
    pub reporter: Reporter,
    pub ticket: Ticket,
    /// librdkafka hides the timestamp of a record that has failed.
    pub timestamp: Option<i64>,
}

pub fn empty(topic: &str, sent: Sent) -> Record<'_> {
    let timestamp = sent.timestamp;
    let mut record = Record::with_opaque_to(topic, Box::new(sent));
    record.timestamp = timestamp;
    record
}

pub fn of<'a>(sent: Sent, entry: &'a Entry, cloudevents_source: Option<&str>) -> Record<'a> {
    let mut record = empty(&entry.topic, sent).headers(headers(entry, cloudevents_source));
    record.key = entry.key.as_deref().map(str::as_bytes);
    record.payload = entry.payload.as_deref();
    record
}

fn headers(entry: &Entry, cloudevents_source: Option<&str>) -> OwnedHeaders {
    let add = |headers: OwnedHeaders, key: &str, value: &str| {
        headers.insert(Header {
            key,
            value: Some(value),
        })
    };
    let mut id = [0; uuid::fmt::Hyphenated::LENGTH];
    let sequence_no = entry.sequence_no.map(|number| number.to_string());
    let reserved = [
        (
            "id",
            Some(&*entry.message_id.hyphenated().encode_lower(&mut id)),
        ),
        ("type", entry.kind.as_deref()),
        ("sequence_no", sequence_no.as_deref()),
        ("content-type", entry.content_type.as_deref()),
    ];
    let mut headers = OwnedHeaders::new_with_capacity(reserved.len());
    for (name, value) in reserved {
        if let Some(value) = value {
            headers = add(headers, name, value);
        }
    }
    for (name, value) in cloudevents_source
        .iter()
        .flat_map(|source| crate::cloud_event::attributes(entry, source))
    {
        let name = format!("ce_{name}");
        // An entry's own ce_ headers win, so an application can set any attribute.
        if !entry.headers.iter().any(|(own, _)| *own == name) {
            headers = add(headers, &name, &value);
        }
    }
    entry
        .headers
        .iter()
        .fold(headers, |headers, (name, value)| add(headers, name, value))
}
