//! `_ready`, the queue of entries that no claim has taken or parked yet, and the scan that reads
//! it.
//!
//! An enqueue inserts a row, and a claim deletes it. The scan must return a destination's rows in
//! the order of their ids and must miss none: a missed entry would be overtaken by later entries of
//! its key, or never be sent.
//!
//! # From the naive scan to this one
//!
//! **Naive: scan from the start of the index every time.** This is correct, but a deleted row stays
//! in the index for as long as any old snapshot might see it. While a backup or a long report runs,
//! each claim steps over every row deleted since that snapshot was taken, so claims get slower and
//! slower.
//!
//! **Still naive: remember the last id seen, and start after it.** This is fast, but loses entries,
//! because transactions do not commit in the order of their ids. Writer A draws id 10. Writer B
//! draws id 11 and commits. A scan sees 11 and remembers it. Then A commits, and no scan ever
//! returns to 10.
//!
//! We keep the idea of a remembered starting point, the *low-water mark*
//! ([`ReadyCursor::low_water`]), and close its gaps one by one.
//!
//! 1. **See uncommitted rows too.** The scan reads every row version in the index and tests
//!    visibility itself. So it comes across row 10 while A is still running.
//! 2. **Note those rows, and move on.** If the mark waited at row 10, one long transaction would
//!    pin it, and the dead rows would pile up above it again. Instead the cursor notes one span of
//!    ids for each running writer ([`ReadyCursor::uncommitted`]). The first scan after that writer
//!    has ended reads the span again. Until then the writer's rows need no second visit, however
//!    many there are.
//! 3. **Do not pass an id that is drawn but not yet inserted.** Until A has done its insert, the
//!    index has no row 10 to come across. So [`admit`] announces itself in shared memory before it
//!    draws an id, and removes the announcement after the insert ([`IdInFlight`]). Before a scan
//!    starts, [`ids::horizon`] reads the sequence and then the announcements. Every id below that
//!    horizon is in the index already, or never will be. The mark never advances beyond the
//!    horizon. An announcement lasts for one insert, not for a transaction, so it delays the mark
//!    only for a moment.
//! 4. **Note the rows that stay.** A claim leaves some visible rows in the table, for example
//!    because their key is leased. They would pin the mark too, so they also become spans
//!    ([`ReadyScan::leave`]). So do the spans that a scan had not finished when it stopped.
//! 5. **Keep the new mark only on commit.** A rollback brings back the rows that the claim deleted,
//!    and they would lie below the mark. So [`crate::cursor`] stages a moved cursor until its
//!    transaction commits.
//! 6. **Start over if ids go backwards.** After `setval`, new rows could appear below the mark.
//!    Whoever draws an id that is not above the database's high-water mark invalidates every cursor
//!    ([`ids::draw`]).
//!
//! A scan therefore reads the spans of rows that were left, the spans of writers that have ended,
//! and everything from the low-water mark on. None of this is stored in a table. A new connection
//! starts from zero and finds the same rows, only more slowly.

use std::collections::VecDeque;
use std::ffi::CStr;

use crate::cursor::ReadyCursor;
use crate::lane::Lanes;
use crate::range_set::{SPAN_GAP, Span};
use crate::server::function;
use crate::server::in_flight::IdInFlight;
use crate::server::scan::{Bound, Scan, SnapshotType, Visibility};
use crate::server::session::{self, Snapshot};
use crate::server::table::{Table, Tid};
use crate::server::value::Time;
use crate::{commit, digest, ids, moved};

pub const TABLE: &CStr = c"_ready";

/// The most rows that a claim passes over before it parks all those that wait behind a lease.
///
/// Such rows usually stay in `_ready`, because the lease ends in a moment and parking them costs
/// more than passing over them again.
pub const MOST_PASSED: usize = 16_384;

const ID: usize = 0;
const LANE: usize = 1;
const EXPIRES_AT: usize = 3;

/// Draws an id for a new entry and queues it: in `_ready`, or in a lane of its own if `not_before`
/// is in the future. The caller stores the message.
///
/// `keep` is called with the id. If it returns false, nothing stays queued and the result is
/// `None`.
pub fn admit(
    destination: i32,
    key: Option<&str>,
    not_before: Option<Time>,
    expires_at: Option<Time>,
    keep: impl FnOnce(i64) -> bool,
) -> Option<i64> {
    if let Some(time) = not_before.filter(|time| *time > session::now()) {
        let id = ids::draw();
        return keep(id)
            .then(|| Lanes::write(destination).schedule(id, time))
            .map(|()| id);
    }
    let table = Table::write(TABLE);
    let lane = |id| digest::lane(id, key, not_before);
    let (id, tid) = append(&table, destination, expires_at, lane);
    if !keep(id) {
        table.delete(tid);
        return None;
    }
    if key.is_some() && not_before.is_none() {
        commit::note(id);
    }
    Some(id)
}

/// Inserts a row at the end of the queue, and returns its position. `lane` is called with that.
fn append(
    table: &Table,
    destination: i32,
    expires_at: Option<Time>,
    lane: impl FnOnce(i64) -> i64,
) -> (i64, Tid) {
    let in_flight = IdInFlight::begin();
    let position = ids::draw();
    in_flight.drew(position);
    let row = [
        position.into(),
        lane(position).into(),
        destination.into(),
        expires_at.into(),
    ];
    (position, table.insert(&row))
}

/// Moves an entry of this transaction to the end of the queue. Does nothing if the entry has been
/// moved already, or is neither ready nor parked.
pub fn move_to_end(destination: i32, id: i64) {
    let table = Table::write(TABLE);
    let bounds = [Bound::Equal(0), Bound::Equal(1)];
    let mut scan = table.scan(c"_ready_pkey", SnapshotType::Current, &bounds);
    let Some(row) = scan.seek(&[destination.into(), id.into()]).next() else {
        function::call(
            c"_move_parked",
            [destination.into(), id.into(), ids::draw().into()],
        );
        return;
    };
    let (lane, expires_at) = (row.number(LANE), row.get(EXPIRES_AT).time());
    table.delete(row.tid());
    let (position, _) = append(&table, destination, expires_at, |_| lane);
    Table::write(moved::TABLE).insert(&[id.into(), position.into()]);
}

/// A row of `_ready` that the scan's snapshot sees.
#[derive(Clone, Copy)]
pub struct Ready {
    pub id: i64,
    pub lane: i64,
    pub tid: Tid,
    /// Another running transaction has deleted or locked the row.
    pub contended: bool,
}

/// Returns the rows that a snapshot sees, in the order of their ids, and advances the cursor.
pub struct ReadyScan<'a> {
    scan: Scan<'a>,
    snapshot: &'a Snapshot,
    destination: i32,
    began: Time,
    deadline: Time,
    /// The spans still to read, sorted and disjoint. The first is being read. The last has no upper
    /// end.
    todo: VecDeque<Span>,
    /// Whether the index scan has been started on the first span of `todo`.
    positioned: bool,
    steps: u32,
    /// The low-water mark must not advance beyond this id; see [`ids::horizon`].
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
            first: cursor.low_water,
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
            began: session::now(),
            deadline,
            todo,
            positioned: false,
            steps: 0,
            horizon,
            cursor,
        }
    }

    /// Returns the next row, or `None` at the end or at the deadline.
    ///
    /// Later scans may skip the row, so the caller must either delete it or [leave](Self::leave)
    /// it.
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
            // No claim will ever take an expired entry, so its row is as good as dead.
            if row
                .get(EXPIRES_AT)
                .time()
                .is_some_and(|time| time <= self.began)
            {
                continue;
            }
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

    /// Notes that the row stays in the table, so that the next scan finds it again.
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

    /// Ends the scan, and returns the cursor from which the next scan starts.
    pub fn into_cursor(mut self) -> ReadyCursor {
        let unseen = self.todo.pop_back().map_or(i64::MAX, |rest| rest.first);
        // The horizon can be below the old low-water mark, because an enqueue announces id 1 until
        // it has drawn its real id. Every id below the old mark is stored already, so a low horizon
        // need not pull the mark back.
        self.cursor.low_water = unseen.min(self.horizon.max(self.cursor.low_water));
        self.cursor.left.extend(self.todo);
        self.cursor
    }
}
