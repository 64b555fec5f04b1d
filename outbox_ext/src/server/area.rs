//! Areas of the server's spare shared memory, which need no preloading.

use std::ffi::CStr;

use pgrx::pg_sys;

/// Finds an area of shared memory. The first backend to ask zeroes it and calls `set_up`.
///
/// A new layout needs a new name, since the old area stays until the server restarts.
pub(super) fn area(name: &CStr, size: usize, set_up: impl FnOnce(*mut u8)) -> *mut u8 {
    /// `AddinShmemInitLock`, a macro that has had this position since before PostgreSQL 14.
    const INIT_LOCK: usize = 21;
    // SAFETY: the area has that size, and nobody else sees it before the lock is released.
    unsafe {
        let lock = &raw mut (*pg_sys::MainLWLockArray.add(INIT_LOCK)).lock;
        let mut found = false;
        pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
        let area = pg_sys::ShmemInitStruct(name.as_ptr(), size, &mut found).cast::<u8>();
        if !found {
            area.write_bytes(0, size);
            set_up(area);
        }
        pg_sys::LWLockRelease(lock);
        area
    }
}

/// Tells destinations apart across databases, nearly always.
pub(super) fn number(destination: i32) -> u32 {
    // SAFETY: set when the backend started.
    let database = unsafe { pg_sys::MyDatabaseId }.to_u32();
    (database.wrapping_mul(0x9e37_79b1) >> 1).wrapping_add(destination as u32)
}
