//! Adding a new row to its table's indexes.
//!
//! This does what `ExecInsertIndexTuples` does, with one difference. The executor compiles the
//! predicate of each partial index once per statement, which for an enqueue means once per row.
//! This module keeps the compiled predicates for the life of the backend.

use std::cell::{Cell, RefCell};

use pgrx::pg_sys::{self, Datum, IndexUniqueCheck, Oid};
use rustc_hash::FxHashMap;

thread_local! {
    static EXECUTOR: Cell<*mut pg_sys::EState> = const { Cell::new(std::ptr::null_mut()) };
    /// An index's definition never changes under its OID, so nothing here goes stale.
    static COMPILED: RefCell<FxHashMap<Oid, *mut pg_sys::IndexInfo>> = RefCell::default();
}

/// Returns false if a unique index reported a possible conflict under `UNIQUE_CHECK_PARTIAL`.
///
/// # Safety
/// `table` must be open for writing, and `slot` must hold the row just written to it.
pub(super) unsafe fn add(
    table: pg_sys::Relation,
    slot: *mut pg_sys::TupleTableSlot,
    check: IndexUniqueCheck::Type,
) -> bool {
    let mut datums = [Datum::from(0); pg_sys::INDEX_MAX_KEYS as usize];
    let mut nulls = [true; pg_sys::INDEX_MAX_KEYS as usize];
    let mut unique = true;
    // SAFETY: each index is locked while in use, the arrays hold the most columns an index can
    // have, and the executor state lives as long as the backend.
    unsafe {
        let executor = executor();
        let context = (*executor).es_per_tuple_exprcontext;
        (*context).ecxt_scantuple = slot;
        let list = pg_sys::RelationGetIndexList(table);
        for position in 0..pg_sys::list_length(list) {
            let oid = pg_sys::list_nth_oid(list, position);
            let info = compiled(oid, executor);
            if !pg_sys::ExecQual((*info).ii_PredicateState, context) {
                continue;
            }
            let index = pg_sys::index_open(oid, pg_sys::RowExclusiveLock as i32);
            if (*(*index).rd_index).indisexclusion {
                crate::error::mismatch("a table of the outbox has an exclusion constraint".into());
            }
            if (*(*index).rd_index).indisready {
                pg_sys::FormIndexDatum(
                    info,
                    slot,
                    executor,
                    datums.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
                let check = if (*info).ii_Unique {
                    check
                } else {
                    IndexUniqueCheck::UNIQUE_CHECK_NO
                };
                // GIN and BRIN store per-statement state in the `IndexInfo`, so each insertion gets
                // a copy of the cached one.
                let mut info = pg_sys::IndexInfo {
                    ii_Context: pg_sys::CurrentMemoryContext,
                    ..*info
                };
                let tid = &raw mut (*slot).tts_tid;
                let accepted = pg_sys::index_insert(
                    index,
                    datums.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                    tid,
                    table,
                    check,
                    false,
                    &mut info,
                );
                unique &= accepted || check != IndexUniqueCheck::UNIQUE_CHECK_PARTIAL;
                #[cfg(any(feature = "pg17", feature = "pg18"))]
                pg_sys::index_insert_cleanup(index, &mut info);
            }
            pg_sys::index_close(index, pg_sys::NoLock as i32);
        }
        pg_sys::list_free(list);
        pg_sys::MemoryContextReset((*context).ecxt_per_tuple_memory);
    }
    unique
}

fn executor() -> *mut pg_sys::EState {
    if EXECUTOR.get().is_null() {
        // SAFETY: the state gets a memory context of its own, which is then given to the backend.
        unsafe {
            let executor = pg_sys::CreateExecutorState();
            pg_sys::MakePerTupleExprContext(executor);
            pg_sys::MemoryContextSetParent((*executor).es_query_cxt, pg_sys::TopMemoryContext);
            EXECUTOR.set(executor);
        }
    }
    EXECUTOR.get()
}

/// # Safety
/// `executor` must come from [`executor`].
unsafe fn compiled(oid: Oid, executor: *mut pg_sys::EState) -> *mut pg_sys::IndexInfo {
    if let Some(info) = COMPILED.with_borrow(|known| known.get(&oid).copied()) {
        return info;
    }
    // SAFETY: everything is copied from the open index into the executor's context, which is never
    // freed.
    unsafe {
        let index = pg_sys::index_open(oid, pg_sys::RowExclusiveLock as i32);
        let outer = pg_sys::MemoryContextSwitchTo((*executor).es_query_cxt);
        let info = pg_sys::BuildIndexInfo(index);
        pg_sys::MemoryContextSwitchTo(outer);
        pg_sys::index_close(index, pg_sys::NoLock as i32);
        (*info).ii_PredicateState = pg_sys::ExecPrepareQual((*info).ii_Predicate, executor);
        COMPILED.with_borrow_mut(|known| known.insert(oid, info));
        info
    }
}
