//! Honouring the triggers and constraints that an administrator or a tool has added to our tables.
//!
//! For example, pg_repack uses a trigger to track changes to a table while it copies the table.
//! Running triggers and constraints needs the executor, which is set up only for a table that has
//! any to run.

use std::ptr::null_mut;

use pgrx::PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
use pgrx::pg_sys::{self, EState, ItemPointerData, Relation, ResultRelInfo, TupleTableSlot};

/// Raises an error if the table has a trigger that direct writes cannot honour: a BEFORE ROW
/// trigger, which could change the write, or a trigger with a transition table, which needs a whole
/// statement.
///
/// # Safety
/// `table` must be open.
pub(super) unsafe fn require_supported(table: Relation) {
    // SAFETY: the descriptor belongs to the open table, and is not kept.
    let Some(triggers) = (unsafe { (*table).trigdesc.as_ref() }) else {
        return;
    };
    if triggers.trig_insert_before_row
        || triggers.trig_delete_before_row
        || triggers.trig_insert_new_table
        || triggers.trig_delete_old_table
    {
        // SAFETY: an open table has its catalog row.
        let name = pgrx::name_data_to_str(unsafe { &(*(*table).rd_rel).relname });
        crate::error::raise(
            ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!(
                "outbox.{name} has a BEFORE ROW trigger or one with a transition table; \
                 drop it, or make it a plain AFTER ROW trigger"
            ),
        );
    }
}

/// Raises the usual error if the row breaks a CHECK or NOT NULL constraint.
///
/// # Safety
/// `table` must be open, and `slot` must hold a row of it with every column filled in.
pub(super) unsafe fn check_constraints(table: Relation, slot: *mut TupleTableSlot) {
    // SAFETY: the slot's arrays are as long as the table's descriptor, which the wrapper does not
    // free.
    unsafe {
        let Some(constraints) = (*(*table).rd_att).constr.as_ref() else {
            return;
        };
        let columns = pgrx::PgTupleDesc::from_pg_unchecked((*table).rd_att);
        let nulls = std::slice::from_raw_parts((*slot).tts_isnull, columns.len());
        let lacks_value = |(column, null): (usize, &bool)| {
            *null && columns.get(column).is_some_and(|it| it.attnotnull)
        };
        if constraints.num_check > 0 || nulls.iter().enumerate().any(lacks_value) {
            as_statement(table, |executor, target| {
                pg_sys::ExecConstraints(target, slot, executor)
            });
        }
    }
}

/// # Safety
/// `table` must be open for writing, and `slot` must hold the row just written to it.
pub(super) unsafe fn after_insert(table: Relation, slot: *mut TupleTableSlot) {
    // SAFETY: the caller vouches for both.
    unsafe {
        if (*table)
            .trigdesc
            .as_ref()
            .is_some_and(|triggers| triggers.trig_insert_after_row)
        {
            as_statement(table, |executor, target| {
                pg_sys::ExecARInsertTriggers(executor, target, slot, null_mut(), null_mut())
            });
        }
    }
}

/// # Safety
/// `table` must be open for writing, and `tid` must be that of the row just deleted from it.
pub(super) unsafe fn after_delete(table: Relation, mut tid: ItemPointerData) {
    // SAFETY: the caller vouches for both.
    unsafe {
        if (*table)
            .trigdesc
            .as_ref()
            .is_some_and(|triggers| triggers.trig_delete_after_row)
        {
            as_statement(table, |executor, target| {
                #[cfg(feature = "pg14")]
                pg_sys::ExecARDeleteTriggers(executor, target, &mut tid, null_mut(), null_mut());
                #[cfg(not(feature = "pg14"))]
                pg_sys::ExecARDeleteTriggers(
                    executor,
                    target,
                    &mut tid,
                    null_mut(),
                    null_mut(),
                    false,
                );
            });
        }
    }
}

/// Gives `step` an executor, and then fires the triggers that it has queued.
///
/// # Safety
/// `table` must be open.
unsafe fn as_statement(table: Relation, step: impl FnOnce(*mut EState, *mut ResultRelInfo)) {
    // SAFETY: the steps are those of logical replication's apply worker. All that they allocate
    // lies in the executor's memory context.
    unsafe {
        let executor = pg_sys::CreateExecutorState();
        let outer = pg_sys::MemoryContextSwitchTo((*executor).es_query_cxt);
        let mut target = ResultRelInfo::default();
        pg_sys::InitResultRelInfo(&mut target, table, 0, null_mut(), 0);
        pg_sys::AfterTriggerBeginQuery();
        step(executor, &mut target);
        pg_sys::AfterTriggerEndQuery(executor);
        pg_sys::ExecResetTupleTable((*executor).es_tupleTable, false);
        pg_sys::ExecCloseResultRelations(executor);
        pg_sys::MemoryContextSwitchTo(outer);
        pg_sys::FreeExecutorState(executor);
    }
}
