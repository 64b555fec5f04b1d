//! Choosing the entries of a claim: the due lanes and the ready rows, merged by id.
//!
//! The one rule: once an entry is passed over, so is every later entry of its lane.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Batch, Offer};
use super::queue::Queue;
use crate::lane::{Finder, Histories, History, Lane, Lanes, Locked};
use crate::ready::{MOST_PASSED, Ready, ReadyScan};
use crate::server::session;
use crate::server::table::{IfBusy, Table};

/// How many passed rows are kept in memory before they are parked.
const PARK_EVERY: usize = 50_000;
/// Behind a lease, this many rows of one lane are worth parking.
const LONG_QUEUE: usize = 100;

/// What becomes of the further ready rows of a lane.
#[derive(Clone, Copy, PartialEq)]
enum Course {
    Take,
    /// They wait behind an entry that is not due, so they are parked.
    Park,
    /// A lease has the lane, or is getting it. They are parked only if there are many.
    Leased,
    /// Another transaction is changing the lane. They stay where they are.
    Leave,
}

pub struct Picker<'a, 't> {
    ready: &'a Table,
    lanes: &'a Lanes,
    finder: Finder<'a>,
    histories: Histories<'a>,
    leased: &'a FxHashSet<i64>,
    batch: &'a mut Batch<'t>,
    courses: FxHashMap<i64, Course>,
    open: FxHashMap<i64, Locked<'a>>,
    passed: Vec<Ready>,
    passed_in_all: usize,
    /// Goes on through the ready rows when the batch is full, to park those that wait.
    pub passes_all_ready: bool,
}

impl<'a, 't> Picker<'a, 't> {
    pub fn new(queue: &Queue<'a>, batch: &'a mut Batch<'t>) -> Self {
        Picker {
            ready: queue.ready,
            lanes: queue.lanes,
            finder: queue.finder(),
            histories: queue.lanes.histories(),
            leased: queue.leased,
            batch,
            courses: FxHashMap::default(),
            open: FxHashMap::default(),
            passed: Vec::new(),
            passed_in_all: 0,
            passes_all_ready: false,
        }
    }

    pub fn run(mut self, due: Vec<Lane>, scan: &mut ReadyScan, wanted: impl Fn(&Ready) -> bool) {
        let mut heads: BinaryHeap<_> = due
            .iter()
            .enumerate()
            .map(|(n, lane)| Reverse((lane.first_id, n)))
            .collect();
        let next_wanted = |scan: &mut ReadyScan| std::iter::from_fn(|| scan.next()).find(&wanted);
        let mut next = next_wanted(scan);
        while !self.batch.is_full()
            && (self.batch.ids.is_empty() || self.passed_in_all <= 2 * MOST_PASSED)
        {
            match (heads.peek(), next) {
                // At the deadline, an older entry of a due lane may still lie ahead.
                (_, None) if scan.is_unfinished() => break,
                (Some(&Reverse((id, n))), _) if next.is_none_or(|row| id < row.id) => {
                    heads.pop();
                    heads.extend(self.take_parked(due[n]).map(|id| Reverse((id, n))));
                }
                (_, Some(row)) => {
                    self.take_ready(row);
                    if self.passed.len() == PARK_EVERY {
                        self.put_away(scan);
                    }
                    next = next_wanted(scan);
                }
                (_, None) => break,
            }
        }
        while let Some(row) = next.filter(|_| self.passes_all_ready) {
            self.take_ready(row);
            next = next_wanted(scan);
        }
        self.open.drain().for_each(|(_, lane)| lane.save());
        self.put_away(scan);
        if let Some(row) = next {
            scan.leave(row.id);
        }
    }

    /// Takes the lane's oldest entry if it can, and returns the id of the next to try.
    fn take_parked(&mut self, row: Lane) -> Option<i64> {
        let lane = row.lane;
        if matches!(
            self.courses.get(&lane),
            Some(Course::Leave | Course::Leased)
        ) {
            return None;
        }
        let Some(mut locked) = self
            .open
            .remove(&lane)
            .or_else(|| self.lanes.lock_version(row, IfBusy::Skip))
        else {
            self.courses.insert(lane, Course::Leave);
            return None;
        };
        // Under the lane's lock, nobody else can have removed what is missing.
        let offer = locked
            .first()
            .map_or(Offer::Lost, |id| self.offer_parked(id, lane));
        let taken = offer == Offer::Taken;
        self.courses.insert(
            lane,
            if taken {
                self.after_taking()
            } else {
                Course::Park
            },
        );
        if offer == Offer::Lost {
            locked.suspend_for_repair();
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

    fn after_taking(&self) -> Course {
        if self.batch.one_each {
            Course::Leased
        } else {
            Course::Take
        }
    }

    fn offer_parked(&mut self, id: i64, lane: i64) -> Offer {
        let history = self.histories.of(id);
        if history.is_due(session::now()) {
            self.batch.offer(id, lane, &history, || true)
        } else {
            Offer::Declined
        }
    }

    fn take_ready(&mut self, row: Ready) {
        if self.course(row) == Course::Take {
            let course = match self.batch.offer(row.id, row.lane, &History::default(), || {
                self.ready.try_delete(row.tid)
            }) {
                Offer::Taken if self.batch.one_each => {
                    self.courses.insert(row.lane, Course::Leased);
                    return;
                }
                Offer::Taken => return,
                Offer::Missed => Course::Leave,
                // Parking a lost entry brings it before `take_parked`, which can be sure of the loss.
                Offer::Declined | Offer::Lost => Course::Park,
            };
            self.courses.insert(row.lane, course);
        }
        self.passed.push(row);
        self.passed_in_all += 1;
    }

    fn course(&mut self, row: Ready) -> Course {
        if let Some(course) = self.courses.get(&row.lane) {
            return *course;
        }
        let course = if self.leased.contains(&row.lane) {
            Course::Leased
        } else {
            match self.finder.find(row.lane) {
                // It committed late and is older than everything parked, so it need not wait.
                Some(lane) if row.id < lane.first_id => return Course::Take,
                Some(_) => Course::Park,
                None => Course::Take,
            }
        };
        self.courses.insert(row.lane, course);
        course
    }

    /// Parks the passed rows that will not move soon, so that no later claim walks over them.
    fn put_away(&mut self, scan: &mut ReadyScan) {
        let mut passed = std::mem::take(&mut self.passed);
        passed.sort_by_key(|row| row.lane);
        let mut left = Vec::new();
        for rows in passed.chunk_by(|a, b| a.lane == b.lane) {
            let lane = rows[0].lane;
            let course = self.courses[&lane];
            let many = rows.len() >= LONG_QUEUE || self.passed_in_all > MOST_PASSED;
            let park = course == Course::Park || (course == Course::Leased && many);
            let mut parked = 0;
            if let Some(mut locked) = park.then(|| self.lanes.lock(lane, IfBusy::Skip)).flatten() {
                for row in rows.iter().take_while(|row| self.ready.try_delete(row.tid)) {
                    locked.add(row.id);
                    parked += 1;
                }
                locked.save();
            }
            if park && parked < rows.len() {
                self.courses.insert(lane, Course::Leave);
            }
            left.extend(rows[parked..].iter().map(|row| row.id));
        }
        left.sort_unstable();
        left.into_iter().for_each(|id| scan.leave(id));
    }
}
