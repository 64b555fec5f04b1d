//! An entry as one line of JSON, as `run --stdout` and `tail` print it.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::printable;

#[derive(Serialize)]
pub struct EntryLine<'a> {
    pub id: i64,
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<&'a str>,
    pub topic: &'a str,
    pub key: Option<&'a str>,
    #[serde(rename = "type")]
    pub kind: Option<&'a str>,
    pub headers: BTreeMap<String, String>,
    #[serde(flatten)]
    pub payload: Payload<'a>,
}

#[derive(Default, Serialize)]
pub struct Payload<'a> {
    /// Kept as text, so that no number is rounded.
    payload: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload_base64: Option<String>,
}

impl<'a> Payload<'a> {
    /// `body` is `None` for a tombstone.
    pub fn new(body: Option<&'a [u8]>, is_jsonb: bool) -> Result<Self> {
        let mut payload = Payload::default();
        match body {
            Some(text) if is_jsonb => payload.payload = Some(serde_json::from_slice(text)?),
            Some(bytes) => payload.payload_base64 = Some(BASE64_STANDARD.encode(bytes)),
            None => {}
        }
        Ok(payload)
    }
}

impl EntryLine<'_> {
    /// The line with its line break.
    pub fn text(&self) -> Result<String> {
        Ok(printable::json(&serde_json::to_string(self)?) + "\n")
    }
}
