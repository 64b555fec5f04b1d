//! Finding the lanes whose first entry may be sent now.
//!
//! The index of due times collects dead rows, as `_ready` does, so this scan has a low-water mark
//! too. That mark is not exact, because a lane is stored a moment after its due time was computed,
//! and because the clock may be set back. A lane that the mark hides is delivered late, but never
//! out of order.
//!
//! Without the mark, a claim behind 30,000 dead lanes takes 13 ms instead of 0.7.

use super::{DUE_AT, Lane, Lanes, read};
use crate::range_set::{IndexOrder, RangeSet, Step};
use crate::server::scan::Visibility;
use crate::server::session::{self, Snapshot};
use crate::server::value::Time;

/// How many microseconds the low-water mark stays behind the clock.
const MARGIN: i64 = 1_000_000;
/// How often the scan starts over from the beginning, to find any lane that the mark has hidden.
const RECHECK: i64 = 60_000_000;

const ALL: IndexOrder = IndexOrder {
    index: c"_lane_due",
    position: |row| row.get(DUE_AT).time().unwrap_or(Time::MAX).0,
    to_value: |micros| Time(micros).into(),
};
const UNTRIED: IndexOrder = IndexOrder {
    index: c"_lane_untried",
    ..ALL
};

#[derive(Clone, Default)]
pub struct DueCursor {
    all: RangeSet,
    untried: RangeSet,
    begun: Option<Time>,
}

impl DueCursor {
    fn drop_if_old(&mut self) {
        let now = session::now();
        if !self
            .begun
            .is_some_and(|begun| (begun..begun.plus(RECHECK)).contains(&now))
        {
            *self = DueCursor {
                begun: Some(now),
                ..DueCursor::default()
            };
        }
    }
}

impl Lanes {
    /// Returns lanes that are due, longest due first, until their weights add up to `limit`. A lane
    /// of weight 0 is left out. Also returns the time at which the next lane will be due.
    pub fn due(
        &self,
        snapshot: &Snapshot,
        cursor: &mut DueCursor,
        limit: usize,
        weigh: impl FnMut(&Lane) -> usize,
    ) -> (Vec<Lane>, Time) {
        cursor.drop_if_old();
        self.walk(&ALL, &mut cursor.all, snapshot, limit, weigh)
    }

    /// Like [`Self::due`], but only for untried lanes. They have an index of their own, so that no
    /// number of retries can hide them.
    pub fn due_untried(
        &self,
        snapshot: &Snapshot,
        cursor: &mut DueCursor,
        limit: usize,
        weigh: impl FnMut(&Lane) -> usize,
    ) -> Vec<Lane> {
        cursor.drop_if_old();
        self.walk(&UNTRIED, &mut cursor.untried, snapshot, limit, weigh)
            .0
    }

    fn walk(
        &self,
        order: &IndexOrder,
        ranges: &mut RangeSet,
        snapshot: &Snapshot,
        limit: usize,
        mut weigh: impl FnMut(&Lane) -> usize,
    ) -> (Vec<Lane>, Time) {
        let now = session::now();
        let (mut due, mut weights, mut next_due) = (Vec::new(), 0, Time::MAX);
        ranges.walk(
            &self.lanes,
            order,
            self.destination,
            now.plus(-MARGIN).0,
            |row| {
                let (visibility, lane) = (row.visibility(snapshot), read(row));
                match lane.due_at {
                    _ if visibility == Visibility::Dead => return Step::Dead,
                    _ if weights >= limit => return Step::Stop,
                    Some(due_at) if due_at > now => {
                        next_due = due_at;
                        return Step::Stop;
                    }
                    _ if visibility == Visibility::Visible => {
                        let weight = weigh(&lane);
                        weights += weight;
                        due.extend((weight > 0).then_some(lane));
                    }
                    _ => {}
                }
                Step::Live
            },
        );
        (due, next_due)
    }
}
