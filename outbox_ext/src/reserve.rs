//! Reserving an idempotency key or a sequence number for one entry.
//!
//! `_held_key` and `_held_sequence` have the same columns: the digest, the entry's id, and the time
//! at which the reservation ends.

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

    /// Reserves the digest for the entry `id`. Returns false if another entry has reserved it.
    ///
    /// Waits for any transaction that is reserving or freeing the digest, and locks nothing that a
    /// worker needs.
    pub fn take(&self, id: i64) -> bool {
        while self
            .table
            .try_insert(&[self.digest.into(), id.into(), NULL])
            .is_none()
        {
            if self.is_taken() {
                return false;
            }
        }
        true
    }

    /// Whether an entry has reserved the digest. A reservation whose `dedup_window` has passed is
    /// deleted, and does not count.
    pub fn is_taken(&self) -> bool {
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
