//! Writing the extension's own tables without the planner, which halves the cost of an enqueue.
//!
//! Writes still honour every index, constraint and AFTER ROW trigger, including any that an
//! administrator adds.

use std::borrow::Cow;
use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, TM_Result};

use super::session::{next_command, relation};
use super::value::{NULL, Value, column_type, spread};
use super::{additions, index};

/// The physical location of a row version.
#[derive(Clone, Copy)]
pub struct Tid(pub(super) pg_sys::ItemPointerData);

/// What to do when another transaction is changing the row.
#[derive(Clone, Copy, PartialEq)]
pub enum IfBusy {
    Wait,
    Skip,
}

pub struct Table {
    pub(super) relation: pg_sys::Relation,
    slot: *mut pg_sys::TupleTableSlot,
    release: pg_sys::LOCKMODE,
}

impl Table {
    /// Opens a table for writing. As for any write, the lock stays until the transaction ends.
    pub fn write(name: &CStr) -> Self {
        let table = Self::open(name, pg_sys::RowExclusiveLock, pg_sys::NoLock);
        // SAFETY: the table is open.
        unsafe { additions::require_supported(table.relation) };
        table
    }

    /// Opens a table for reading. The lock is released when the `Table` is dropped, so that a
    /// sleeping `wait` holds no lock.
    pub fn read(name: &CStr) -> Self {
        Self::open(name, pg_sys::AccessShareLock, pg_sys::AccessShareLock)
    }

    fn open(name: &CStr, lock: u32, release: u32) -> Self {
        // SAFETY: the relation is locked and stays open until `drop`. Scans read heap tuple
        // headers, so any other kind of storage is refused.
        unsafe {
            let relation = pg_sys::table_open(relation(name), lock as i32);
            if (*relation).rd_tableam != pg_sys::GetHeapamTableAmRoutine() {
                crate::error::mismatch(format!(
                    "outbox.{} is not a heap table",
                    name.to_string_lossy()
                ));
            }
            let slot = pg_sys::MakeSingleTupleTableSlot(
                (*relation).rd_att,
                &raw const pg_sys::TTSOpsVirtual,
            );
            Table {
                relation,
                slot,
                release: release as i32,
            }
        }
    }

    pub fn columns(&self) -> usize {
        // SAFETY: the table is open.
        unsafe { (*(*self.relation).rd_att).natts as usize }
    }

    /// The value of a column's `DEFAULT`. Columns are counted from zero.
    pub fn column_default(&self, column: usize) -> Value<'static> {
        // SAFETY: `column_type` checks that the column exists. Evaluating gives a `Const` of that
        // type, in the call's memory context.
        unsafe {
            let type_oid = column_type((*self.relation).rd_att, column);
            let expression = pg_sys::build_column_default(self.relation, column as i32 + 1);
            if expression.is_null() {
                return NULL;
            }
            let constant =
                *pg_sys::evaluate_expr(expression.cast(), type_oid, -1, pg_sys::InvalidOid)
                    .cast::<pg_sys::Const>();
            Value::new(
                (!constant.constisnull).then_some(constant.constvalue),
                type_oid,
            )
        }
    }

    /// Puts the row into the slot and checks its constraints. Further columns stay NULL. A call
    /// that waited for an upgrade finds such columns, if the upgrade has added any.
    fn fill(&self, row: &[Value]) {
        // SAFETY: the slot's arrays were made for this descriptor. The slot is read only before the
        // calling method returns, while `row` is still alive.
        unsafe {
            pg_sys::ExecClearTuple(self.slot);
            let (mut row, columns) = (Cow::Borrowed(row), self.columns());
            if row.len() < columns {
                row.to_mut().resize(columns, NULL);
            }
            spread(
                &row,
                (*self.relation).rd_att,
                (*self.slot).tts_values,
                (*self.slot).tts_isnull,
            );
            pg_sys::ExecStoreVirtualTuple(self.slot);
            additions::check_constraints(self.relation, self.slot);
        }
    }

    pub fn insert(&self, row: &[Value]) -> Tid {
        self.fill(row);
        // SAFETY: the slot holds a row of this open table.
        unsafe {
            pg_sys::simple_table_tuple_insert(self.relation, self.slot);
            index::add(
                self.relation,
                self.slot,
                pg_sys::IndexUniqueCheck::UNIQUE_CHECK_YES,
            );
            additions::after_insert(self.relation, self.slot);
            Tid((*self.slot).tts_tid)
        }
    }

    /// The row that [`insert`](Self::insert) has just written, as one value of the table's type.
    pub fn last_row(&self) -> Value<'_> {
        // SAFETY: inserting has made the slot own its values, and this copies them.
        unsafe {
            assert!((*self.slot).tts_nvalid > 0, "nothing was inserted");
            let row = pg_sys::ExecFetchSlotHeapTupleDatum(self.slot);
            Value::new(Some(row), (*(*self.relation).rd_rel).reltype)
        }
    }

    /// Inserts the row, unless it conflicts in a unique index with a committed or uncommitted row.
    /// Never waits, and never raises a unique violation: this is the speculative insertion behind
    /// `ON CONFLICT DO NOTHING`.
    pub fn try_insert(&self, row: &[Value]) -> Option<Tid> {
        self.fill(row);
        // SAFETY: the slot holds a row of this open table; the steps are those of `ExecInsert`.
        unsafe {
            let xid = pg_sys::GetCurrentTransactionId();
            let token = pg_sys::SpeculativeInsertionLockAcquire(xid);
            let command = pg_sys::GetCurrentCommandId(true);
            pg_sys::table_tuple_insert_speculative(
                self.relation,
                self.slot,
                command,
                0,
                null_mut(),
                token,
            );
            let unique = index::add(
                self.relation,
                self.slot,
                pg_sys::IndexUniqueCheck::UNIQUE_CHECK_PARTIAL,
            );
            pg_sys::table_tuple_complete_speculative(self.relation, self.slot, token, unique);
            pg_sys::SpeculativeInsertionLockRelease(xid);
            if unique {
                additions::after_insert(self.relation, self.slot);
            }
            unique.then_some(Tid((*self.slot).tts_tid))
        }
    }

    /// Deletes the row without waiting. Returns false if another transaction has deleted, changed
    /// or locked it.
    pub fn try_delete(&self, mut tid: Tid) -> bool {
        let mut failure = pg_sys::TM_FailureData::default();
        // SAFETY: a `Tid` comes from a row that this call has seen alive, so vacuum has kept it.
        let result = unsafe {
            let (command, any) = (
                pg_sys::GetCurrentCommandId(true),
                &raw mut pg_sys::SnapshotAnyData,
            );
            pg_sys::table_tuple_delete(
                self.relation,
                &mut tid.0,
                command,
                any,
                null_mut(),
                false,
                &mut failure,
                false,
            )
        };
        if result == TM_Result::TM_Ok {
            // SAFETY: the row was just deleted.
            unsafe { additions::after_delete(self.relation, tid.0) };
        }
        result == TM_Result::TM_Ok
    }

    /// Deletes a row that no other transaction can be changing: this transaction has written the
    /// row, has locked it, or holds another lock that protects it.
    pub fn delete(&self, mut tid: Tid) {
        next_command();
        // SAFETY: as in `try_delete`. It raises an error if the row was changed after all.
        unsafe {
            pg_sys::simple_table_tuple_delete(
                self.relation,
                &mut tid.0,
                &raw mut pg_sys::SnapshotAnyData,
            );
            additions::after_delete(self.relation, tid.0);
        }
    }

    /// Locks this version of a row. Returns false if the version was deleted or replaced, or if it
    /// is busy and `if_busy` is `Skip`.
    pub fn lock(&self, tid: Tid, if_busy: IfBusy) -> bool {
        self.lock_in(pg_sys::LockTupleMode::LockTupleExclusive, tid, if_busy)
    }

    pub(super) fn lock_in(
        &self,
        mode: pg_sys::LockTupleMode::Type,
        mut tid: Tid,
        if_busy: IfBusy,
    ) -> bool {
        next_command();
        let policy = match if_busy {
            IfBusy::Wait => pg_sys::LockWaitPolicy::LockWaitBlock,
            IfBusy::Skip => pg_sys::LockWaitPolicy::LockWaitSkip,
        };
        let mut failure = pg_sys::TM_FailureData::default();
        // SAFETY: as in `try_delete`. The slot only receives the locked row, and is dropped at
        // once.
        unsafe {
            let slot = pg_sys::table_slot_create(self.relation, null_mut());
            let (command, any) = (
                pg_sys::GetCurrentCommandId(true),
                &raw mut pg_sys::SnapshotAnyData,
            );
            let result = pg_sys::table_tuple_lock(
                self.relation,
                &mut tid.0,
                any,
                slot,
                command,
                mode,
                policy,
                0,
                &mut failure,
            );
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            result == TM_Result::TM_Ok
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: both were made in `open`, and scans borrow the table, so none is left.
            unsafe {
                pg_sys::ExecDropSingleTupleTableSlot(self.slot);
                pg_sys::table_close(self.relation, self.release);
            }
        }
    }
}
