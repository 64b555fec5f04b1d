//! Named areas of shared memory that work without `shared_preload_libraries`.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;

use pgrx::{PgSqlErrorCode, PgTryBuilder, pg_sys};

use super::segment;

/// Finds or creates a small area. The first backend to ask zeroes it and calls `set_up`.
///
/// The area is placed in the server's spare shared memory. Earlier versions of the library look for
/// it there, and an enqueue that waited for an upgrade still runs the earlier version. A flood of
/// locks can use up the spare memory until the server restarts. The area then goes into a dynamic
/// segment instead.
///
/// A new layout needs a new name, because the old area stays until the server restarts.
pub(super) fn area(name: &CStr, size: usize, set_up: impl FnOnce(*mut u8)) -> *mut u8 {
    find(size, set_up, || {
        in_spare_memory(name, size).unwrap_or_else(|| segment::find(name, size))
    })
}

/// Like [`area`], but always in a dynamic segment, for an area too large for the spare memory.
pub(super) fn large_area(name: &CStr, size: usize) -> *mut u8 {
    find(size, |_| {}, || segment::find(name, size))
}

/// Calls `place` under a server-wide lock, and initialises the area if it is new. `place` returns
/// the area, and whether it existed before.
fn find(
    size: usize,
    set_up: impl FnOnce(*mut u8),
    place: impl FnOnce() -> (*mut u8, bool),
) -> *mut u8 {
    /// `AddinShmemInitLock`, a macro that has had this position since before PostgreSQL 14.
    const INIT_LOCK: usize = 21;
    // SAFETY: the area has that size, and nobody else sees it before the lock is released.
    unsafe {
        let lock = &raw mut (*pg_sys::MainLWLockArray.add(INIT_LOCK)).lock;
        pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
        let (area, found) = place();
        if !found {
            area.write_bytes(0, size);
            set_up(area);
        }
        pg_sys::LWLockRelease(lock);
        area
    }
}

/// Returns `None` if there is no room. Later calls then find no room either, because the server
/// never frees this memory.
fn in_spare_memory(name: &CStr, size: usize) -> Option<(*mut u8, bool)> {
    // SAFETY: before `ShmemInitStruct` reports a lack of memory, it undoes its work and releases
    // its lock, so the transaction can go on. Any error resets `InterruptHoldoffCount`, which the
    // caller's lock has raised, so the count is restored afterwards.
    unsafe {
        let held_interrupts = pg_sys::InterruptHoldoffCount;
        let place = PgTryBuilder::new(AssertUnwindSafe(|| {
            let mut found = false;
            let area = pg_sys::ShmemInitStruct(name.as_ptr(), size, &mut found);
            Some((area.cast::<u8>(), found))
        }))
        .catch_when(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, |_| None)
        .execute();
        pg_sys::InterruptHoldoffCount = held_interrupts;
        place
    }
}

/// A number for a destination of this database, which is nearly always unique across databases.
pub(super) fn number(destination: i32) -> u32 {
    // SAFETY: set when the backend started.
    let database = unsafe { pg_sys::MyDatabaseId }.to_u32();
    (database.wrapping_mul(0x9e37_79b1) >> 1).wrapping_add(destination as u32)
}
