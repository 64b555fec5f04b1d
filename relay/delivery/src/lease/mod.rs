//! One lease: which of its entries may be sent next, and what became of the others.
//!
//! An entry is sent only after its predecessor was confirmed, or was blocked and may be passed.

mod pending_acks;

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::{Claim, Entry, Nack, Outcome, Settled};
pub use pending_acks::PendingAcks;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Its sends stop when an outage begins.
    Usual,
    ProbeOldest,
    ProbeNewest,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Its turn has not come, or it waits for the sink.
    Unsent,
    UnderWay {
        started: Instant,
    },
    Over,
}

pub enum Turn {
    Send,
    /// It was handed back, or [`Lease::hear`] will offer it again.
    NotNow,
    /// An operator has erased it, or it has left with a blocked entry that holds its key.
    Gone {
        next: Option<usize>,
    },
}

struct Slot {
    id: i64,
    created_at: SystemTime,
    /// Kept until it is sent.
    entry: Option<Entry>,
    size: usize,
    /// The place of the next entry of its key.
    successor: Option<usize>,
    progress: Progress,
}

pub struct Lease {
    pub purpose: Purpose,
    pub pending_acks: PendingAcks,
    slots: Vec<Slot>,
    /// The database's clock and ours at about the same moment.
    claimed_at: (SystemTime, Instant),
    /// The keys that are still being sent.
    open_keys: usize,
    under_way: usize,
    bytes: usize,
    delivered: usize,
    /// Blocked entries whose successors wait to hear whether they may pass.
    asking: Vec<usize>,
    /// Entries whose turn came while the database's last word was too old.
    held_back: Vec<usize>,
    stopped: bool,
    detached: bool,
}

impl Lease {
    /// Also returns the place of each key's first entry.
    pub fn new(claim: Claim, purpose: Purpose, asked: Instant, now: Instant) -> (Self, Vec<usize>) {
        let count = claim.entries.len();
        let mut last_of_lane = FxHashMap::with_capacity_and_hasher(count, Default::default());
        let (mut slots, mut heads) = (Vec::<Slot>::with_capacity(count), Vec::with_capacity(count));
        for (place, entry) in claim.entries.into_iter().enumerate() {
            match last_of_lane.insert(entry.lane, place) {
                Some(predecessor) => slots[predecessor].successor = Some(place),
                None => heads.push(place),
            }
            let (id, created_at, size) = (entry.id, entry.created_at, entry.size());
            slots.push(Slot {
                id,
                created_at,
                size,
                entry: Some(entry),
                successor: None,
                progress: Progress::Unsent,
            });
        }
        let lease = Lease {
            purpose,
            pending_acks: PendingAcks::new(claim.lease_id, claim.length, asked, now),
            claimed_at: (claim.claimed_at, now),
            open_keys: heads.len(),
            under_way: 0,
            bytes: slots.iter().map(|slot| slot.size).sum(),
            delivered: 0,
            asking: Vec::new(),
            held_back: Vec::new(),
            stopped: false,
            detached: false,
            slots,
        };
        (lease, heads)
    }

    pub fn open_keys(&self) -> usize {
        self.open_keys
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        if self.open_keys == 0 { 0 } else { self.bytes }
    }

    pub fn is_all_delivered(&self) -> bool {
        self.delivered == self.slots.len()
    }

    pub fn is_sending(&self) -> bool {
        self.open_keys > 0
    }

    pub fn id_at(&self, place: usize) -> i64 {
        self.slots[place].id
    }

    pub fn take_turn(&mut self, place: usize, now: Instant) -> Turn {
        let Slot { id, progress, .. } = self.slots[place];
        if progress != Progress::Unsent {
            return Turn::NotNow;
        }
        if !self.pending_acks.is_trusted(now) {
            self.held_back.push(place);
            return Turn::NotNow;
        }
        if self.pending_acks.has(id) {
            return Turn::Send;
        }
        self.close(place);
        Turn::Gone {
            next: self.go_on(place),
        }
    }

    pub fn start(&mut self, place: usize, now: Instant) -> Entry {
        self.under_way += 1;
        let slot = &mut self.slots[place];
        slot.progress = Progress::UnderWay { started: now };
        slot.entry.take().expect("an entry is sent once")
    }

    /// Ends a send, and returns when it began.
    pub fn end(&mut self, place: usize) -> Option<Instant> {
        let Progress::UnderWay { started } = self.slots[place].progress else {
            return None;
        };
        self.under_way -= 1;
        self.close(place);
        Some(started)
    }

    fn close(&mut self, place: usize) {
        let slot = &mut self.slots[place];
        (slot.progress, slot.entry) = (Progress::Over, None);
        if self.detached {
            self.bytes -= slot.size;
        }
    }

    /// From enqueue until now.
    pub fn age(&self, place: usize, now: Instant) -> Duration {
        let (database_time, our_time) = self.claimed_at;
        database_time
            .duration_since(self.slots[place].created_at)
            .unwrap_or_default()
            + (now - our_time)
    }

    /// Returns the place of the entry whose turn it now is.
    pub fn deliver(&mut self, place: usize) -> Option<usize> {
        self.delivered += 1;
        let next = self.go_on(place);
        self.pending_acks.done(self.slots[place].id, next.is_none());
        next
    }

    fn go_on(&mut self, place: usize) -> Option<usize> {
        let next = self.slots[place].successor.filter(|_| !self.stopped);
        self.open_keys -= usize::from(next.is_none());
        next
    }

    pub fn nack(&mut self, mut place: usize, nack: Nack) {
        if self.slots[place].progress == Progress::Unsent {
            self.close(place);
        }
        let may_be_passed = nack.outcome == Outcome::Block
            && self.slots[place].successor.is_some()
            && !self.stopped;
        self.pending_acks.nack(nack, may_be_passed);
        if may_be_passed {
            return self.asking.push(place);
        }
        // By name, since the entry itself may have been erased meanwhile.
        while let Some(later) = self.go_on(place) {
            self.skip(later);
            place = later;
        }
    }

    /// Starts no more sends, and hands back what is unsent.
    pub fn stop(&mut self) {
        if std::mem::replace(&mut self.stopped, true) {
            return;
        }
        for place in 0..self.slots.len() {
            if self.slots[place].progress == Progress::Unsent {
                self.skip(place);
            }
        }
        self.asking.clear();
        self.open_keys = self.under_way;
    }

    /// Like [`Self::stop`], and does not wait for the sends that are under way.
    pub fn abandon(&mut self) {
        self.stop();
        for place in 0..self.slots.len() {
            if self.end(place).is_some() {
                let unanswered = Nack {
                    outcome: Outcome::Defer,
                    reason: Some("the relay stopped waiting for the answer".into()),
                    is_unanswered: true,
                    ..skipped(self.slots[place].id)
                };
                self.pending_acks.nack(unanswered, false);
            }
        }
        self.open_keys = 0;
    }

    fn skip(&mut self, place: usize) {
        self.close(place);
        self.pending_acks.nack(skipped(self.slots[place].id), false);
    }

    /// Takes in the database's answer, and returns the places of the entries whose turn it now is.
    pub fn hear(&mut self, settled: Settled, now: Instant) -> Vec<usize> {
        if settled.paused {
            self.stop();
        }
        self.pending_acks.hear(settled, now);
        self.detach();
        let is_blocked = |place: &mut usize| !self.pending_acks.has(self.slots[*place].id);
        let blocked: Vec<usize> = self.asking.extract_if(.., is_blocked).collect();
        let mut turns = std::mem::take(&mut self.held_back);
        turns.extend(blocked.into_iter().filter_map(|place| self.go_on(place)));
        turns
    }

    /// A lease that lasts must not keep its whole claim in memory for a few slow keys.
    fn detach(&mut self) {
        if !std::mem::replace(&mut self.detached, true) {
            self.slots
                .iter_mut()
                .for_each(|slot| slot.entry = slot.entry.as_ref().map(Entry::detached));
            self.bytes = self
                .slots
                .iter()
                .filter(|slot| slot.progress != Progress::Over)
                .map(|slot| slot.size)
                .sum();
        }
    }
}

fn skipped(id: i64) -> Nack {
    Nack {
        id,
        outcome: Outcome::Skip,
        reason: None,
        delay: None,
        is_unanswered: false,
    }
}
