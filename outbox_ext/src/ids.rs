//! Drawing entry ids. Order depends on each new id being above every stored id.
//!
//! `outbox._verify_tables` decides whether it is safe to draw ids. This module recognises the
//! usual, safe case, to save calls to that function.

use std::cell::Cell;
use std::ffi::CStr;

use crate::digest;
use crate::moved::{self, Moved};
use crate::server::high_water::HighWater;
use crate::server::in_flight::IdInFlight;
use crate::server::scan::{Bound, Row, SnapshotType};
use crate::server::table::Table;
use crate::server::value::Time;
use crate::server::{function, hooks, locks, sequence, session};

const SEQUENCE: &CStr = c"_message_id_seq";

/// How long a writer trusts a successful [`verify`]. Nothing tells this backend when replication
/// applies rows, so the check must be repeated.
const TRUSTED_MICROS: i64 = 100_000;

/// The tables besides `_message` that contain entry ids, each with an index to scan it by.
const DEPENDENTS: [(&CStr, &CStr); 8] = [
    (c"_ready", c"_ready_pkey"),
    (c"_lease", c"_lease_pkey"),
    (c"_lane", c"_lane_pkey"),
    (c"_parked", c"_parked_pkey"),
    (c"_state", c"_state_pkey"),
    (c"_receipt", c"_receipt_pkey"),
    (c"_held_key", c"_held_key_pkey"),
    (c"_held_sequence", c"_held_sequence_pkey"),
];

thread_local! {
    /// The generation and the time of the last [`verify`] that passed.
    static VERIFIED: Cell<Option<(u64, Time)>> = const { Cell::new(None) };
}

/// Raises an error unless the tables are completely restored and the next id will be above every
/// stored id. Invalidates all cursors if the sequence was set back.
pub fn verify() {
    VERIFIED.set(None);
    let generation = hooks::generation();
    let marks = HighWater::of_database();
    let marked = marks.id();
    let drawn = sequence::last_value(SEQUENCE);
    // `is_behind` must come before `is_restoring`. A parallel restore sets the sequence only once
    // every table has begun to load, so after the sequence is seen to be set, any load that is
    // unfinished shows as a lock.
    if !sequence::ascends(SEQUENCE) || is_behind(drawn) || locks::is_restoring() || has_other_hash()
    {
        function::call(c"_verify_tables", []);
    }
    if drawn < marked {
        marks.restart_ids(drawn);
    }
    VERIFIED.set(Some((generation, session::now())));
}

/// Calls [`verify`], unless it succeeded within the last [`TRUSTED_MICROS`].
pub fn verify_now_and_then(now: Time) {
    let is_recent = |(generation, at): (u64, Time)| {
        generation == hooks::generation() && (at..at.plus(TRUSTED_MICROS)).contains(&now)
    };
    if !VERIFIED.get().is_some_and(is_recent) {
        verify();
    }
}

/// Whether `_hash` says that the data has been in an installation with another hash function.
fn has_other_hash() -> bool {
    let table = Table::read(c"_hash");
    let mut scan = table.scan(c"_hash_pkey", SnapshotType::Current, &[]);
    scan.seek(&[]);
    let is_other = |row: Row| row.get(0).text() != Some(digest::NAME);
    std::iter::from_fn(|| scan.next().map(is_other)).any(|other| other)
}

/// Whether the sequence, last seen at `drawn`, is behind the stored ids.
fn is_behind(mut drawn: i64) -> bool {
    let has_rows = |(table, index): &(&CStr, &CStr)| {
        Table::read(table)
            .scan(index, SnapshotType::Current, &[])
            .seek(&[])
            .next()
            .is_some()
    };
    if drawn == 0 && DEPENDENTS.iter().any(has_rows) && sequence::last_value(SEQUENCE) == 0 {
        return true;
    }
    // A higher id may have been drawn and committed since we read the sequence.
    while let Some(stored) = drawn.checked_add(1).and_then(first_stored_from) {
        drawn = sequence::last_value(SEQUENCE);
        if stored > drawn {
            return true;
        }
    }
    false
}

/// Some stored id or position that is at least `id`.
fn first_stored_from(id: i64) -> Option<i64> {
    let table = Table::read(c"_message");
    let mut scan = table.scan(
        c"_message_pkey",
        SnapshotType::Current,
        &[Bound::AtLeast(0)],
    );
    let stored = scan.seek(&[id.into()]).next().map(|row| row.number(0));
    stored.or_else(|| {
        let table = Table::read(moved::TABLE);
        let first = Moved::new(&table).from(id).next();
        first.map(|(_, position)| position)
    })
}

/// Draws the next id. If the sequence was set back, this verifies the tables and invalidates all
/// cursors first.
pub fn draw() -> i64 {
    let marks = HighWater::of_database();
    loop {
        let marked = marks.id();
        let id = sequence::next_value(SEQUENCE);
        if id > marked {
            marks.raise_id(id);
            return id;
        }
        // The id is not above the high-water mark, so the sequence was set back.
        verify();
        marks.restart_ids(id);
        if first_stored_from(id).is_none() {
            return id;
        }
    }
}

/// No id or position above this has been drawn.
pub fn last_drawn() -> i64 {
    sequence::last_value(SEQUENCE)
}

/// Returns the limit for the low-water mark. Every id below the result is either in the index of
/// `_ready` already, committed or not, or never will be.
///
/// The sequence must be read before the announcements of ids in flight. An id that was drawn before
/// the first read is then, at the second read, either still announced or already stored.
pub fn horizon() -> i64 {
    let drawn = sequence::last_value(SEQUENCE);
    HighWater::of_database().raise_id(drawn);
    drawn.saturating_add(1).min(IdInFlight::lowest())
}
