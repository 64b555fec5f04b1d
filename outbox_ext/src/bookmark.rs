//! What this backend remembers of its scans, so that it walks over each dead row once.
//!
//! A bookmark only saves work: without one, a scan starts at the beginning and finds the same rows.
//! That is why it can live in the backend's memory and hold transaction ids.

use std::cell::RefCell;

use pgrx::pg_sys::TransactionId;
use rustc_hash::FxHashMap;

use crate::lane::DueMark;
use crate::server::marks::Marks;
use crate::server::value::Time;
use crate::server::{hooks, session};
use crate::trail::{Span, Trail};

/// Transaction ids wrap around, so one that has been lying here this long is not trusted.
const SHELF_LIFE: i64 = 3_600_000_000;

/// Every live row of `_ready` is at or after `tail`, or in one of the spans.
#[derive(Clone, Default)]
pub struct ReadyMark {
    pub tail: i64,
    /// Rows that were seen and left.
    pub left: Vec<Span>,
    /// Rows of transactions that were still open; not worth a look until they end.
    pub uncommitted: FxHashMap<TransactionId, Span>,
}

#[derive(Clone)]
pub struct Bookmark {
    pub ready: ReadyMark,
    pub leases: Trail,
    pub due: DueMark,
    /// The last claim passed over a retry that needs a claim to itself, so the next may be that one.
    pub retrys_turn: bool,
    generation: (u64, (usize, u32)),
    used: Time,
}

thread_local! {
    static COMMITTED: RefCell<FxHashMap<i32, Bookmark>> = RefCell::default();
    /// Moved by the open transaction, past rows that its rollback would bring back.
    static STAGED: RefCell<FxHashMap<i32, Bookmark>> = RefCell::default();
}

impl Bookmark {
    /// Call this after taking the snapshot, so that it knows of a sequence turned back before then.
    pub fn load(destination: i32) -> Self {
        let generation = (hooks::generation(), Marks::of_database().epoch());
        let now = session::now();
        let find = |marks: &FxHashMap<i32, Bookmark>| marks.get(&destination).cloned();
        match STAGED
            .with_borrow(find)
            .or_else(|| COMMITTED.with_borrow(find))
        {
            Some(mark) if mark.generation == generation && mark.used.plus(SHELF_LIFE) > now => {
                Bookmark { used: now, ..mark }
            }
            _ => Bookmark {
                ready: ReadyMark::default(),
                leases: Trail::default(),
                due: DueMark::default(),
                retrys_turn: false,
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
