//! Builds the Kafka record for an entry.

use outbox_config::Timestamp;
use outbox_delivery::{Entry, Failure};
use rdkafka::IntoOpaque;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use super::schemas::Schemas;

/// librdkafka hands a record's `Attached` data back with its delivery report.
pub type Record<'a, Attached> = BaseRecord<'a, [u8], [u8], Attached>;

/// What schemas have made of an entry. A part that is `None` is sent as it was enqueued.
#[derive(Default)]
pub struct Encoded {
    /// With the partition that the key's text chooses.
    pub key: Option<(Vec<u8>, i32)>,
    pub payload: Option<Vec<u8>>,
}

/// A destination's settings that shape its records.
pub struct Format {
    pub cloudevents_source: Option<String>,
    pub timestamp: Timestamp,
    pub schemas: Option<Schemas>,
}

impl Format {
    /// Returns `None` if the registry has to be asked first.
    pub fn try_encode(&self, entry: &Entry) -> Option<Encoded> {
        match &self.schemas {
            Some(schemas) => schemas.try_encode(entry),
            None => Some(Encoded::default()),
        }
    }

    pub fn timestamp(&self, entry: &Entry) -> Result<Option<i64>, Failure> {
        super::timestamp::of(entry, &self.timestamp)
    }

    pub fn record<'a, Attached: IntoOpaque>(
        &self,
        entry: &'a Entry,
        encoded: &'a Encoded,
        timestamp: Option<i64>,
        attached: Attached,
    ) -> Record<'a, Attached> {
        let mut record = Record::with_opaque_to(&entry.topic, attached);
        let source = self.cloudevents_source.as_deref();
        record.headers = Some(match encoded.payload {
            None => headers(entry, source),
            // The payload is no longer what its content type says.
            Some(_) => headers(
                &Entry {
                    content_type: None,
                    ..entry.clone()
                },
                source,
            ),
        });
        record.timestamp = timestamp;
        record.key = match &encoded.key {
            Some((key, _)) => Some(key),
            None => entry.key.as_deref().map(str::as_bytes),
        };
        record.payload = encoded.payload.as_deref().or(entry.payload.as_deref());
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
