//! Builds the Kafka record for an entry.

use outbox_delivery::{Entry, Reporter, Ticket};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

pub type Record<'a> = BaseRecord<'a, [u8], [u8], Box<Sent>>;

/// The data that is attached to a record, and that librdkafka hands back with its delivery report.
#[derive(Clone)]
pub struct Sent {
    pub reporter: Reporter,
    pub ticket: Ticket,
    /// Kept for resending, because librdkafka does not return the timestamp of a failed record.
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
    let empty = OwnedHeaders::new_with_capacity(4);
    crate::headers::add_common(empty, entry, cloudevents_source, "ce_", add)
}
