//! Drawing entries' ids. `outbox._verify_tables` decides whether that is safe; this only saves calls to it.

use std::cell::Cell;
use std::ffi::CStr;

use crate::digest;
use crate::server::high_water::HighWater;
use crate::server::in_flight::IdInFlight;
use crate::server::scan::{Bound, Row, SnapshotType};
use crate::server::table::Table;
use crate::server::value::Time;
use crate::server::{function, hooks, locks, sequence, session};

const SEQUENCE: &CStr = c"_message_id_seq";

/// Rows that replication applies come unannounced, so a writer looks again after this long.
const TRUSTED_MICROS: i64 = 100_000;

/// The other tables that hold ids, with an index each.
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

/// Raises an error unless the tables are whole and the next id will be above all of theirs.
pub fn verify() {
    VERIFIED.set(None);
    let generation = hooks::generation();
    let marks = HighWater::of_database();
    let marked = marks.id();
    let drawn = sequence::last_value(SEQUENCE);
    // In this order: a parallel restore sets the sequence once every table has begun to load.
    if !sequence::ascends(SEQUENCE) || is_behind(drawn) || locks::is_restoring() || has_other_hash()
    {
        function::call(c"_verify_tables", []);
    }
    if drawn < marked {
        marks.restart_ids(drawn);
    }
    VERIFIED.set(Some((generation, session::now())));
}

/// [`verify`], unless it has passed a moment ago.
pub fn verify_now_and_then(now: Time) {
    let is_recent = |(generation, at): (u64, Time)| {
        generation == hooks::generation() && (at..at.plus(TRUSTED_MICROS)).contains(&now)
    };
    if !VERIFIED.get().is_some_and(is_recent) {
        verify();
    }
}

fn has_other_hash() -> bool {
    let table = Table::read(c"_hash");
    let mut scan = table.scan(c"_hash_pkey", SnapshotType::Current, &[]);
    scan.seek(&[]);
    let is_other = |row: Row| row.get(0).text() != Some(digest::NAME);
    std::iter::from_fn(|| scan.next().map(is_other)).any(|other| other)
}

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

fn first_stored_from(id: i64) -> Option<i64> {
    let table = Table::read(c"_message");
    let mut scan = table.scan(
        c"_message_pkey",
        SnapshotType::Current,
        &[Bound::AtLeast(0)],
    );
    scan.seek(&[id.into()]).next().map(|row| row.number(0))
}

pub fn draw() -> i64 {
    let marks = HighWater::of_database();
    loop {
        let marked = marks.id();
        let id = sequence::next_value(SEQUENCE);
        if id > marked {
            marks.raise_id(id);
            return id;
        }
        // The sequence was turned back.
        verify();
        marks.restart_ids(id);
        if first_stored_from(id).is_none() {
            return id;
        }
    }
}

/// Every id below the result is either in `_ready`'s index already, committed or not, or never will be.
///
/// The order of the two reads matters: an id that was drawn before the first is, at the second,
/// still announced or already stored.
pub fn horizon() -> i64 {
    let drawn = sequence::last_value(SEQUENCE);
    HighWater::of_database().raise_id(drawn);
    drawn.saturating_add(1).min(IdInFlight::lowest())
}
