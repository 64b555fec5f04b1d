//! Acknowledging a whole lease, for `exchange`.
//!
//! Usually no entry of the lease has met trouble or has an idempotency key. Deleting the lease
//! and writing receipts is then all there is to do, and this module does it. Any other lease goes
//! to `outbox._finish_whole`, which has the rules. Sending every lease there would cost PostgreSQL
//! 1.7 times the CPU at 500 entries a second.

use pgrx::Spi;

use crate::leases::{self, DESTINATION_ID, IDS};
use crate::server::scan::{Bound, SnapshotType};
use crate::server::table::{IfBusy, Table};
use crate::server::{session, wakeups};

/// Returns false if the lease still exists, because another transaction has locked one of its keys.
/// With `only_on`, a lease of any other destination goes to SQL, which checks the caller's rights.
pub fn whole_lease(lease_id: [u8; 16], only_on: Option<i32>) -> bool {
    with_receipts_alone(lease_id, only_on).is_some()
        || Spi::connect_mut(|client| {
            let lease_id = pgrx::Uuid::from_bytes(lease_id).into();
            client
                .update("SELECT outbox._finish_whole($1)", None, &[lease_id])?
                .first()
                .get_one()
        })
        .expect("SPI failed")
            == Some(true)
}

/// Returns `None`, and changes no row, if the lease needs more than receipts.
fn with_receipts_alone(lease_id: [u8; 16], only_on: Option<i32>) -> Option<()> {
    let table = Table::write(leases::TABLE);
    let mut scan = table.scan(c"_lease_pkey", SnapshotType::Current, &[Bound::Equal(0)]);
    let row = scan.seek(&[lease_id.into()]).next()?;
    let (destination, mut ids, tid) = (
        row.get(DESTINATION_ID).int()?,
        row.get(IDS).bigints()?,
        row.tid(),
    );
    only_on
        .is_none_or(|only| only == destination)
        .then_some(())?;
    // Any lock on the row makes this fail, an operator's too. An entry that an operator has
    // withdrawn before now has a row in `_state`.
    table.lock(tid, IfBusy::Skip).then_some(())?;
    ids.sort_unstable();
    let range = [(*ids.first()?).into(), (*ids.last()?).into()];
    let has_rows_in_range = |table, index| {
        let table = Table::read(table);
        table
            .scan(
                index,
                SnapshotType::Current,
                &[Bound::AtLeast(0), Bound::AtMost(0)],
            )
            .seek(&range)
            .next()
            .is_some()
    };
    if has_rows_in_range(c"_state", c"_state_pkey")
        || has_rows_in_range(c"_held_key", c"_held_key_entry")
        || has_rows_in_range(c"_keyed_copy", c"_keyed_copy_pkey")
    {
        return None;
    }
    table.delete(tid);

    let (receipts, now) = (Table::write(c"_receipt"), session::now());
    for bucket in ids.chunk_by(|a, b| a >> 6 == b >> 6) {
        let mask = bucket.iter().fold(0i64, |mask, id| mask | 1 << (id & 63));
        receipts.insert(&[
            (bucket[0] >> 6).into(),
            mask.into(),
            now.into(),
            destination.into(),
        ]);
    }
    wakeups::wake_at_end(destination);
    Some(())
}
