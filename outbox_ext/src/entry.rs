//! What an application enqueues.

use crate::server::value::{Time, Value};

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Json(Value<'a>),
    Bytes {
        bytes: Value<'a>,
        content_type: &'a str,
    },
}

pub struct Entry<'a> {
    pub topic: &'a str,
    pub payload: Payload<'a>,
    pub key: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub headers: Value<'a>,
    pub idempotency_key: Option<&'a str>,
    pub sequence_no: Option<i64>,
    pub destination: &'a str,
    pub not_before: Option<Time>,
    pub message_id: Option<[u8; 16]>,
    pub tombstone: bool,
}
