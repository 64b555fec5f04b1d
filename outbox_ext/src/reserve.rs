//! Reserving an idempotency key or a sequence number for one entry.
//!
//! `_held_key` and `_held_sequence` have the same columns: the digest, the entry's id, and the time
//! at which the reservation ends.

use std::ffi::CStr;

use crate::server::scan::{Bound, SnapshotType};
use crate::server::session;
use crate::server::table::{IfBusy, Table, Tid};
use crate::server::value::{NULL, Time};

const ENTRY_ID: usize = 1;
const FREE_AT: usize = 2;

pub struct Reservation {
    table: Table,
    index: &'static CStr,
    digest: [u8; 16],
    /// Whether `_key_release` may end the reservation.
    may_be_released: bool,
}

impl Reservation {
    pub fn idempotency_key(digest: [u8; 16]) -> Self {
        Reservation {
            table: Table::write(c"_held_key"),
            index: c"_held_key_pkey",
            digest,
            may_be_released: true,
        }
    }

    pub fn sequence_no(digest: [u8; 16]) -> Self {
        Reservation {
            table: Table::write(c"_held_sequence"),
            index: c"_held_sequence_pkey",
            digest,
            may_be_released: false,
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

    /// Whether an entry has reserved the digest. A reservation that has ended is deleted, and does
    /// not count.
    pub fn is_taken(&self) -> bool {
        while let Some(holder) = self.holder() {
            let released = self
                .may_be_released
                .then(|| released_at(holder.id))
                .flatten();
            let now = session::now();
            if holder
                .free_at
                .into_iter()
                .chain(released)
                .any(|time| time <= now)
            {
                if self.table.lock(holder.tid, IfBusy::Wait) {
                    self.table.delete(holder.tid);
                }
                continue;
            }
            // Read the row again, since `housekeep` may have just moved a release into it.
            let again = self.holder().map(|again| (again.id, again.free_at));
            if again == Some((holder.id, holder.free_at)) {
                return true;
            }
        }
        false
    }

    /// The digest's row, once no other transaction is inserting or deleting it.
    fn holder(&self) -> Option<Holder> {
        loop {
            let mut scan = self
                .table
                .scan(self.index, SnapshotType::Dirty, &[Bound::Equal(0)]);
            let row = scan.seek(&[self.digest.into()]).next()?;
            let Some(writer) = row.writer() else {
                return Some(Holder {
                    tid: row.tid(),
                    id: row.number(ENTRY_ID),
                    free_at: row.get(FREE_AT).time(),
                });
            };
            drop(scan);
            writer.wait();
        }
    }
}

struct Holder {
    tid: Tid,
    id: i64,
    free_at: Option<Time>,
}

/// When the entry's idempotency key is free, if a worker could only note that. See
/// `sql/replace/release_keys.sql`.
fn released_at(id: i64) -> Option<Time> {
    let table = Table::read(c"_key_release");
    let bounds = [Bound::Equal(0)];
    let mut scan = table.scan(c"_key_release_pkey", SnapshotType::Current, &bounds);
    scan.seek(&[id.into()]).next()?.get(1).time()
}
