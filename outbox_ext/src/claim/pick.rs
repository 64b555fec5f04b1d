//! Choosing the entries of a claim, by walking the due lanes and the ready rows merged by id.
//!
//! One rule keeps order: once an entry is passed over, so is every later entry of its lane.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Batch, Offer};
use super::queue::Queue;
use crate::lane::{Finder, Lane, Lanes, Locked, State, States};
use crate::ready::{MOST_PASSED, Ready, ReadyScan};
use crate::server::session;
use crate::server::table::{IfBusy, Table};

/// How many passed-over rows may gather in memory before [`Picker::park_or_leave`] deals with them.
const PARK_EVERY: usize = 50_000;
/// If at least this many rows of one lane wait behind a lease, they are worth parking.
const LONG_QUEUE: usize = 100;
/// When several workers have leased most keys, filling a batch would mean a walk over the whole
/// backlog, during which no other claim can run. A shorter batch costs far less.
const PASSED_FOR_EACH: usize = 4;
/// Passing over this many rows costs less than another claim.
const FEW_PASSED: usize = 2000;

/// What this claim does with the remaining ready rows of a lane.
#[derive(Clone, Copy, PartialEq)]
enum LaneAction {
    /// The rows are offered to the batch.
    Take,
    /// The rows are parked, because they wait behind an entry that this claim does not take, such
    /// as one that is not due.
    Park,
    /// The lane is in a lease, or will be in this claim's. The rows are parked only if there are
    /// many.
    Leased,
    /// The rows stay in `_ready`, because another transaction is changing the lane or the batch is
    /// full.
    Leave,
}

pub struct Picker<'a, 't> {
    ready: &'a Table,
    lanes: &'a Lanes,
    finder: Finder<'a>,
    states: States<'a>,
    leased: &'a FxHashSet<i64>,
    batch: &'a mut Batch<'t>,
    actions: FxHashMap<i64, LaneAction>,
    /// Locked lanes from which more entries may be taken. Their changes are not saved yet.
    open: FxHashMap<i64, Locked<'a>>,
    /// Ready rows that were passed over, and are still to be parked or noted in the cursor.
    passed: Vec<Ready>,
    passed_in_all: usize,
    /// Whether to go on through the ready rows after the batch is full, to park those that wait.
    pub passes_all_ready: bool,
}

impl<'a, 't> Picker<'a, 't> {
    pub fn new(queue: &Queue<'a>, batch: &'a mut Batch<'t>) -> Self {
        Picker {
            ready: queue.ready,
            lanes: queue.lanes,
            finder: queue.finder(),
            states: queue.lanes.states(),
            leased: queue.leased,
            batch,
            actions: FxHashMap::default(),
            open: FxHashMap::default(),
            passed: Vec::new(),
            passed_in_all: 0,
            passes_all_ready: false,
        }
    }

    /// Fills the batch from the `due` lanes and the `wanted` ready rows, lowest id first.
    ///
    /// A batch that has entries is not filled further once [`PASSED_FOR_EACH`] rows have been passed
    /// over for each entry that it was to have, unless all rows are to be passed anyway. There is
    /// only this one walk, because a ready row must never be offered before an older parked entry.
    pub fn run(mut self, due: Vec<Lane>, scan: &mut ReadyScan, wanted: impl Fn(&Ready) -> bool) {
        let mut heads: BinaryHeap<_> = due
            .iter()
            .enumerate()
            .map(|(n, lane)| Reverse((lane.first_id, n)))
            .collect();
        let next_wanted = |scan: &mut ReadyScan| std::iter::from_fn(|| scan.next()).find(&wanted);
        let mut next = next_wanted(scan);
        let most_passed = (PASSED_FOR_EACH * self.batch.room()).clamp(FEW_PASSED, 2 * MOST_PASSED);
        while self.passes_all_ready || self.is_worth_filling(most_passed) {
            if self.batch.is_full() {
                heads.clear();
            }
            match (heads.peek(), next) {
                // The scan stopped at its deadline. A due lane may have an older entry among the
                // unread ready rows, so no more parked entries can be taken.
                (_, None) if scan.is_unfinished() => break,
                (Some(&Reverse((id, n))), _) if next.is_none_or(|row| id < row.id) => {
                    heads.pop();
                    heads.extend(self.take_parked(due[n]).map(|id| Reverse((id, n))));
                }
                (_, Some(row)) => {
                    self.take_ready(row);
                    if self.passed.len() == PARK_EVERY {
                        self.park_or_leave(scan);
                    }
                    next = next_wanted(scan);
                }
                (_, None) => break,
            }
        }
        self.open.drain().for_each(|(_, lane)| lane.save());
        self.park_or_leave(scan);
        if let Some(row) = next {
            scan.leave(row.id);
        }
    }

    fn is_worth_filling(&self, most_passed: usize) -> bool {
        !self.batch.is_full() && (self.batch.ids.is_empty() || self.passed_in_all <= most_passed)
    }

    /// Takes the lane's oldest parked entry if possible. Returns the id of the lane's next parked
    /// entry, if that should be tried too.
    fn take_parked(&mut self, row: Lane) -> Option<i64> {
        let lane = row.lane;
        // Any other action means that an older entry of the lane was passed over, be it a ready row.
        if !matches!(self.actions.get(&lane), None | Some(LaneAction::Take)) {
            return None;
        }
        let Some(mut locked) = self
            .open
            .remove(&lane)
            .or_else(|| self.lanes.lock_version(row, IfBusy::Skip))
        else {
            self.actions.insert(lane, LaneAction::Leave);
            return None;
        };
        // We hold the lane's lock, so no other transaction can have removed its entries. A missing
        // id or message therefore means that the tables are damaged.
        let offer = locked
            .first()
            .map_or(Offer::Lost, |id| self.offer_parked(id, lane));
        let taken = offer == Offer::Taken;
        self.actions.insert(
            lane,
            if taken {
                self.after_taking()
            } else {
                LaneAction::Park
            },
        );
        if offer == Offer::Lost {
            locked.suspend_for_repair();
        }
        // Claims read the lanes that have been due the longest. These would soon be all that they read.
        if offer == Offer::NeedsSmallerBatch {
            locked.put_back();
        }
        if taken {
            locked.take_first();
            if let Some(next) = locked.first().filter(|_| !self.batch.one_each) {
                self.open.insert(lane, locked);
                return Some(next);
            }
        }
        locked.save();
        None
    }

    fn after_taking(&self) -> LaneAction {
        if self.batch.one_each {
            LaneAction::Leased
        } else {
            LaneAction::Take
        }
    }

    fn offer_parked(&mut self, id: i64, lane: i64) -> Offer {
        let state = self.states.of(id);
        if !state.is_due(session::now()) {
            return Offer::Declined;
        }
        self.batch.offer(id, lane, &state, |message| {
            // Read the state again under the lock, since a `cancel` may have just committed.
            !message.has_idempotency_key() || message.try_lock() && !self.states.of(id).has_left
        })
    }

    /// Offers a ready row to the batch if its lane allows that, and otherwise passes over the row.
    fn take_ready(&mut self, row: Ready) {
        if self.action(row) == LaneAction::Take {
            let action = match self.batch.offer(row.id, row.lane, &State::default(), |_| {
                self.ready.try_delete(row.tid)
            }) {
                Offer::Taken if self.batch.one_each => {
                    self.actions.insert(row.lane, LaneAction::Leased);
                    return;
                }
                Offer::Taken => return,
                Offer::Missed => LaneAction::Leave,
                // A missing message may be damage or a concurrent removal. Parking the entry brings
                // it to `take_parked`, which holds the lane's lock and can be sure.
                Offer::Declined | Offer::NeedsSmallerBatch | Offer::Lost => LaneAction::Park,
            };
            self.actions.insert(row.lane, action);
        }
        self.passed.push(row);
        self.passed_in_all += 1;
    }

    fn action(&mut self, row: Ready) -> LaneAction {
        if let Some(action) = self.actions.get(&row.lane) {
            return *action;
        }
        let action = if self.leased.contains(&row.lane) {
            LaneAction::Leased
        } else {
            match self.finder.find(row.lane) {
                // This row committed late and is older than every parked entry of its lane, so it
                // need not wait for them.
                Some(lane) if row.id < lane.first_id => return LaneAction::Take,
                Some(_) => LaneAction::Park,
                None => LaneAction::Take,
            }
        };
        self.actions.insert(row.lane, action);
        action
    }

    /// A lane that is still open must not be locked anew, or each copy would miss the other's changes.
    fn lock(&mut self, lane: i64) -> Option<Locked<'a>> {
        let lanes = self.lanes;
        self.open
            .remove(&lane)
            .or_else(|| lanes.lock(lane, IfBusy::Skip))
    }

    /// Parks the passed-over rows that cannot be sent soon, so that later claims need not step over
    /// them. The other rows stay in `_ready` and are noted in the cursor.
    fn park_or_leave(&mut self, scan: &mut ReadyScan) {
        let mut passed = std::mem::take(&mut self.passed);
        passed.sort_by_key(|row| row.lane);
        let mut left = Vec::new();
        for rows in passed.chunk_by(|a, b| a.lane == b.lane) {
            let lane = rows[0].lane;
            let action = self.actions[&lane];
            let many = rows.len() >= LONG_QUEUE || self.passed_in_all > MOST_PASSED;
            let park = action == LaneAction::Park || (action == LaneAction::Leased && many);
            let mut parked = 0;
            if let Some(mut locked) = park.then(|| self.lock(lane)).flatten() {
                for row in rows.iter().take_while(|row| self.ready.try_delete(row.tid)) {
                    locked.add(row.id);
                    parked += 1;
                }
                locked.save();
            }
            if park && parked < rows.len() {
                self.actions.insert(lane, LaneAction::Leave);
            }
            left.extend(rows[parked..].iter().map(|row| row.id));
        }
        left.sort_unstable();
        left.into_iter().for_each(|id| scan.leave(id));
    }
}
