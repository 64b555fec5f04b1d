//! Callbacks from the server: for the end of a transaction, and for changes that invalidate this
//! backend's caches.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::SysCacheIdentifier::{AUTHMEMROLEMEM, AUTHOID, PROCOID};
use pgrx::pg_sys::{self, Datum, Oid, SubXactEvent, XactEvent};

use super::session::relation;

/// What to do with this backend's per-transaction state. Only `before_commit` may panic.
#[derive(Clone, Copy)]
pub struct AtEnd {
    /// Called before a commit or `PREPARE TRANSACTION`, after the deferred triggers. It may still
    /// write.
    pub before_commit: fn(),
    pub commit: fn(),
    /// Also called for `PREPARE TRANSACTION`, and when a subtransaction aborts.
    pub roll_back: fn(),
    /// Called after `commit` or `roll_back`, but not for a subtransaction.
    pub ended: fn(),
}

thread_local! {
    static AT_END: Cell<AtEnd> = const {
        Cell::new(AtEnd { before_commit: || {}, commit: || {}, roll_back: || {}, ended: || {} })
    };
    static WATCHED: Cell<[Oid; 2]> = const { Cell::new([Oid::INVALID; 2]) };
    static GENERATION: Cell<u64> = const { Cell::new(0) };
    static RIGHTS_GENERATION: Cell<u64> = const { Cell::new(0) };
}

pub fn install(at_end: AtEnd) {
    AT_END.set(at_end);
    // SAFETY: the callbacks have the right signatures, and a library is never unloaded.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), null_mut());
        pg_sys::RegisterXactCallback(Some(before_commit), null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), null_mut());
        pg_sys::CacheRegisterRelcacheCallback(Some(on_invalidation), Datum::from(0));
        for cache in [AUTHOID, AUTHMEMROLEMEM, PROCOID] {
            pg_sys::CacheRegisterSyscacheCallback(cache as i32, Some(on_rights), Datum::from(0));
        }
    }
}

/// A number that changes whenever this backend's caches and cursors may be outdated: a destination
/// was changed, the tables were restored into or truncated, the id sequence was altered, or the
/// extension was dropped.
pub fn generation() -> u64 {
    let destinations = relation(c"_destination");
    if WATCHED.get()[0] != destinations {
        WATCHED.set([destinations, relation(c"_message_id_seq")]);
        GENERATION.set(GENERATION.get() + 1);
    }
    GENERATION.get()
}

/// A number that changes with the [`generation`], and whenever a role, a role membership or a right
/// on a function changes.
pub fn rights_generation() -> u64 {
    generation() + RIGHTS_GENERATION.get()
}

/// Processes the invalidations that other backends have committed. Taking a table's lock does that
/// too, but only the first time in a transaction.
pub fn catch_up() {
    // SAFETY: allowed wherever a lock could be taken.
    unsafe { pg_sys::AcceptInvalidationMessages() }
}

/// Starts a new [`generation`] in every backend when this transaction commits.
pub fn invalidate_everywhere() {
    // SAFETY: the relation exists.
    unsafe { pg_sys::CacheInvalidateRelcacheByRelid(relation(c"_destination")) }
}

extern "C-unwind" fn on_invalidation(_: Datum, relation: Oid) {
    if relation == Oid::INVALID || WATCHED.get().contains(&relation) {
        GENERATION.set(GENERATION.get() + 1);
    }
}

extern "C-unwind" fn on_rights(_: Datum, _: i32, _: u32) {
    RIGHTS_GENERATION.set(RIGHTS_GENERATION.get() + 1);
}

#[pgrx::pg_guard]
extern "C-unwind" fn before_commit(event: XactEvent::Type, _argument: *mut c_void) {
    if matches!(
        event,
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE
    ) {
        (AT_END.get().before_commit)();
    }
}

extern "C-unwind" fn on_transaction(event: XactEvent::Type, _: *mut c_void) {
    match event {
        XactEvent::XACT_EVENT_COMMIT => (AT_END.get().commit)(),
        XactEvent::XACT_EVENT_ABORT | XactEvent::XACT_EVENT_PREPARE => (AT_END.get().roll_back)(),
        _ => return,
    }
    (AT_END.get().ended)();
    // An abort wakes workers too, because it puts back whatever a claim had taken.
    super::changes::transaction_ended();
    super::in_flight::transaction_ended();
    super::wakeups::transaction_ended();
}

extern "C-unwind" fn on_subtransaction(event: SubXactEvent::Type, _: u32, _: u32, _: *mut c_void) {
    if event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        (AT_END.get().roll_back)();
    }
}
