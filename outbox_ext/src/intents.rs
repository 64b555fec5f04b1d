//! `_intent`: the changes to lanes and leases that other transactions have left to the next claim.
//!
//! `sql/intent/intents.sql` explains them, and has the functions that apply them.

use std::ffi::CStr;

use pgrx::Spi;
use rustc_hash::FxHashSet;

use crate::server::function;
use crate::server::scan::{Bound, SnapshotType};
use crate::server::table::Table;

const TABLE: &CStr = c"_intent";
const LANE: usize = 1;

/// The lanes that have an intent. A claim must pass over them.
///
/// Call this after taking the snapshot, to find the intents of every writer that the snapshot sees.
pub fn lanes(destination: i32) -> FxHashSet<i64> {
    let table = Table::read(TABLE);
    let mut scan = table.scan(c"_intent_pkey", SnapshotType::Current, &[Bound::Equal(0)]);
    scan.seek(&[destination.into()]);
    std::iter::from_fn(|| scan.next().map(|row| row.number(LANE))).collect()
}

/// Applies the intents whose locks are free.
pub fn apply(destination: i32) {
    Spi::run_with_args("SELECT outbox._apply_intents($1)", &[destination.into()])
        .expect("SPI failed");
}

/// Whether [`apply`] would change anything.
pub fn can_apply(destination: i32) -> bool {
    function::call(c"_can_apply_intents", [destination.into()]).boolean() == Some(true)
}
