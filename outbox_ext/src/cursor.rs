//! Cursors: what this backend remembers of its scans, so that it steps over each dead row once.
//!
//! There is a cursor for each destination. It only saves work: without it, a scan starts at the
//! beginning and finds the same rows. That is why a cursor can live in the backend's memory and
//! contain transaction ids. [`crate::ready`] explains the algorithm.

use std::cell::RefCell;

use pgrx::pg_sys::TransactionId;
use rustc_hash::FxHashMap;

use crate::lane::DueCursor;
use crate::range_set::{RangeSet, Span};
use crate::server::high_water::HighWater;
use crate::server::value::Time;
use crate::server::{hooks, session};

/// A cursor that has been unused for this many microseconds is dropped, because the transaction ids
/// in it may have wrapped around.
const SHELF_LIFE: i64 = 3_600_000_000;

/// Where to scan `_ready`. Every live row is at or after `low_water`, or in one of the spans.
#[derive(Clone, Default)]
pub struct ReadyCursor {
    /// The low-water mark.
    pub low_water: i64,
    /// Rows that a scan left in the table, or did not get to. The next scan reads them again.
    pub left: Vec<Span>,
    /// The rows of each writer that was still running. They are read again once it has ended.
    pub uncommitted: FxHashMap<TransactionId, Span>,
}

#[derive(Clone)]
pub struct Cursor {
    pub ready: ReadyCursor,
    pub leases: RangeSet,
    pub due: DueCursor,
    /// The last claim declined a retry that could not keep to the retries' half of a batch. The
    /// next claim may take such a retry as its first entry.
    pub is_retry_turn: bool,
    /// The cursor is valid only while [`hooks::generation`] and [`HighWater::epoch`] equal this.
    generation: (u64, (usize, u32)),
    used: Time,
}

thread_local! {
    static COMMITTED: RefCell<FxHashMap<i32, Cursor>> = RefCell::default();
    /// Cursors that the current transaction has moved. They count only if it commits, because a
    /// rollback brings back the deleted rows that they have passed.
    static STAGED: RefCell<FxHashMap<i32, Cursor>> = RefCell::default();
}

impl Cursor {
    /// Returns the destination's cursor, or a new cursor if the saved one is no longer valid.
    ///
    /// Call this after taking the snapshot. If the id sequence was set back before the snapshot,
    /// the cursor is then sure to be found invalid.
    pub fn load(destination: i32) -> Self {
        let generation = (hooks::generation(), HighWater::of_database().epoch());
        let now = session::now();
        let find = |cursors: &FxHashMap<i32, Cursor>| cursors.get(&destination).cloned();
        match STAGED
            .with_borrow(find)
            .or_else(|| COMMITTED.with_borrow(find))
        {
            Some(cursor)
                if cursor.generation == generation && cursor.used.plus(SHELF_LIFE) > now =>
            {
                Cursor {
                    used: now,
                    ..cursor
                }
            }
            _ => Cursor {
                ready: ReadyCursor::default(),
                leases: RangeSet::default(),
                due: DueCursor::default(),
                is_retry_turn: false,
                generation,
                used: now,
            },
        }
    }

    /// Keeps the cursor for the rest of this transaction, and beyond if the transaction commits.
    pub fn save(self, destination: i32) {
        STAGED.with_borrow_mut(|staged| staged.insert(destination, self));
    }
}

pub fn commit() {
    STAGED.with_borrow_mut(|staged| {
        COMMITTED.with_borrow_mut(|committed| committed.extend(staged.drain()))
    });
}

pub fn roll_back() {
    STAGED.with_borrow_mut(FxHashMap::clear);
}
