//! `_moved`: the positions of the entries that were moved at their commit.
//!
//! `_ready` and the lanes store positions. Every other entry's position is its id, and no entry has
//! a moved entry's position as its id. `sql/order/positions.sql` explains why entries move.

use std::ffi::CStr;

use crate::server::scan::{Bound, Scan, SnapshotType};
use crate::server::table::Table;

pub const TABLE: &CStr = c"_moved";

const ID: usize = 0;
const POSITION: usize = 1;

/// Looks up rows of `_moved` by position, reusing one index scan.
pub struct Moved<'t>(Scan<'t>);

impl<'t> Moved<'t> {
    pub fn new(table: &'t Table) -> Self {
        let bounds = [Bound::AtLeast(0), Bound::AtMost(0)];
        Moved(table.scan(c"_moved_position", SnapshotType::Current, &bounds))
    }

    /// The id of the entry that was moved to this position, if any was.
    pub fn entry_at(&mut self, position: i64) -> Option<i64> {
        self.0.seek(&[position.into(), position.into()]);
        self.0.next().map(|row| row.number(ID))
    }

    /// The id and position of each entry that was moved to `position` or beyond, by position.
    pub fn from(mut self, position: i64) -> impl Iterator<Item = (i64, i64)> {
        self.0.seek(&[position.into(), i64::MAX.into()]);
        std::iter::from_fn(move || {
            let row = self.0.next()?;
            Some((row.number(ID), row.number(POSITION)))
        })
    }
}
