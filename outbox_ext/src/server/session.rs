//! The clock, snapshots and the state of the current transaction.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid, TransactionId};

use super::value::Time;

/// The wall clock, not the start of the transaction.
pub fn now() -> Time {
    // SAFETY: reads the system clock.
    Time(unsafe { pg_sys::GetCurrentTimestamp() })
}

pub fn statement_timeout_micros() -> Option<i64> {
    // SAFETY: reads a setting of this backend.
    let millis = unsafe { pg_sys::StatementTimeout };
    (millis > 0).then(|| i64::from(millis) * 1000)
}

/// The OID of a table, index or sequence of the extension. It is looked up on each use, so that no
/// cached OID outlives `DROP EXTENSION`.
pub(super) fn relation(name: &CStr) -> Oid {
    // SAFETY: catalog look-ups with NUL-terminated names.
    let oid = unsafe {
        pg_sys::get_relname_relid(
            name.as_ptr(),
            pg_sys::get_namespace_oid(c"outbox".as_ptr(), false),
        )
    };
    if oid == Oid::INVALID {
        crate::error::mismatch(format!("outbox.{} does not exist", name.to_string_lossy()));
    }
    oid
}

/// Whether the extension has a table, index or sequence of this name.
pub fn has_relation(name: &CStr) -> bool {
    // SAFETY: catalog look-ups with NUL-terminated names.
    unsafe {
        let schema = pg_sys::get_namespace_oid(c"outbox".as_ptr(), true);
        pg_sys::get_relname_relid(name.as_ptr(), schema) != Oid::INVALID
    }
}

/// Runs `step` with an active snapshot. No statement supplies one during a commit, but SQL
/// functions, triggers and TOASTed values need it.
pub fn with_snapshot(step: impl FnOnce()) {
    // SAFETY: a transaction is running. If `step` fails, the abort clears the stack of snapshots.
    unsafe { pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot()) };
    step();
    // SAFETY: pushed above.
    unsafe { pg_sys::PopActiveSnapshot() };
}

/// Runs `step`, and then frees the memory that the server has allocated for it. `step` must not
/// keep a [`Value`](super::value::Value) that it has made.
pub fn in_scratch_memory(step: impl FnOnce()) {
    // SAFETY: the new context is a child of the current one, so an abort frees it too. It is
    // deleted only after switching back.
    unsafe {
        let scratch = pg_sys::AllocSetContextCreateInternal(
            pg_sys::CurrentMemoryContext,
            c"outbox scratch".as_ptr(),
            pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
        );
        let outer = pg_sys::MemoryContextSwitchTo(scratch);
        step();
        pg_sys::MemoryContextSwitchTo(outer);
        pg_sys::MemoryContextDelete(scratch);
    }
}

pub fn require_writable(function: &CStr) {
    // SAFETY: both only raise an error, with a NUL-terminated name.
    unsafe {
        pg_sys::PreventCommandIfReadOnly(function.as_ptr());
        pg_sys::PreventCommandIfParallelMode(function.as_ptr());
    }
}

/// Raises an error unless the transaction is READ COMMITTED and can write. Workers must see each
/// other's latest commits.
pub fn require_worker_transaction() {
    // SAFETY: reads a setting of this backend.
    if !is_read_committed() || unsafe { pg_sys::XactReadOnly } {
        super::function::call(c"_require_read_committed", []);
    }
    require_writable(c"an outbox worker function");
}

/// Lets later commands of this transaction see, lock and delete what it has written so far.
pub fn next_command() {
    // SAFETY: allowed anywhere in a volatile function; SPI does the same.
    unsafe { pg_sys::CommandCounterIncrement() }
}

/// What had committed at one moment, plus this transaction's own writes.
pub struct Snapshot(pub(super) pg_sys::Snapshot);

impl Snapshot {
    pub fn take() -> Self {
        next_command();
        // SAFETY: registering copies the snapshot and keeps it until `drop` or the abort.
        Snapshot(unsafe { pg_sys::RegisterSnapshot(pg_sys::GetLatestSnapshot()) })
    }

    /// Whether that transaction had not yet ended when the snapshot was taken.
    pub fn is_running(&self, xid: TransactionId) -> bool {
        // SAFETY: the snapshot is registered.
        unsafe { pg_sys::XidInMVCCSnapshot(xid, self.0) }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: registered in `take`, under the same resource owner.
            unsafe { pg_sys::UnregisterSnapshot(self.0) }
        }
    }
}

/// The role whose rights apply at this moment. In a `SECURITY DEFINER` function, that is the
/// function's owner.
pub fn current_role() -> Oid {
    // SAFETY: reads this backend's state.
    unsafe { pg_sys::GetUserId() }
}

/// The role that logged in, or the role chosen with `SET ROLE`. `SECURITY DEFINER` does not change
/// it.
pub fn session_role() -> Oid {
    // SAFETY: reads this backend's state.
    unsafe { pg_sys::GetOuterUserId() }
}

pub fn role_name(role: Oid) -> pg_sys::NameData {
    // SAFETY: the look-up gives a NUL-terminated name, or raises an error.
    to_name(unsafe { CStr::from_ptr(pg_sys::GetUserNameFromId(role, false)) })
}

pub fn to_name(text: &CStr) -> pg_sys::NameData {
    let mut name = pg_sys::NameData::default();
    // SAFETY: copies at most what a name holds, and ends it with NUL.
    unsafe { pg_sys::namestrcpy(&mut name, text.as_ptr()) };
    name
}

/// Whether each statement sees the latest commits.
pub fn is_read_committed() -> bool {
    // SAFETY: reads a setting of this backend.
    unsafe { pg_sys::XactIsoLevel <= pg_sys::XACT_READ_COMMITTED as i32 }
}

pub fn is_in_trigger() -> bool {
    // SAFETY: the function takes no arguments, and returns an integer.
    let depth = unsafe { pgrx::direct_function_call::<i32>(pg_sys::pg_trigger_depth, &[]) };
    depth.is_some_and(|depth| depth > 0)
}
