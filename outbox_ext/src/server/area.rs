//! Areas of shared memory, which need no preloading.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;

use pgrx::{PgSqlErrorCode, PgTryBuilder, pg_sys};

use super::segment;

/// Finds a small area. The first backend to ask zeroes it and calls `set_up`.
///
/// It lies in the server's spare shared memory, where an enqueue that waited for an upgrade looks
/// for it too. A flood of locks can use that up until the server restarts, and then it gets a segment.
/// A new layout needs a new name, since the old area stays until the server restarts.
pub(super) fn area(name: &CStr, size: usize, set_up: impl FnOnce(*mut u8)) -> *mut u8 {
    find(size, set_up, || {
        in_spare_memory(name, size).unwrap_or_else(|| segment::find(name, size))
    })
}

/// The same for an area that is too large for the spare memory.
pub(super) fn large_area(name: &CStr, size: usize) -> *mut u8 {
    find(size, |_| {}, || segment::find(name, size))
}

/// `place` gives the area, and whether it was there before.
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

/// None if there is no room. That lasts, since the server never frees this memory.
fn in_spare_memory(name: &CStr, size: usize) -> Option<(*mut u8, bool)> {
    // SAFETY: before `ShmemInitStruct` reports a lack of memory, it undoes its work and releases its
    // lock, so the transaction can go on. Any error resets the count that our own lock has raised.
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

/// Tells destinations apart across databases, nearly always.
pub(super) fn number(destination: i32) -> u32 {
    // SAFETY: set when the backend started.
    let database = unsafe { pg_sys::MyDatabaseId }.to_u32();
    (database.wrapping_mul(0x9e37_79b1) >> 1).wrapping_add(destination as u32)
}
