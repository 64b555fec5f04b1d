//! An entry as it was claimed.

use std::time::SystemTime;

use bytes::Bytes;
use bytestring::ByteString;
use uuid::Uuid;

/// The text fields and the payload are slices of one buffer, which the whole claim shares.
#[derive(Clone)]
pub struct Entry {
    pub id: i64,
    /// Entries with the same lane must arrive in order.
    pub lane: i64,
    pub message_id: Uuid,
    pub topic: ByteString,
    pub key: Option<ByteString>,
    pub kind: Option<ByteString>,
    pub sequence_no: Option<i64>,
    pub headers: Vec<(String, String)>,
    /// None for a tombstone.
    pub payload: Option<Bytes>,
    pub content_type: Option<ByteString>,
    /// The payload was enqueued as `jsonb`, and not as bytes.
    pub is_jsonb: bool,
    pub attempt: i32,
    /// By the database's clock, which may differ from ours.
    pub created_at: SystemTime,
    /// By the same clock. No send of the entry may start from then on.
    pub expires_at: Option<SystemTime>,
}

impl Entry {
    /// Roughly how many bytes of memory the entry takes.
    pub fn size(&self) -> usize {
        let headers: usize = self
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum();
        let key = self.key.as_ref().map_or(0, |key| key.len());
        size_of::<Self>() + headers + key + self.payload.as_ref().map_or(0, Bytes::len)
    }

    /// A copy with its own buffers, which does not keep the whole claim's buffer in memory.
    pub fn detached(&self) -> Self {
        let copy = |text: &ByteString| ByteString::from(&**text);
        Entry {
            topic: copy(&self.topic),
            key: self.key.as_ref().map(copy),
            kind: self.kind.as_ref().map(copy),
            payload: self.payload.as_deref().map(Bytes::copy_from_slice),
            content_type: self.content_type.as_ref().map(copy),
            headers: self.headers.clone(),
            ..*self
        }
    }
}
