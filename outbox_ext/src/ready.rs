//! `_ready`: entries that no claim has dealt with yet, and the scan that finds every one of them.

use std::collections::VecDeque;
use std::ffi::CStr;

use crate::cursor::ReadyCursor;
use crate::lane::Lanes;
use crate::range_set::{SPAN_GAP, Span};
use crate::server::in_flight::IdInFlight;
use crate::server::scan::{Bound, Scan, SnapshotType, Visibility};
use crate::server::session::{self, Snapshot};
use crate::server::table::{Table, Tid};
use crate::server::value::Time;
use crate::{digest, ids};

pub const TABLE: &CStr = c"_ready";

/// Entries whose key is leased usually stay here, since the lease ends in a moment and moving them
/// costs more than passing them again. A scan that passes more than this many moves them.
pub const MOST_PASSED: usize = 16_384;

const ID: usize = 0;
const LANE: usize = 1;

/// Draws an id and queues it, unless `keep` then says no.
pub fn admit(
    destination: i32,
    key: Option<&str>,
    not_before: Option<Time>,
    keep: impl FnOnce(i64) -> bool,
) -> Option<i64> {
    if let Some(time) = not_before.filter(|time| *time > session::now()) {
        let id = ids::draw();
        return keep(id)
            .then(|| Lanes::write(destination).schedule(id, time))
            .map(|()| id);
    }
    let table = Table::write(TABLE);
    let in_flight = IdInFlight::begin();
    let id = ids::draw();
    in_flight.drew(id);
    let tid = table.insert(&[
        id.into(),
        digest::lane(id, key, not_before).into(),
        destination.into(),
    ]);
    drop(in_flight);
    if !keep(id) {
        table.delete(tid);
        return None;
    }
    Some(id)
}

#[derive(Clone, Copy)]
pub struct Ready {
    pub id: i64,
    pub lane: i64,
    pub tid: Tid,
    /// Another open transaction is removing it.
    pub contended: bool,
}

/// Returns the rows that a snapshot sees, in the order of their ids, and moves the bookmark along.
pub struct ReadyScan<'a> {
    scan: Scan<'a>,
    snapshot: &'a Snapshot,
    destination: i32,
    deadline: Time,
    /// Sorted and disjoint. The first is being scanned, and the last has no end.
    todo: VecDeque<Span>,
    positioned: bool,
    steps: u32,
    horizon: i64,
    cursor: ReadyCursor,
}

impl<'a> ReadyScan<'a> {
    pub fn new(
        table: &'a Table,
        snapshot: &'a Snapshot,
        destination: i32,
        mut cursor: ReadyCursor,
        deadline: Time,
    ) -> Self {
        let mut spans = std::mem::take(&mut cursor.left);
        spans.extend(
            cursor
                .uncommitted
                .extract_if(|xid, _| !snapshot.is_running(*xid))
                .map(|(_, span)| span),
        );
        spans.push(Span {
            first: cursor.tail,
            last: i64::MAX,
        });
        spans.sort_unstable();
        let mut todo = VecDeque::<Span>::new();
        for span in spans {
            match todo.back_mut() {
                Some(last) if span.first <= last.last.saturating_add(SPAN_GAP) => {
                    last.last = last.last.max(span.last)
                }
                _ => todo.push_back(span),
            }
        }
        let horizon = ids::horizon();
        let bounds = [Bound::Equal(0), Bound::AtLeast(1), Bound::AtMost(1)];
        let scan = table.scan(c"_ready_pkey", SnapshotType::Any, &bounds);
        ReadyScan {
            scan,
            snapshot,
            destination,
            deadline,
            todo,
            positioned: false,
            steps: 0,
            horizon,
            cursor,
        }
    }

    /// The next row, which the scan then forgets unless the caller [leaves](Self::leave) it.
    /// None at the end, and at the deadline.
    pub fn next(&mut self) -> Option<Ready> {
        while let Some(span) = self.todo.front_mut() {
            self.steps += 1;
            if self.steps.is_multiple_of(4096) && session::now() > self.deadline {
                return None;
            }
            if !std::mem::replace(&mut self.positioned, true) {
                self.scan
                    .seek(&[self.destination.into(), span.first.into(), span.last.into()]);
            }
            let Some(row) = self.scan.next() else {
                self.todo.pop_front();
                self.positioned = false;
                continue;
            };
            let id = row.number(ID);
            span.first = id.saturating_add(1);
            match row.visibility(self.snapshot) {
                Visibility::Visible => {
                    return Some(Ready {
                        id,
                        lane: row.number(LANE),
                        tid: row.tid(),
                        contended: row.is_contended(),
                    });
                }
                Visibility::Pending(xid) => {
                    let span = self.cursor.uncommitted.entry(xid).or_insert(Span {
                        first: id,
                        last: id,
                    });
                    *span = Span {
                        first: span.first.min(id),
                        last: span.last.max(id),
                    };
                }
                Visibility::Dead => {}
            }
        }
        None
    }

    /// The row stays in the table, so the next scan must find it again.
    pub fn leave(&mut self, id: i64) {
        match self.cursor.left.last_mut() {
            Some(span) if (span.first..=span.last.saturating_add(SPAN_GAP)).contains(&id) => {
                span.last = span.last.max(id)
            }
            _ => self.cursor.left.push(Span {
                first: id,
                last: id,
            }),
        }
    }

    /// Whether the scan stopped at its deadline or was not run to its end.
    pub fn is_unfinished(&self) -> bool {
        !self.todo.is_empty()
    }

    pub fn into_cursor(mut self) -> ReadyCursor {
        let unseen = self.todo.pop_back().map_or(i64::MAX, |tail| tail.first);
        // What lies below the old tail was stored long ago, whatever is being announced now.
        self.cursor.tail = unseen.min(self.horizon.max(self.cursor.tail));
        self.cursor.left.extend(self.todo);
        self.cursor
    }
}
