//! High-water marks: the highest entry id and lease number of each database, in shared memory.
//!
//! Cursors rely on ids and lease numbers only growing, but `setval` can set a sequence back without
//! notifying anybody. No cursor has passed a number above these marks. So a backend that draws a
//! number above the mark is safe, and a backend that draws a lower number knows that the sequence
//! was set back.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::SeqCst};

use pgrx::pg_sys;

use super::area::area;

/// The number of slots. With more databases than this, one database evicts another from its slot,
/// and the cursors of the evicted database start over.
const DATABASES: usize = 256;

#[repr(C)]
pub struct HighWater {
    database: AtomicU32,
    /// Incremented to invalidate all cursors of the database in this slot.
    epoch: AtomicU32,
    id: AtomicI64,
    lease_no: AtomicI64,
}

thread_local! {
    static OWN: Cell<Option<&'static HighWater>> = const { Cell::new(None) };
}

impl HighWater {
    pub fn of_database() -> &'static HighWater {
        // SAFETY: set when the backend started.
        let database = unsafe { pg_sys::MyDatabaseId }.to_u32();
        let marks = OWN
            .get()
            .filter(|marks| marks.database.load(SeqCst) == database);
        let marks = marks.unwrap_or_else(|| Self::find_place(database));
        OWN.set(Some(marks));
        marks
    }

    /// Finds the database's slot, or takes a free slot, or else evicts another database.
    fn find_place(database: u32) -> &'static HighWater {
        // SAFETY: zero is valid for the atomics, and shared memory outlives the backend.
        let places = unsafe {
            &*area(
                c"outbox marks 1",
                size_of::<[HighWater; DATABASES]>(),
                |_| {},
            )
            .cast::<[HighWater; DATABASES]>()
        };
        let is_ours = |marks: &&HighWater| {
            let owner = marks.database.compare_exchange(0, database, SeqCst, SeqCst);
            owner.is_ok() || owner == Err(database)
        };
        places.iter().find(is_ours).unwrap_or_else(|| {
            let marks = &places[database as usize % DATABASES];
            marks.restart_ids(0);
            marks.database.store(database, SeqCst);
            marks
        })
    }

    /// A cursor is valid only while this value, the slot's address and its epoch, stays the same.
    pub fn epoch(&self) -> (usize, u32) {
        (std::ptr::from_ref(self).addr(), self.epoch.load(SeqCst))
    }

    pub fn id(&self) -> i64 {
        self.id.load(SeqCst)
    }

    pub fn raise_id(&self, id: i64) {
        self.id.fetch_max(id, SeqCst);
    }

    /// Lowers the mark for ids, and invalidates all cursors. The epoch changes both before and
    /// after, so that a cursor created in between is invalidated too.
    pub fn restart_ids(&self, id: i64) {
        self.epoch.fetch_add(1, SeqCst);
        self.id.store(id, SeqCst);
        self.epoch.fetch_add(1, SeqCst);
    }

    /// Raises the mark for lease numbers to at least `lease_no`, and returns the mark.
    pub fn raise_lease_no(&self, lease_no: i64) -> i64 {
        self.lease_no.fetch_max(lease_no, SeqCst).max(lease_no)
    }
}
