//! Finding the lanes whose first entry may be sent now.

use super::{DUE_AT, Lane, Lanes, read};
use crate::server::scan::Visibility;
use crate::server::session::{self, Snapshot};
use crate::server::value::Time;
use crate::trail::{Route, Step, Trail};

/// A lane is stored a moment after its due time was computed, so the bookmark stays this far back...
const MARGIN: i64 = 1_000_000;
/// ...and is dropped this often. A lane that it hides is late, never out of order.
const RECHECK: i64 = 60_000_000;

const ALL: Route = Route {
    index: c"_lane_due",
    position: |row| row.get(DUE_AT).time().unwrap_or(Time::MAX).0,
    to_value: |micros| Time(micros).into(),
};
const UNTRIED: Route = Route {
    index: c"_lane_untried",
    ..ALL
};

#[derive(Clone, Default)]
pub struct DueMark {
    all: Trail,
    untried: Trail,
    begun: Option<Time>,
}

impl DueMark {
    fn drop_if_old(&mut self) {
        let now = session::now();
        if !self
            .begun
            .is_some_and(|begun| (begun..begun.plus(RECHECK)).contains(&now))
        {
            *self = DueMark {
                begun: Some(now),
                ..DueMark::default()
            };
        }
    }
}

impl Lanes {
    /// Up to `limit` lanes that are due and `wanted`, longest due first, and when the next one will be due.
    pub fn due(
        &self,
        snapshot: &Snapshot,
        mark: &mut DueMark,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> (Vec<Lane>, Time) {
        mark.drop_if_old();
        self.walk(&ALL, &mut mark.all, snapshot, limit, wanted)
    }

    /// The same among the untried lanes, however many retries have been due for longer.
    pub fn due_untried(
        &self,
        snapshot: &Snapshot,
        mark: &mut DueMark,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> Vec<Lane> {
        mark.drop_if_old();
        self.walk(&UNTRIED, &mut mark.untried, snapshot, limit, wanted)
            .0
    }

    fn walk(
        &self,
        route: &Route,
        trail: &mut Trail,
        snapshot: &Snapshot,
        limit: usize,
        wanted: impl Fn(&Lane) -> bool,
    ) -> (Vec<Lane>, Time) {
        let now = session::now();
        let (mut due, mut next_due) = (Vec::new(), Time::MAX);
        trail.walk(
            &self.lanes,
            route,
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
