//! Range sets: walking the live rows of `_lease` or `_lane` in index order, while stepping over
//! each dead row only once.
//!
//! A low-water mark alone is not enough. It could not move past a long-lived row, and every walk
//! would step over the growing number of dead rows after that row. So the mark moves on, and the
//! live rows below it are remembered as spans.

use crate::server::scan::{Bound, Row, SnapshotType};
use crate::server::table::Table;
use crate::server::value::Value;

/// Rows this close together are remembered as one span, because stepping over a few dead rows is
/// cheaper than a new descent of the b-tree.
pub const SPAN_GAP: i64 = 32;

/// The positions from `first` to `last`, both included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

/// An index on `destination_id` and a position, which is a lease number or a due time.
pub struct IndexOrder {
    pub index: &'static std::ffi::CStr,
    pub position: fn(&Row) -> i64,
    pub to_value: fn(i64) -> Value<'static>,
}

/// What the visitor of [`RangeSet::walk`] says about a row.
pub enum Step {
    Dead,
    Live,
    /// End the walk before this row. The next walk visits the row again.
    Stop,
}

/// Every live row is in one of the spans, or at or after `low_water`.
#[derive(Clone)]
pub struct RangeSet {
    spans: Vec<Span>,
    /// The low-water mark.
    pub low_water: i64,
}

impl Default for RangeSet {
    fn default() -> Self {
        RangeSet {
            spans: Vec::new(),
            low_water: i64::MIN,
        }
    }
}

impl RangeSet {
    /// Calls `visit` for each row in the spans and from the low-water mark on, in index order, and
    /// remembers where the live rows are.
    ///
    /// The mark advances to the last row visited, but not beyond `horizon`. So a row that is
    /// inserted later is sure to be found only if it lies at or after `horizon`, or at or after the
    /// last row that exists during this walk.
    pub fn walk(
        &mut self,
        table: &Table,
        order: &IndexOrder,
        destination: i32,
        horizon: i64,
        mut visit: impl FnMut(&Row) -> Step,
    ) {
        let mut scan = table.scan(
            order.index,
            SnapshotType::Any,
            &[Bound::Equal(0), Bound::AtLeast(1), Bound::AtMost(1)],
        );
        let mut todo = std::mem::take(&mut self.spans);
        todo.push(Span {
            first: self.low_water,
            last: i64::MAX,
        });
        let (mut todo, mut reached) = (todo.into_iter(), self.low_water);
        'walk: while let Some(span) = todo.next() {
            scan.seek(&[
                destination.into(),
                (order.to_value)(span.first),
                (order.to_value)(span.last),
            ]);
            let mut dead_in_a_row = SPAN_GAP;
            while let Some(row) = scan.next() {
                let position = (order.position)(&row);
                reached = reached.max(position);
                match visit(&row) {
                    Step::Dead => dead_in_a_row += 1,
                    Step::Live => self.keep(
                        position,
                        position,
                        std::mem::take(&mut dead_in_a_row) < SPAN_GAP,
                    ),
                    Step::Stop => {
                        self.keep(position, span.last, false);
                        self.spans.extend(todo);
                        break 'walk;
                    }
                }
            }
        }
        self.low_water = reached.min(horizon).max(self.low_water);
        self.spans.retain_mut(|span| {
            span.last = span.last.min(self.low_water.saturating_sub(1));
            span.first < self.low_water
        });
    }

    /// Remembers a range for the next walk, by extending the last span if the range is near it.
    fn keep(&mut self, first: i64, last: i64, is_near: bool) {
        match self.spans.last_mut() {
            Some(span) if is_near || span.last == first => span.last = last,
            _ => self.spans.push(Span { first, last }),
        }
    }
}
