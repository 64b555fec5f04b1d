//! Finding the lanes whose first entry may be sent now.

use super::{DUE_AT, Lane, Lanes, read};
use crate::range_set::{IndexOrder, RangeSet, Step};
use crate::server::scan::Visibility;
use crate::server::session::{self, Snapshot};
use crate::server::value::Time;

/// A lane is stored a moment after its due time was computed, so the bookmark stays this far back...
const MARGIN: i64 = 1_000_000;
/// ...and is dropped this often. A lane that it hides is late, never out of order.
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
    /// Up to `limit` lanes that are due and `wanted`, longest due first, and when the next one will be due.
    pub fn due(
        &self,
        snapshot: &Snapshot,
        cursor: &mut DueCursor,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> (Vec<Lane>, Time) {
        cursor.drop_if_old();
        self.walk(&ALL, &mut cursor.all, snapshot, limit, wanted)
    }

    /// The same among the untried lanes, however many retries have been due for longer.
    pub fn due_untried(
        &self,
        snapshot: &Snapshot,
        cursor: &mut DueCursor,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> Vec<Lane> {
        cursor.drop_if_old();
        self.walk(&UNTRIED, &mut cursor.untried, snapshot, limit, wanted)
            .0
    }

    fn walk(
        &self,
        order: &IndexOrder,
        ranges: &mut RangeSet,
        snapshot: &Snapshot,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> (Vec<Lane>, Time) {
        let now = session::now();
        let (mut due, mut next_due) = (Vec::new(), Time::MAX);
        ranges.walk(
            &self.lanes,
            order,
            self.destination,
            now.plus(-MARGIN).0,
            |row| {
                let (visibility, lane) = (row.visibility(snapshot), read(row));
                match lane.due_at {
                    _ if visibility == Visibility::Dead => return Step::Dead,
                    _ if due.len() == limit => return Step::Stop,
                    Some(due_at) if due_at > now => {
                        next_due = due_at;
                        return Step::Stop;
                    }
                    _ if visibility == Visibility::Visible && wanted(&lane) => due.push(lane),
                    _ => {}
                }
                Step::Live
            },
        );
        (due, next_due)
    }
}
