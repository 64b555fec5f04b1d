//! What this backend remembers of its scans, so that it walks over each dead row once.
//!
//! A bookmark only saves work: without one, a scan starts at the beginning and finds the same rows.
//! That is why it can live in the backend's memory and hold transaction ids.

use std::cell::RefCell;

use pgrx::pg_sys::TransactionId;
use rustc_hash::FxHashMap;

use crate::lane::DueCursor;
use crate::range_set::{RangeSet, Span};
use crate::server::high_water::HighWater;
use crate::server::value::Time;
use crate::server::{hooks, session};

/// Transaction ids wrap around, so one that has been lying here this long is not trusted.
const SHELF_LIFE: i64 = 3_600_000_000;

/// Every live row of `_ready` is at or after `tail`, or in one of the spans.
#[derive(Clone, Default)]
pub struct ReadyCursor {
    pub tail: i64,
    /// Rows that were seen and left.
    pub left: Vec<Span>,
    /// Rows of transactions that were still open; not worth a look until they end.
    pub uncommitted: FxHashMap<TransactionId, Span>,
}

#[derive(Clone)]
pub struct Cursor {
    pub ready: ReadyCursor,
    pub leases: RangeSet,
    pub due: DueCursor,
    /// The last claim passed over a retry that needs a claim to itself, so the next may be that one.
    pub is_retry_turn: bool,
    generation: (u64, (usize, u32)),
    used: Time,
}

thread_local! {
    static COMMITTED: RefCell<FxHashMap<i32, Cursor>> = RefCell::default();
    /// Moved by the open transaction, past rows that its rollback would bring back.
    static STAGED: RefCell<FxHashMap<i32, Cursor>> = RefCell::default();
}

impl Cursor {
    /// Call this after taking the snapshot, so that it knows of a sequence turned back before then.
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
