//! Lanes of parked entries: retries, scheduled entries, and the entries that wait behind a retry, a
//! blocked entry or a lease.
//!
//! `_parked` stores the ids in chunks. `_lane` has one row per lane, which says when the lane's
//! first entry is due. That row is also the lane's lock: a transaction must lock it before changing
//! the lane's chunks.

mod due;
mod locked;

pub use due::DueCursor;
pub use locked::Locked;

use crate::digest;
use crate::moved::{self, Moved};
use crate::server::scan::{Bound, Row, Scan, SnapshotType, Visibility};
use crate::server::session::Snapshot;
use crate::server::table::{IfBusy, Table, Tid};
use crate::server::value::{Time, Value};

// Columns of `_lane`.
const LANE: usize = 0;
const FIRST_ID: usize = 1;
const DUE_AT: usize = 2;
const UNTRIED: usize = 4;

// Columns of `_state`.
const NEXT_ATTEMPT_AT: usize = 2;
const ATTEMPTS: usize = 4;
const HOLDS: usize = 6;
const STATUS: usize = 11;
const MAX_BATCH: usize = 20;

/// A version of a row of `_lane`.
#[derive(Clone, Copy)]
pub struct Lane {
    pub lane: i64,
    pub first_id: i64,
    /// `None` while the lane is held behind a blocked entry, or suspended for repair.
    due_at: Option<Time>,
    /// The lane's first entry has never been claimed.
    pub untried: bool,
    tid: Tid,
    /// Another running transaction has changed or locked the row.
    pub contended: bool,
}

/// What `_state` records about the earlier attempts at a parked entry.
#[derive(Default)]
pub struct State {
    /// A worker has claimed the entry, and has handed it back or let its lease expire.
    pub tried: bool,
    pub attempts: i32,
    /// The entry may be what crashes its workers, so its lease may have this many entries at most.
    pub max_batch: Option<usize>,
    next_attempt_at: Option<Time>,
    /// The entry is blocked under the policy `hold`, so the rest of its key waits.
    holds: bool,
    /// The entry is no longer open.
    pub has_left: bool,
}

impl State {
    fn due_at(&self, now: Time) -> Option<Time> {
        (!self.holds).then(|| self.next_attempt_at.map_or(now, |time| time.max(now)))
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.due_at(now) == Some(now)
    }
}

/// The lanes of one destination, with their tables opened.
pub struct Lanes {
    destination: i32,
    lanes: Table,
    parked: Table,
    state: Table,
    moved: Table,
}

impl Lanes {
    pub fn read(destination: i32) -> Self {
        Self::open(destination, Table::read)
    }

    pub fn write(destination: i32) -> Self {
        Self::open(destination, Table::write)
    }

    fn open(destination: i32, open: fn(&std::ffi::CStr) -> Table) -> Self {
        Lanes {
            destination,
            lanes: open(c"_lane"),
            parked: open(c"_parked"),
            state: Table::read(c"_state"),
            moved: Table::read(moved::TABLE),
        }
    }

    fn row(
        &self,
        lane: i64,
        first_id: i64,
        due_at: Option<Time>,
        untried: bool,
    ) -> [Value<'static>; 5] {
        [
            lane.into(),
            first_id.into(),
            due_at.into(),
            self.destination.into(),
            untried.into(),
        ]
    }

    /// Prepares a look-up by destination and lane.
    fn by_lane(&self, snapshot: SnapshotType) -> Scan<'_> {
        self.lanes
            .scan(c"_lane_pkey", snapshot, &[Bound::Equal(0), Bound::Equal(1)])
    }

    pub fn finder<'a>(&'a self, snapshot: &'a Snapshot) -> Finder<'a> {
        let mut keyed = self.lanes.scan(
            c"_lane_pkey",
            SnapshotType::Any,
            &[Bound::Equal(0), Bound::AtLeast(1)],
        );
        let any_keyed = keyed
            .seek(&[self.destination.into(), 0i64.into()])
            .next()
            .is_some();
        Finder {
            scan: self.by_lane(SnapshotType::Any),
            snapshot,
            destination: self.destination,
            any_keyed,
        }
    }

    /// Locks the lane's row, inserting it if there is none. Returns `None` if the lane is busy and
    /// `if_busy` is `Skip`.
    ///
    /// An inserted row is a placeholder with `first_id` 0, which [`Locked::save`] replaces or
    /// deletes.
    pub fn lock(&self, lane: i64, if_busy: IfBusy) -> Option<Locked<'_>> {
        loop {
            let mut scan = self.by_lane(SnapshotType::Dirty);
            let found = scan
                .seek(&[self.destination.into(), lane.into()])
                .next()
                .map(|row| (row.writer(), read(&row)));
            drop(scan);
            let locked = match found {
                Some((Some(writer), _)) if if_busy == IfBusy::Wait => {
                    writer.wait();
                    None
                }
                Some((Some(_), _)) => None,
                Some((None, row)) => self.lock_version(row, if_busy),
                None => self
                    .lanes
                    .try_insert(&self.row(lane, 0, None, false))
                    .map(|tid| {
                        Locked::new(
                            self,
                            Lane {
                                lane,
                                first_id: 0,
                                due_at: None,
                                untried: false,
                                tid,
                                contended: false,
                            },
                        )
                    }),
            };
            if locked.is_some() || if_busy == IfBusy::Skip {
                return locked;
            }
        }
    }

    /// Locks the row if it has not changed since it was read.
    pub fn lock_version(&self, row: Lane, if_busy: IfBusy) -> Option<Locked<'_>> {
        self.lanes
            .lock(row.tid, if_busy)
            .then(|| Locked::new(self, row))
    }

    /// Gives a new entry a lane of its own, due at `time`.
    pub fn schedule(&self, id: i64, time: Time) {
        let lane = digest::lane(id, None, Some(time));
        self.lanes.insert(&self.row(lane, id, Some(time), true));
        self.insert_chunk(lane, &[id]);
    }

    fn insert_chunk(&self, lane: i64, ids: &[i64]) {
        self.parked.insert(&[
            lane.into(),
            ids[0].into(),
            self.destination.into(),
            ids.into(),
        ]);
    }

    pub fn moved(&self) -> Moved<'_> {
        Moved::new(&self.moved)
    }

    pub fn lengths(&self) -> Lengths<'_> {
        let bounds = [Bound::Equal(0), Bound::Equal(1), Bound::AtLeast(2)];
        Lengths {
            scan: self
                .parked
                .scan(c"_parked_pkey", SnapshotType::Current, &bounds),
            destination: self.destination,
        }
    }

    pub fn states(&self) -> States<'_> {
        let bounds = [Bound::Equal(0)];
        States {
            scan: self
                .state
                .scan(c"_state_pkey", SnapshotType::Current, &bounds),
            moved: self.moved(),
        }
    }
}

fn read(row: &Row) -> Lane {
    Lane {
        lane: row.number(LANE),
        first_id: row.number(FIRST_ID),
        due_at: row.get(DUE_AT).time(),
        untried: row.get(UNTRIED).boolean() == Some(true),
        tid: row.tid(),
        contended: row.is_contended(),
    }
}

/// Looks up rows of `_lane` by lane, reusing one index scan.
pub struct Finder<'a> {
    scan: Scan<'a>,
    snapshot: &'a Snapshot,
    destination: i32,
    /// Whether any key has a row in `_lane`. Usually none has, which saves a look-up for every
    /// ready row.
    any_keyed: bool,
}

impl Finder<'_> {
    /// The `_lane` row for a ready row's lane, as the snapshot sees it. Always `None` for an
    /// unordered entry.
    pub fn find(&mut self, lane: i64) -> Option<Lane> {
        if !self.any_keyed || lane < 0 {
            return None;
        }
        self.scan.seek(&[self.destination.into(), lane.into()]);
        while let Some(row) = self.scan.next() {
            if row.visibility(self.snapshot) == Visibility::Visible {
                return Some(read(&row));
            }
        }
        None
    }

    /// Whether the entry `id` is older than every parked entry of its lane.
    pub fn is_before_parked(&mut self, lane: i64, id: i64) -> bool {
        self.find(lane).is_none_or(|parked| id < parked.first_id)
    }

    /// Whether another running transaction holds the lane's lock.
    pub fn is_contended(&mut self, lane: i64) -> bool {
        self.scan.seek(&[self.destination.into(), lane.into()]);
        while let Some(row) = self.scan.next() {
            if row.is_contended() || matches!(row.visibility(self.snapshot), Visibility::Pending(_))
            {
                return true;
            }
        }
        false
    }
}

/// Looks up how long lanes are, reusing one index scan.
pub struct Lengths<'t> {
    scan: Scan<'t>,
    destination: i32,
}

impl Lengths<'_> {
    /// The number of the lane's entries, or `most` if it has more.
    pub fn up_to(&mut self, most: usize, lane: &Lane) -> usize {
        self.scan.seek(&[
            self.destination.into(),
            lane.lane.into(),
            lane.first_id.into(),
        ]);
        let mut length = 0;
        while length < most
            && let Some(chunk) = self.scan.next()
        {
            length += chunk.get(locked::IDS).bigints().map_or(0, |ids| ids.len());
        }
        length.min(most)
    }
}

/// Looks up rows of `_state` by position, reusing one index scan.
pub struct States<'t> {
    scan: Scan<'t>,
    moved: Moved<'t>,
}

impl States<'_> {
    pub fn of(&mut self, position: i64) -> State {
        let id = self.moved.entry_at(position).unwrap_or(position);
        self.scan
            .seek(&[id.into()])
            .next()
            .map_or_else(State::default, |row| State {
                tried: true,
                attempts: row.get(ATTEMPTS).int().unwrap_or(0),
                max_batch: row.get(MAX_BATCH).int().map(|most| most as usize),
                next_attempt_at: row.get(NEXT_ATTEMPT_AT).time(),
                holds: row.get(HOLDS).boolean() == Some(true),
                has_left: row.get(STATUS).text() != Some("open"),
            })
    }
}
