//! A new payload for an entry, as the command line and the API take it.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_postgres::types::Type;

use super::{Invalid, Outbox};

#[derive(Clone, PartialEq)]
pub enum Payload {
    /// JSON is kept as text, so that no number is rounded.
    Json(String),
    Bytes(Vec<u8>),
}

/// Other fields are ignored, so that all that `show --json` prints can be given back.
#[derive(Deserialize)]
#[serde(expecting = "an object with id and payload")]
pub struct Amendment {
    id: Value,
    payload: Option<Box<RawValue>>,
    payload_base64: Option<String>,
    topic: Option<String>,
    key: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// An id may be a JSON number or a string.
pub fn id_in(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

impl Outbox {
    /// Somebody who edits an amendment's topic, key or type expects that to change too. Takes what
    /// [`Amendment::fixed_fields`] has returned.
    pub async fn refuse_other_changes(&self, fixed_fields: Vec<Value>) -> Result<()> {
        let sql = "SELECT e.id FROM jsonb_to_recordset($1) AS given (id bigint, topic text, key text, type text),
                   LATERAL (SELECT id, topic, key, type FROM outbox.entries WHERE id = given.id OFFSET 0) e
                   WHERE (coalesce(given.topic, e.topic), coalesce(given.key, e.key), coalesce(given.type, e.type))
                         IS DISTINCT FROM (e.topic, e.key, e.type) LIMIT 1";
        let rows = self
            .query(sql, &[(&Value::from(fixed_fields), Type::JSONB)])
            .await?;
        let Some(id) = rows.first().map(|row| row.get::<_, i64>(0)) else {
            return Ok(());
        };
        bail!(Invalid(format!(
            "entry {id} has another topic, key or type, and amend changes only the payload"
        )))
    }
}

impl Amendment {
    pub fn fixed_fields(&self) -> Value {
        json!({ "id": id_in(&self.id), "topic": self.topic, "key": self.key, "type": self.kind })
    }

    pub fn read(self) -> Result<(i64, Payload)> {
        let id = id_in(&self.id).context("the id must be a whole number")?;
        let payload = match (self.payload, self.payload_base64) {
            (Some(json), None) => Payload::Json(json_text(&json)?),
            (None, Some(base64)) => Payload::Bytes(
                BASE64_STANDARD
                    .decode(base64)
                    .context("payload_base64 is no base64")?,
            ),
            _ => bail!("give either payload or payload_base64"),
        };
        Ok((id, payload))
    }
}

/// A string holds the payload's JSON text, as `show --json` prints it. Any other value is the
/// payload itself.
fn json_text(payload: &RawValue) -> Result<String> {
    let text = serde_json::from_str(payload.get()).unwrap_or_else(|_| payload.get().to_owned());
    serde_json::from_str::<Value>(&text).context("the payload is no valid JSON text")?;
    ensure!(
        !text.replace(r"\\", "").contains(r"\u0000"),
        "the payload has a NUL character, which PostgreSQL's JSON cannot store"
    );
    Ok(text)
}

/// The payloads of these entries as two arrays. In each place, one of the two has NULL.
pub(super) fn as_arrays<'a>(
    payloads: &'a HashMap<i64, Payload>,
    ids: &[i64],
) -> (Vec<Option<&'a str>>, Vec<Option<&'a [u8]>>) {
    let both = |id| match payloads.get(id) {
        Some(Payload::Json(text)) => (Some(text.as_str()), None),
        Some(Payload::Bytes(bytes)) => (None, Some(bytes.as_slice())),
        None => (None, None),
    };
    ids.iter().map(both).unzip()
}

/// The query that amends the `wanted` ids. It is one statement, so that an error changes nothing.
pub(super) fn call(wanted: &str) -> String {
    format!(
        "WITH given AS MATERIALIZED (
             SELECT * FROM unnest($1, $6, $7) AS given (id, payload, bytes)
             WHERE id IN (SELECT unnest({wanted})))
         SELECT done.*
         FROM (SELECT array_agg(id) AS ids, array_agg(payload::jsonb) AS payloads
               FROM given WHERE bytes IS NULL HAVING count(*) > 0) part,
              outbox.amend(ids, payloads, $3, $4) done
         UNION ALL
         SELECT done.*
         FROM (SELECT array_agg(id) AS ids, array_agg(bytes) AS payloads
               FROM given WHERE bytes IS NOT NULL HAVING count(*) > 0) part,
              outbox.amend_bytes(ids, payloads, $3, $4) done"
    )
}
