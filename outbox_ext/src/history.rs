//! Claims wait while a subscriber gets its history; see `sql/fan_out/history.sql`.

use crate::server::scan::{Bound, SnapshotType};
use crate::server::table::Table;

pub const TABLE: &std::ffi::CStr = c"_history";

const STEP: usize = 1;

/// Ask this after taking a snapshot. If that snapshot sees a live copy, this sees its history.
pub fn is_awaited(destination: i32) -> bool {
    let table = Table::read(TABLE);
    let mut scan = table.scan(c"_history_pkey", SnapshotType::Current, &[Bound::Equal(0)]);
    let row = scan.seek(&[destination.into()]).next();
    row.is_some_and(|row| row.get(STEP).text() != Some("done"))
}
