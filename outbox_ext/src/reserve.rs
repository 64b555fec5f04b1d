//! Holding an idempotency key or a sequence number for one entry.
//!
//! `_held_key` and `_held_sequence` have the same columns: a digest, the entry, and when it is freed.

use std::ffi::CStr;

use crate::server::scan::{Bound, SnapshotType};
use crate::server::session;
use crate::server::table::{IfBusy, Table};
use crate::server::value::NULL;

const FREE_AT: usize = 2;

pub struct Reservation {
    table: Table,
    index: &'static CStr,
    digest: [u8; 16],
}

impl Reservation {
    pub fn idempotency_key(digest: [u8; 16]) -> Self {
        Reservation {
            table: Table::write(c"_held_key"),
            index: c"_held_key_pkey",
            digest,
        }
    }

    pub fn sequence_no(digest: [u8; 16]) -> Self {
        Reservation {
            table: Table::write(c"_held_sequence"),
            index: c"_held_sequence_pkey",
            digest,
        }
    }

    /// Gives it to the entry `id`. False if another entry holds it. Waits for a transaction that
    /// is taking or freeing it, and locks nothing that a worker needs.
    pub fn take(&self, id: i64) -> bool {
        while self
            .table
            .try_insert(&[self.digest.into(), id.into(), NULL])
            .is_none()
        {
            if self.is_held() {
                return false;
            }
        }
        true
    }

    /// Whether an entry holds it. One whose `dedup_window` has passed is cleared away.
    pub fn is_held(&self) -> bool {
        loop {
            let mut scan = self
                .table
                .scan(self.index, SnapshotType::Dirty, &[Bound::Equal(0)]);
            let Some(row) = scan.seek(&[self.digest.into()]).next() else {
                return false;
            };
            let (writer, tid, free_at) = (row.writer(), row.tid(), row.get(FREE_AT).time());
            drop(scan);
            if let Some(writer) = writer {
                writer.wait();
            } else if free_at.is_none_or(|time| time > session::now()) {
                return true;
            } else if self.table.lock(tid, IfBusy::Wait) {
                self.table.delete(tid);
            }
        }
    }
}
