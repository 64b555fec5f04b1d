//! The extension's sequences.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use super::session::relation;

unsafe extern "C-unwind" {
    fn nextval_internal(sequence: Oid, check_permissions: bool) -> i64;
}

/// `FormData_pg_sequence_data`, the one row of a sequence.
#[repr(C)]
struct Position {
    last_value: i64,
    log_count: i64,
    is_called: bool,
}

pub fn next_value(sequence: &CStr) -> i64 {
    let sequence = relation(sequence);
    // SAFETY: the boundary turns an error into a panic, and the closure owns nothing to drop.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| nextval_internal(sequence, false)) }
}

/// The sequence's position. Every value drawn so far is at most this, and the next will be above
/// it.
///
/// This reads the sequence's page directly. `pg_sequence_last_value` would keep its lock until the
/// end of the transaction, and a sleeping `wait` would then deadlock with
/// `TRUNCATE ... RESTART IDENTITY`.
pub fn last_value(sequence: &CStr) -> i64 {
    let lock = pg_sys::AccessShareLock as i32;
    // SAFETY: a sequence is one page with one row, read here under the lock that `nextval` takes.
    let position = unsafe {
        let sequence = pg_sys::relation_open(relation(sequence), lock);
        assert_eq!(
            (*(*sequence).rd_rel).relkind as u8,
            pg_sys::RELKIND_SEQUENCE
        );
        let buffer = pg_sys::ReadBuffer(sequence, 0);
        pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
        let page = pg_sys::BufferGetPage(buffer);
        let row = pg_sys::PageGetItem(page, pg_sys::PageGetItemId(page, 1))
            .cast::<pg_sys::HeapTupleHeaderData>();
        let position = row.byte_add((*row).t_hoff.into()).cast::<Position>().read();
        pg_sys::UnlockReleaseBuffer(buffer);
        pg_sys::relation_close(sequence, lock);
        position
    };
    position.last_value - i64::from(!position.is_called)
}

/// Whether each value drawn is above all earlier values, whichever backend draws it. That takes a
/// positive increment and `CACHE 1`.
pub fn ascends(sequence: &CStr) -> bool {
    // Columns of `pg_sequence`.
    const INCREMENT: i16 = 4;
    const CACHE: i16 = 7;
    let catalog = pg_sys::SysCacheIdentifier::SEQRELID as i32;
    // SAFETY: both columns are `bigint NOT NULL`, and the row is released after reading them.
    unsafe {
        let row = pg_sys::SearchSysCache1(catalog, relation(sequence).into());
        if row.is_null() {
            return false;
        }
        let column =
            |column| pg_sys::SysCacheGetAttr(catalog, row, column, &mut false).value() as i64;
        let ascends = column(INCREMENT) > 0 && column(CACHE) == 1;
        pg_sys::ReleaseSysCache(row);
        ascends
    }
}
