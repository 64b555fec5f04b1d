//! Reading the extension's own tables through a named b-tree index. The planner is not involved, so
//! it cannot choose a bad plan as a table swings between empty and huge.
//!
//! These scans take no predicate locks, so they never make SERIALIZABLE writers conflict.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, TransactionId};

use super::session::{Snapshot, relation};
use super::table::{IfBusy, Table, Tid};
use super::value::{Value, column_type};

/// A comparison on an index column, counted from zero.
#[derive(Clone, Copy)]
pub enum Bound {
    Equal(usize),
    AtLeast(usize),
    AtMost(usize),
}

/// Which row versions a scan returns.
#[derive(Clone, Copy)]
pub enum SnapshotType {
    /// Versions that are live given all commits so far and this transaction's own writes.
    Current,
    /// Like `Current`, plus versions that another transaction is writing; see [`Row::writer`].
    Dirty,
    /// Every version, dead ones too; see [`Row::visibility`].
    Any,
}

/// How a row version appears to a snapshot.
#[derive(PartialEq)]
pub enum Visibility {
    Visible,
    /// Inserted by the given transaction, which was still running when the snapshot was taken.
    Pending(TransactionId),
    Dead,
}

pub struct Scan<'t> {
    table: &'t Table,
    index: pg_sys::Relation,
    scan: pg_sys::IndexScanDesc,
    slot: *mut pg_sys::TupleTableSlot,
    keys: Vec<pg_sys::ScanKeyData>,
    /// Boxed because the scan keeps a pointer to it. In a `Dirty` scan, PostgreSQL also uses it to
    /// report the transaction that is writing the current row.
    snapshot: Box<pg_sys::SnapshotData>,
    started: bool,
}

impl Table {
    /// Prepares a scan. [`Scan::seek`] gives the bounds their values.
    pub fn scan(&self, index: &CStr, snapshot: SnapshotType, bounds: &[Bound]) -> Scan<'_> {
        let mut snapshot = Box::new(pg_sys::SnapshotData {
            snapshot_type: match snapshot {
                SnapshotType::Current => pg_sys::SnapshotType::SNAPSHOT_SELF,
                SnapshotType::Dirty => pg_sys::SnapshotType::SNAPSHOT_DIRTY,
                SnapshotType::Any => pg_sys::SnapshotType::SNAPSHOT_ANY,
            },
            ..Default::default()
        });
        // SAFETY: the index is checked to belong to this table and to have each bound's column.
        // These kinds of snapshot need no field but their type.
        unsafe {
            let name = index.to_string_lossy();
            let index = pg_sys::index_open(relation(index), pg_sys::AccessShareLock as i32);
            if (*(*index).rd_index).indrelid != (*self.relation).rd_id {
                crate::error::mismatch(format!("outbox.{name} is an index of another table"));
            }
            let keys: Vec<_> = bounds.iter().map(|bound| scan_key(index, *bound)).collect();
            #[cfg(not(feature = "pg18"))]
            let scan =
                pg_sys::index_beginscan(self.relation, index, &mut *snapshot, keys.len() as i32, 0);
            #[cfg(feature = "pg18")]
            let scan = pg_sys::index_beginscan(
                self.relation,
                index,
                &mut *snapshot,
                null_mut(),
                keys.len() as i32,
                0,
            );
            let slot = pg_sys::table_slot_create(self.relation, null_mut());
            Scan {
                table: self,
                index,
                scan,
                slot,
                keys,
                snapshot,
                started: false,
            }
        }
    }
}

/// # Safety
/// `index` must be open.
unsafe fn scan_key(index: pg_sys::Relation, bound: Bound) -> pg_sys::ScanKeyData {
    let (column, strategy) = match bound {
        Bound::Equal(column) => (column, pg_sys::BTEqualStrategyNumber),
        Bound::AtLeast(column) => (column, pg_sys::BTGreaterEqualStrategyNumber),
        Bound::AtMost(column) => (column, pg_sys::BTLessEqualStrategyNumber),
    };
    let mut key = pg_sys::ScanKeyData::default();
    // SAFETY: `column_type` checks that the column exists, and our indexes have only key columns.
    unsafe {
        let type_oid = column_type((*index).rd_att, column);
        let operator = pg_sys::get_opfamily_member(
            *(*index).rd_opfamily.add(column),
            type_oid,
            type_oid,
            strategy as i16,
        );
        pg_sys::ScanKeyInit(
            &mut key,
            column as i16 + 1,
            strategy as u16,
            pg_sys::get_opcode(operator),
            0.into(),
        );
    }
    key.sk_subtype = pg_sys::InvalidOid;
    key
}

impl Scan<'_> {
    /// Restarts the scan, with one value for each bound.
    pub fn seek(&mut self, values: &[Value<'static>]) -> &mut Self {
        assert_eq!(values.len(), self.keys.len());
        // SAFETY: each value has its column's type and lives until the call returns.
        unsafe {
            for (key, value) in self.keys.iter_mut().zip(values) {
                let type_oid = column_type((*self.index).rd_att, key.sk_attno as usize - 1);
                key.sk_argument = value
                    .expect(type_oid)
                    .expect("a scan's bound is never NULL");
            }
            pg_sys::index_rescan(
                self.scan,
                self.keys.as_mut_ptr(),
                self.keys.len() as i32,
                null_mut(),
                0,
            );
        }
        self.started = true;
        self
    }

    pub fn next(&mut self) -> Option<Row<'_>> {
        pgrx::check_for_interrupts!();
        // SAFETY: `seek` has given the scan its keys, and the slot was made for this table.
        unsafe {
            self.started = self.started
                && pg_sys::index_getnext_slot(
                    self.scan,
                    pg_sys::ScanDirection::ForwardScanDirection,
                    self.slot,
                );
        }
        self.current()
    }

    /// The row that `next` returned last.
    pub fn current(&self) -> Option<Row<'_>> {
        // SAFETY: the slot is ours.
        let filled = unsafe { u32::from((*self.slot).tts_flags) & pg_sys::TTS_FLAG_EMPTY == 0 };
        (self.started && filled).then_some(Row { scan: self })
    }

    /// The other transaction that is inserting or deleting the row last returned, if any.
    fn writer(&self) -> Option<TransactionId> {
        [self.snapshot.xmin, self.snapshot.xmax]
            .into_iter()
            .find(|xid| *xid != TransactionId::INVALID)
    }
}

impl Drop for Scan<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: all three were made in `Table::scan`, and no `Row` outlives the scan.
            unsafe {
                pg_sys::ExecDropSingleTupleTableSlot(self.slot);
                pg_sys::index_endscan(self.scan);
                pg_sys::index_close(self.index, pg_sys::AccessShareLock as i32);
            }
        }
    }
}

/// The row version that a scan is positioned on. The scan's buffer pin keeps the page in place.
pub struct Row<'s> {
    scan: &'s Scan<'s>,
}

/// Another transaction's unfinished write, which can be waited for once the scan is closed.
pub struct Writer {
    xid: TransactionId,
    speculation: u32,
}

impl Writer {
    pub fn wait(self) {
        // SAFETY: both sleep on a lock of the lock manager, which detects deadlocks.
        unsafe {
            match self.speculation {
                0 => pg_sys::XactLockTableWait(
                    self.xid,
                    null_mut(),
                    null_mut(),
                    pg_sys::XLTW_Oper::XLTW_None,
                ),
                token => pg_sys::SpeculativeInsertionWait(self.xid, token),
            }
        }
    }
}

impl<'s> Row<'s> {
    pub fn get(&self, column: usize) -> Value<'s> {
        let slot = self.scan.slot;
        // SAFETY: `column_type` checks that the column exists; the slot is deformed that far.
        unsafe {
            let type_oid = column_type((*slot).tts_tupleDescriptor, column);
            if (*slot).tts_nvalid as usize <= column {
                pg_sys::slot_getsomeattrs_int(slot, (*(*slot).tts_tupleDescriptor).natts);
            }
            let datum =
                (!*(*slot).tts_isnull.add(column)).then_some(*(*slot).tts_values.add(column));
            Value::new(datum, type_oid)
        }
    }

    /// Reads a `bigint NOT NULL` column.
    pub fn number(&self, column: usize) -> i64 {
        self.get(column).bigint().expect("the column is NOT NULL")
    }

    pub fn tid(&self) -> Tid {
        // SAFETY: the slot holds a row.
        Tid(unsafe { (*self.scan.slot).tts_tid })
    }

    /// Under [`SnapshotType::Dirty`], the other transaction that is inserting or deleting this row,
    /// if any.
    pub fn writer(&self) -> Option<Writer> {
        self.scan.writer().map(|xid| Writer {
            xid,
            speculation: self.scan.snapshot.speculativeToken,
        })
    }

    fn tuple(&self) -> pg_sys::HeapTupleHeader {
        // SAFETY: the table is a heap, so the slot holds a heap tuple.
        unsafe {
            (*(*self.scan.slot.cast::<pg_sys::BufferHeapTupleTableSlot>())
                .base
                .tuple)
                .t_data
        }
    }

    /// The header's flags, inserting transaction and deleting or locking transaction.
    fn header(&self) -> (u32, TransactionId, TransactionId) {
        // SAFETY: the tuple's page is pinned.
        unsafe {
            let header = self.tuple();
            let fields = (*header).t_choice.t_heap;
            (
                u32::from((*header).t_infomask),
                fields.t_xmin,
                fields.t_xmax,
            )
        }
    }

    /// Like `FOR KEY SHARE SKIP LOCKED`.
    pub fn try_lock_key_share(&self) -> bool {
        let mode = pg_sys::LockTupleMode::LockTupleKeyShare;
        self.scan.table.lock_in(mode, self.tid(), IfBusy::Skip)
    }

    /// Whether this transaction or one of its subtransactions has inserted the row, and has not
    /// updated it since.
    pub fn is_own_insert(&self) -> bool {
        let (flags, inserter, _) = self.header();
        // SAFETY: compares the id with those of this backend.
        flags & pg_sys::HEAP_UPDATED == 0
            && unsafe { pg_sys::TransactionIdIsCurrentTransactionId(inserter) }
    }

    pub fn visibility(&self, snapshot: &Snapshot) -> Visibility {
        // SAFETY: the slot holds a row of this table, and the snapshot is registered.
        if unsafe {
            pg_sys::table_tuple_satisfies_snapshot(
                self.scan.table.relation,
                self.scan.slot,
                snapshot.0,
            )
        } {
            return Visibility::Visible;
        }
        let (flags, inserter, _) = self.header();
        // Aborted rows and frozen rows both carry this flag. Neither is pending, and the
        // transaction id of a frozen row is meaningless, so it must not be looked up.
        let decided = flags & pg_sys::HEAP_XMIN_INVALID != 0 || inserter == TransactionId::INVALID;
        // SAFETY: the id is a recent one, since the snapshot takes it to be running.
        unsafe {
            if decided
                || !snapshot.is_running(inserter)
                || pg_sys::TransactionIdIsCurrentTransactionId(inserter)
            {
                return Visibility::Dead;
            }
            Visibility::Pending(pg_sys::SubTransGetTopmostTransaction(inserter))
        }
    }

    /// Whether another running transaction has changed the row, or has locked it exclusively. A
    /// shared lock such as KEY SHARE does not count. The answer is a hint, and may be outdated at
    /// once.
    pub fn is_contended(&self) -> bool {
        let (flags, _, mut locker) = self.header();
        let only_locked = flags & pg_sys::HEAP_XMAX_LOCK_ONLY != 0;
        if flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_COMMITTED) != 0
            || only_locked && flags & pg_sys::HEAP_XMAX_EXCL_LOCK == 0
        {
            return false;
        }
        // SAFETY: `HeapTupleGetUpdateXid` is called only for a multixact that contains an update.
        // The other two calls only look the id up among the running transactions.
        unsafe {
            if flags & pg_sys::HEAP_XMAX_IS_MULTI != 0 {
                locker = if only_locked {
                    TransactionId::INVALID
                } else {
                    pg_sys::HeapTupleGetUpdateXid(self.tuple())
                };
            }
            locker != TransactionId::INVALID
                && pg_sys::TransactionIdIsInProgress(locker)
                && !pg_sys::TransactionIdIsCurrentTransactionId(locker)
        }
    }
}
