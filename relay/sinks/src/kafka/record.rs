//! Builds the Kafka record for an entry.

use outbox_config::Timestamp;
use outbox_delivery::{Entry, Failure};
use rdkafka::IntoOpaque;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

/// librdkafka hands a record's `Attached` data back with its delivery report.
pub type Record<'a, Attached> = BaseRecord<'a, [u8], [u8], Attached>;

/// A destination's settings that shape its records.
pub struct Format {
    pub cloudevents_source: Option<String>,
    pub timestamp: Timestamp,
}

impl Format {
    pub fn timestamp(&self, entry: &Entry) -> Result<Option<i64>, Failure> {
        super::timestamp::of(entry, &self.timestamp)
    }

    pub fn record<'a, Attached: IntoOpaque>(
        &self,
        entry: &'a Entry,
        timestamp: Option<i64>,
        attached: Attached,
    ) -> Record<'a, Attached> {
        let mut record = Record::with_opaque_to(&entry.topic, attached);
        record.headers = Some(headers(entry, self.cloudevents_source.as_deref()));
        record.timestamp = timestamp;
        record.key = entry.key.as_deref().map(str::as_bytes);
        record.payload = entry.payload.as_deref();
        record
    }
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
