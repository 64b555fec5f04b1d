//! A record's timestamp.

use std::time::SystemTime;

use outbox_config::Timestamp;
use outbox_delivery::{Entry, Failure, FailureKind};

/// Returns the record's timestamp in milliseconds since 1970. With `None`, librdkafka uses the time
/// of sending.
pub fn of(entry: &Entry, source: &Timestamp) -> Result<Option<i64>, Failure> {
    let header = match source {
        Timestamp::Sent => return Ok(None),
        Timestamp::Enqueued => None,
        Timestamp::Header(wanted) => entry.headers.iter().find(|(name, _)| name == wanted),
    };
    let Some((name, text)) = header else {
        let enqueued = entry.created_at.duration_since(SystemTime::UNIX_EPOCH);
        return Ok(enqueued.ok().map(|since| since.as_millis() as i64));
    };
    let as_date = || Some(text.parse::<jiff::Timestamp>().ok()?.as_millisecond());
    // 0 is refused too, because librdkafka would replace it with the time of sending.
    let millis = text
        .parse()
        .ok()
        .or_else(as_date)
        .filter(|millis| *millis > 0);
    millis.map(Some).ok_or_else(|| {
        FailureKind::Block.because(format!(
            "the header {name} is no time after 1970, such as 2026-03-01T14:00:00+01:00 or milliseconds since then"
        ))
    })
}
