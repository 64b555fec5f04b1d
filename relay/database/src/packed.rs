//! Reading the result of `outbox.exchange`, whose format is in `docs/internals/design.md`.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use bytestring::ByteString;
use outbox_delivery::{Claim, Entry, Exchanged};
use uuid::Uuid;

/// The length that stands for NULL.
const NO_PART: u32 = u32::MAX;
/// PostgreSQL counts from the year 2000.
const EPOCH: Duration = Duration::from_secs(946_684_800);

pub fn read(mut bytes: Bytes) -> Result<Exchanged> {
    let all_finished = bytes.try_get_u8()? != 0;
    let lease_id = Uuid::from_u128(bytes.try_get_u128()?);
    let length = Duration::from_micros(bytes.try_get_u64()?);
    let claimed_at = time(&mut bytes)?;
    let mut entries = Vec::new();
    while bytes.has_remaining() {
        entries.push(entry(&mut bytes)?);
    }
    let is_turn_taken = entries.is_empty() && !length.is_zero();
    let claim = (!entries.is_empty()).then_some(Claim {
        lease_id,
        length,
        claimed_at,
        entries,
    });
    Ok(Exchanged {
        all_finished,
        is_turn_taken,
        claim,
    })
}

fn entry(bytes: &mut Bytes) -> Result<Entry> {
    let (id, lane, attempt) = (
        bytes.try_get_i64()?,
        bytes.try_get_i64()?,
        bytes.try_get_i32()?,
    );
    let expires_at = (attempt < 0).then(|| time(bytes)).transpose()?;
    let (created_at, message_id) = (time(bytes)?, Uuid::from_u128(bytes.try_get_u128()?));
    let sequence_no = part(bytes)?
        .map(|mut number| number.try_get_i64())
        .transpose()?;
    let topic = text(bytes)?.context("an entry has no topic")?;
    let (key, kind, content_type) = (text(bytes)?, text(bytes)?, text(bytes)?);
    let (headers, payload) = (part(bytes)?, part(bytes)?);
    let is_json_as_bytes = headers.as_ref().is_some_and(|json| json.ends_with(b" "));
    Ok(Entry {
        id,
        lane,
        attempt: attempt.abs(),
        expires_at,
        created_at,
        message_id,
        sequence_no,
        topic,
        key,
        kind,
        is_jsonb: content_type.as_deref() == Some("application/json") && !is_json_as_bytes,
        content_type,
        headers: match headers {
            Some(json) => serde_json::from_slice::<BTreeMap<_, _>>(&json)?
                .into_iter()
                .collect(),
            None => Vec::new(),
        },
        payload,
    })
}

fn time(bytes: &mut Bytes) -> Result<SystemTime> {
    let since_2000 = Duration::from_micros(bytes.try_get_i64()?.max(0) as u64);
    Ok(SystemTime::UNIX_EPOCH + EPOCH + since_2000)
}

/// Reads a 4-byte length and that many bytes, without copying them.
fn part(bytes: &mut Bytes) -> Result<Option<Bytes>> {
    let length = bytes.try_get_u32()?;
    if length == NO_PART {
        return Ok(None);
    }
    ensure!(
        length as usize <= bytes.len(),
        "a claim ends in the middle of an entry"
    );
    Ok(Some(bytes.split_to(length as usize)))
}

fn text(bytes: &mut Bytes) -> Result<Option<ByteString>> {
    Ok(part(bytes)?.map(ByteString::try_from).transpose()?)
}
