//! Changing the entries of one locked lane.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::{Lane, Lanes};
use crate::server::scan::{Bound, SnapshotType};
use crate::server::session;
use crate::server::table::Tid;

/// How many ids a row of `_parked` takes: as many as fit without the row being TOASTed.
const CHUNK: usize = 200;

/// Each takeover or hand-back adds a chunk, so a lane may have one for every entry. A scan goes on
/// until it has this many ids, since beginning a scan costs more than reading a chunk.
const FEWEST_READ: usize = 16;

// Columns of `_parked`.
const FIRST_ID: usize = 1;
pub(super) const IDS: usize = 3;

/// A lane whose row this transaction has locked. Nothing is written until [`Locked::save`].
///
/// The lane's ids are stored in chunks. Each chunk is sorted, but the ranges of chunks may overlap.
/// So chunks are merged into a heap, and are read only as far as needed.
pub struct Locked<'l> {
    lanes: &'l Lanes,
    row: Lane,
    ids: BinaryHeap<Reverse<i64>>,
    /// The chunks that were read into `ids`. Saving replaces them.
    chunks: Vec<Tid>,
    /// The first id of the first chunk that is not read yet.
    unread: Option<i64>,
    changed: bool,
    damaged: bool,
    is_put_back: bool,
}

impl<'l> Locked<'l> {
    pub(super) fn new(lanes: &'l Lanes, row: Lane) -> Self {
        let is_new = row.first_id == 0;
        Locked {
            lanes,
            row,
            ids: BinaryHeap::new(),
            chunks: Vec::new(),
            unread: (!is_new).then_some(row.first_id),
            changed: is_new,
            damaged: false,
            is_put_back: false,
        }
    }

    fn lowest(&self) -> Option<i64> {
        self.ids.peek().map(|id| id.0)
    }

    /// Reads every chunk that starts at or before `id`, and perhaps a few small ones more.
    fn read_through(&mut self, id: i64) {
        let Some(from) = self.unread.take_if(|first| *first <= id) else {
            return;
        };
        let bounds = [Bound::Equal(0), Bound::Equal(1), Bound::AtLeast(2)];
        let mut scan = self
            .lanes
            .parked
            .scan(c"_parked_pkey", SnapshotType::Current, &bounds);
        scan.seek(&[
            self.lanes.destination.into(),
            self.row.lane.into(),
            from.into(),
        ]);
        while let Some(chunk) = scan.next() {
            // If the lane's first chunk is lost, reading on would hide that.
            let reads_on = !self.chunks.is_empty() && self.ids.len() < FEWEST_READ;
            if chunk.number(FIRST_ID) > id && !reads_on {
                self.unread = Some(chunk.number(FIRST_ID));
                return;
            }
            self.ids
                .extend(chunk.get(IDS).bigints().into_iter().flatten().map(Reverse));
            self.chunks.push(chunk.tid());
        }
    }

    /// The id of the lane's oldest entry.
    pub fn first(&mut self) -> Option<i64> {
        self.read_through(self.lowest().into_iter().chain(self.unread).min()?);
        self.lowest()
    }

    /// Removes the entry that [`Locked::first`] returned.
    pub fn take_first(&mut self) {
        self.changed |= self.ids.pop().is_some();
    }

    pub fn add(&mut self, id: i64) {
        self.ids.push(Reverse(id));
        self.changed = true;
    }

    /// Removes `ids` from the lane, and returns the ids that were in it.
    pub fn remove(&mut self, ids: &FxHashSet<i64>) -> Vec<i64> {
        self.read_through(ids.iter().copied().max().unwrap_or(0));
        let removed: Vec<i64> = self
            .ids
            .iter()
            .map(|id| id.0)
            .filter(|id| ids.contains(id))
            .collect();
        self.ids.retain(|id| !ids.contains(&id.0));
        self.changed |= !removed.is_empty();
        removed
    }

    /// Makes the lane due anew, which puts it behind the other lanes that are due.
    pub fn put_back(&mut self) {
        (self.changed, self.is_put_back) = (true, true);
    }

    /// Suspends a lane whose oldest entry is lost, by saving it without a due time. Claims then
    /// neither skip the lost entry, which would break order, nor try it again and again.
    pub fn suspend_for_repair(&mut self) {
        let position = self.lowest().unwrap_or(self.row.first_id);
        let id = self.lanes.moved().entry_at(position).unwrap_or(position);
        pgrx::warning!(
            "entry {id} of the outbox is damaged, and its key waits; see outbox.check()"
        );
        (self.changed, self.damaged) = (true, true);
    }

    /// Writes the changes, and sets the lane's due time from its oldest entry.
    pub fn save(self) {
        if !self.changed {
            return;
        }
        let (lanes, row) = (self.lanes, self.row);
        let first_id = self.lowest().into_iter().chain(self.unread).min();
        let first_id = first_id.or(self.damaged.then_some(row.first_id));
        self.chunks
            .iter()
            .for_each(|chunk| lanes.parked.delete(*chunk));
        let mut ids: Vec<i64> = self.ids.into_iter().map(|id| id.0).collect();
        ids.sort_unstable();
        ids.chunks(CHUNK)
            .for_each(|chunk| lanes.insert_chunk(row.lane, chunk));

        if first_id != Some(row.first_id) || self.damaged || self.is_put_back {
            lanes.lanes.delete(row.tid);
            if let Some(first_id) = first_id {
                let state = lanes.states().of(first_id);
                let due_at = state.due_at(session::now()).filter(|_| !self.damaged);
                lanes
                    .lanes
                    .insert(&lanes.row(row.lane, first_id, due_at, !state.tried));
            }
        }
    }
}
