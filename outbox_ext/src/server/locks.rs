//! The heavyweight locks that the engine takes by itself.
//!
//! - Each destination has two locks: one keeps it from being dropped, and one is the claim turn.
//!   `pg_locks` shows both as objects of `outbox._destination`.
//! - A restore holds a lock on the view `outbox._restore`, which [`is_restoring`] tests.
//! - [`Reading`] locks several tables without risking a deadlock.

use std::ffi::CStr;

use pgrx::pg_sys::{self, LockAcquireResult};

use super::session::relation;
use super::table::IfBusy;

fn tag(destination: i32, purpose: u16) -> pg_sys::LOCKTAG {
    pg_sys::LOCKTAG {
        // SAFETY: set when the backend started.
        locktag_field1: unsafe { pg_sys::MyDatabaseId }.to_u32(),
        locktag_field2: relation(c"_destination").to_u32(),
        locktag_field3: destination as u32,
        locktag_field4: purpose,
        locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
        locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
    }
}

const EXISTENCE: u16 = 0;
const CLAIMING: u16 = 1;

/// Keeps the destination from being dropped until this transaction ends.
pub fn keep_destination(destination: i32) {
    // SAFETY: a transaction-level lock. Invalidations are processed afterwards, because a
    // transaction that we waited for may have changed the destination.
    unsafe {
        pg_sys::LockAcquire(
            &tag(destination, EXISTENCE),
            pg_sys::AccessShareLock as i32,
            false,
            false,
        );
        pg_sys::AcceptInvalidationMessages();
    }
}

/// Locks out enqueues to the destination until this transaction ends. Does not wait, and returns
/// false if another running transaction has enqueued to the destination.
pub fn try_lock_destination(destination: i32) -> bool {
    // SAFETY: a transaction-level lock, not waited for.
    let result = unsafe {
        pg_sys::LockAcquire(
            &tag(destination, EXISTENCE),
            pg_sys::AccessExclusiveLock as i32,
            false,
            true,
        )
    };
    result != LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
}

/// The lock that makes the claims on a destination run one at a time.
///
/// The turn ends with the call, not with the transaction. So a worker that never commits delays
/// only the keys that it took.
pub struct ClaimTurn(pg_sys::LOCKTAG);

impl ClaimTurn {
    /// Returns `None` if another claim has the turn and `if_busy` is `Skip`.
    pub fn take(destination: i32, if_busy: IfBusy) -> Option<Self> {
        let (tag, mode) = (tag(destination, CLAIMING), pg_sys::ExclusiveLock as i32);
        // SAFETY: a transaction-level lock, so an abort releases it.
        let result = unsafe { pg_sys::LockAcquire(&tag, mode, false, if_busy == IfBusy::Skip) };
        (result != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL).then(|| ClaimTurn(tag))
    }
}

impl Drop for ClaimTurn {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: acquired in `take`, under the same resource owner.
            unsafe { pg_sys::LockRelease(&self.0, pg_sys::ExclusiveLock as i32, false) };
        }
    }
}

/// Whether some transaction is loading rows into the tables; see `sql/install/triggers.sql`.
pub fn is_restoring() -> bool {
    let (view, lock) = (relation(c"_restore"), pg_sys::RowExclusiveLock as i32);
    // SAFETY: the lock is not waited for, and is released only if it was granted.
    unsafe {
        let free = pg_sys::ConditionalLockRelationOid(view, lock);
        if free {
            pg_sys::UnlockRelationOid(view, lock);
        }
        !free
    }
}

/// Read locks on several tables. Taking them never waits for one table while holding another, so it
/// cannot deadlock with a `TRUNCATE` of them all.
pub struct Reading(Vec<pg_sys::Oid>);

const READ: i32 = pg_sys::AccessShareLock as i32;

impl Reading {
    pub fn lock(names: &[&CStr]) -> Self {
        let tables: Vec<_> = names.iter().map(|name| relation(name)).collect();
        let mut awaited = tables[0];
        loop {
            // SAFETY: transaction-level locks, each noted in `held` once it is granted.
            unsafe { pg_sys::LockRelationOid(awaited, READ) };
            let mut held = Reading(vec![awaited]);
            let mut try_lock = |table| {
                // SAFETY: as above.
                let granted = unsafe { pg_sys::ConditionalLockRelationOid(table, READ) };
                held.0.extend(granted.then_some(table));
                granted
            };
            match tables.iter().find(|table| !try_lock(**table)) {
                Some(busy) => awaited = *busy,
                None => return held,
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            for table in &self.0 {
                // SAFETY: acquired in `lock`, under the same resource owner.
                unsafe { pg_sys::UnlockRelationOid(*table, READ) };
            }
        }
    }
}
