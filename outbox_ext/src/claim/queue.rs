//! A destination's queue as one claim sees it.

use rustc_hash::FxHashSet;

use crate::cursor::ReadyCursor;
use crate::lane::{Finder, Lane, Lanes};
use crate::ready::{Ready, ReadyScan};
use crate::server::session::Snapshot;
use crate::server::table::Table;
use crate::server::value::Time;

pub struct Queue<'a> {
    pub destination: i32,
    pub ready: &'a Table,
    pub lanes: &'a Lanes,
    pub snapshot: &'a Snapshot,
    pub leased: &'a FxHashSet<i64>,
    /// Whether another transaction is cancelling, replacing or erasing the entry at a position.
    pub is_contended: &'a dyn Fn(i64) -> bool,
    pub deadline: Time,
}

impl<'a> Queue<'a> {
    pub fn scan(&self, from: ReadyCursor) -> ReadyScan<'a> {
        ReadyScan::new(
            self.ready,
            self.snapshot,
            self.destination,
            from,
            self.deadline,
        )
    }

    pub fn finder(&self) -> Finder<'a> {
        self.lanes.finder(self.snapshot)
    }

    /// Whether the lane is not leased, and no other transaction is changing it or its first entry.
    pub fn is_free(&self, lane: &Lane) -> bool {
        !lane.contended && !self.leased.contains(&lane.lane) && !(self.is_contended)(lane.first_id)
    }

    /// Whether the row could be sent now, assuming that its key has no earlier ready row.
    pub fn could_send(&self, finder: &mut Finder, row: &Ready) -> bool {
        !row.contended
            && !self.leased.contains(&row.lane)
            && finder.is_before_parked(row.lane, row.id)
    }
}
