//! Announcing ids that are drawn but not yet inserted into `_ready`, so that no scan moves its
//! low-water mark past them. [`crate::ready`] explains the algorithm.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use pgrx::pg_sys;

use super::shared::{Shared, if_attached, shared};

/// Clears this backend's announcement. Must not panic, because that would restart the server.
pub(super) fn transaction_ended() {
    if let Some(slot) = if_attached().and_then(own_slot) {
        slot.store(0, SeqCst);
    }
}

fn own_slot(shared: Shared) -> Option<&'static AtomicI64> {
    // SAFETY: set when the backend started.
    #[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
    let number = unsafe { pg_sys::MyBackendId };
    // SAFETY: set when the backend started.
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    let number = unsafe { pg_sys::MyProcNumber };
    shared.in_flight.get(number as usize)
}

/// Whether the backend with this number is connected to our database.
fn is_in_our_database(number: usize) -> bool {
    unsafe extern "C-unwind" {
        #[cfg_attr(
            any(feature = "pg14", feature = "pg15", feature = "pg16"),
            link_name = "BackendIdGetProc"
        )]
        fn ProcNumberGetProc(number: i32) -> *mut pg_sys::PGPROC;
    }
    // SAFETY: the function returns a pointer into shared memory, or NULL if the backend has ended.
    // The boundary turns an error into a panic, and the closure owns nothing to drop.
    unsafe {
        let process = pg_sys::ffi::pg_guard_ffi_boundary(|| ProcNumberGetProc(number as i32));
        !process.is_null()
            && (&raw const (*process).databaseId).read_volatile() == pg_sys::MyDatabaseId
    }
}

/// While this value lives, it announces that this backend has an id that is in no index yet.
pub struct IdInFlight(&'static AtomicI64);

impl IdInFlight {
    /// Must be called before the id is drawn. Until [`drew`](Self::drew) gives the real id, this
    /// announces 1, the lowest possible id.
    pub fn begin() -> Self {
        let slot = own_slot(shared()).expect("every backend that runs SQL has a number");
        slot.store(1, SeqCst);
        IdInFlight(slot)
    }

    pub fn drew(&self, id: i64) {
        self.0.store(id, SeqCst);
    }

    /// A lower bound on the ids in flight in this database, or `i64::MAX` if there are none.
    pub fn lowest() -> i64 {
        let announced = shared().in_flight.iter().map(|slot| slot.load(SeqCst));
        announced
            .enumerate()
            .filter(|(number, id)| *id != 0 && is_in_our_database(*number))
            .map(|(_, id)| id)
            .min()
            .unwrap_or(i64::MAX)
    }
}

impl Drop for IdInFlight {
    fn drop(&mut self) {
        self.0.store(0, SeqCst);
    }
}
