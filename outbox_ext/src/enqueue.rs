//! `outbox.enqueue` and `outbox.enqueue_bytes`.

use pgrx::PgSqlErrorCode;

use crate::destination::Destination;
use crate::entry::{Entry, Payload};
use crate::reserve::Reservation;
use crate::server::{session, wakeups};
use crate::{access, commit, digest, error, fan_out, ids, message, ready, ttl, validate};

/// What happens to an entry whose idempotency key is already reserved.
#[derive(Clone, Copy, PartialEq)]
pub enum Duplicate {
    Drop,
    /// The entry is enqueued, and does not reserve the key. The caller deals with the key.
    Keep,
}

/// Returns the entry's id, or `None` if the entry is a duplicate or its endpoint was removed.
pub fn enqueue(entry: &Entry, duplicate: Duplicate) -> Option<i64> {
    session::require_writable(c"outbox.enqueue");
    let messages = message::write();
    let function = match entry.payload {
        Payload::Json(_) => c"enqueue",
        Payload::Bytes { .. } => c"enqueue_bytes",
    };
    access::require_of_caller(function, entry.destination);
    ids::verify_now_and_then(session::now());
    let destination = Destination::keep(entry.destination)?;
    let body = validate::entry(entry, destination.max_payload_bytes);

    let idempotency_key = entry
        .idempotency_key
        .filter(|_| duplicate == Duplicate::Drop)
        .map(|key| Reservation::idempotency_key(digest::idempotency_key(destination.id, key)));
    if idempotency_key.as_ref().is_some_and(Reservation::is_taken) {
        return None;
    }
    // The key was free just above, but a concurrent enqueue may still reserve it first.
    let is_first = |id| idempotency_key.is_none_or(|key| key.take(id));

    let now = session::now();
    let expires_at = ttl::expiry(&destination, entry, now);
    let id = ready::admit(
        destination.id,
        entry.key,
        entry.not_before,
        expires_at,
        is_first,
    )?;
    reserve_sequence_no(entry, destination.id, id);
    message::insert(&messages, id, destination.id, now, expires_at, entry, body);
    if let Some(expires_at) = expires_at {
        ttl::list(destination.id, id, expires_at);
    }
    fan_out::copy_last_row(&messages, destination.id, entry);
    wakeups::wake_at_end(destination.id);
    Some(id)
}

/// Reserves the entry's sequence number, if it has one. Raises an error if the number is taken.
fn reserve_sequence_no(entry: &Entry, destination: i32, id: i64) {
    let (Some(key), Some(number)) = (entry.key, entry.sequence_no) else {
        return;
    };
    if !Reservation::sequence_no(digest::sequence_no(destination, entry.topic, key, number))
        .take(id)
    {
        error::raise(
            PgSqlErrorCode::ERRCODE_UNIQUE_VIOLATION,
            format!(
                "sequence_no {number} was already enqueued for key {key:?} on topic {:?}",
                entry.topic
            ),
        );
    }
    commit::note_sequence_no(key, number);
}
