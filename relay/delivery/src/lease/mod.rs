//! One lease: which of its entries may be sent next, and what became of the others.
//!
//! An entry is sent only after the previous entry of its key was confirmed, or after the database
//! has blocked that entry and left the key's later entries in the lease. The one exception is a
//! [run](runs), which the destination stores whole or not at all.
//!
//! An entry's "place" is its index in the lease. Its "turn" comes when it is next in its key.

mod pending_acks;
mod runs;

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::{Claim, Entry, Nack, Outcome, Settled};
pub use pending_acks::PendingAcks;

/// Why the lease was claimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// An ordinary claim. Its sends stop when the circuit breaker opens.
    Usual,
    /// A probe of the oldest entries. See [`crate::outage`].
    ProbeOldest,
    /// A probe of the newest untried keys.
    ProbeNewest,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// The entry waits for the previous entry of its key, or for room at the sink.
    Unsent,
    UnderWay {
        started: Instant,
    },
    /// The entry follows the first entry of a run, which is `UnderWay` for them all.
    InRun,
    Over,
}

/// What to do with an entry that is next in its key.
pub enum Turn {
    Send,
    /// The entry was already nacked, or it must wait until [`Lease::hear`] offers it again.
    NotNow,
    /// The database no longer has the entry in this lease. Either an operator erased it, or it is
    /// held behind a blocked entry of its key. Or the entry has expired. `next` is the place of the key's next entry.
    Gone {
        next: Option<usize>,
    },
}

struct Slot {
    id: i64,
    created_at: SystemTime,
    /// Taken out when the entry is sent alone, and when it is over.
    entry: Option<Entry>,
    size: usize,
    /// The place of the next entry of its key.
    successor: Option<usize>,
    /// The successor has the same topic.
    shares_topic: bool,
    /// Where the previous entry of its key was stored, if that had the same topic.
    partition: Option<i32>,
    progress: Progress,
}

pub struct Lease {
    pub purpose: Purpose,
    pub pending_acks: PendingAcks,
    slots: Vec<Slot>,
    /// The database's clock and the relay's, read at about the same moment.
    claimed_at: (SystemTime, Instant),
    /// How long the claim took. The database's clock may be this much further than it seems.
    claim_took: Duration,
    /// How many keys are still being sent.
    open_keys: usize,
    under_way: usize,
    bytes: usize,
    delivered: usize,
    /// The places of entries that were nacked as blocked and have a successor. The successor waits
    /// for the database's answer, since the `on_blocked` policy decides whether it may be sent.
    asking: Vec<usize>,
    /// The places of entries whose turn came while the database's last answer was too old to trust.
    /// The next answer offers them again.
    held_back: Vec<usize>,
    /// Halved each time that a run fails.
    longest_run: usize,
    stopped: bool,
    /// The unsent entries have been copied out of the claim's buffer. See [`Self::detach`].
    detached: bool,
}

impl Lease {
    /// Returns the lease and the place of each key's first entry. `asked` is when the claim was
    /// sent to the database.
    pub fn new(claim: Claim, purpose: Purpose, asked: Instant, now: Instant) -> (Self, Vec<usize>) {
        let count = claim.entries.len();
        let mut last_of_lane = FxHashMap::with_capacity_and_hasher(count, Default::default());
        let (mut slots, mut heads) = (Vec::<Slot>::with_capacity(count), Vec::with_capacity(count));
        for (place, entry) in claim.entries.into_iter().enumerate() {
            match last_of_lane.insert(entry.lane, place) {
                Some(predecessor) => {
                    let slot = &mut slots[predecessor];
                    slot.successor = Some(place);
                    slot.shares_topic = slot.entry.as_ref().is_some_and(|e| e.topic == entry.topic);
                }
                None => heads.push(place),
            }
            let (id, created_at, size) = (entry.id, entry.created_at, entry.size());
            slots.push(Slot {
                id,
                created_at,
                size,
                entry: Some(entry),
                successor: None,
                shares_topic: false,
                partition: None,
                progress: Progress::Unsent,
            });
        }
        let lease = Lease {
            purpose,
            pending_acks: PendingAcks::new(claim.lease_id, claim.length, asked, now),
            claimed_at: (claim.claimed_at, now),
            claim_took: now - asked,
            open_keys: heads.len(),
            under_way: 0,
            bytes: slots.iter().map(|slot| slot.size).sum(),
            delivered: 0,
            asking: Vec::new(),
            held_back: Vec::new(),
            longest_run: count,
            stopped: false,
            detached: false,
            slots,
        };
        (lease, heads)
    }

    pub fn open_keys(&self) -> usize {
        self.open_keys
    }

    /// The memory that the lease counts against the limit on bytes.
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

    /// Decides whether the entry at `place`, which is next in its key, may be sent now.
    pub fn take_turn(&mut self, place: usize, now: Instant) -> Turn {
        let Slot { id, progress, .. } = self.slots[place];
        if progress != Progress::Unsent {
            return Turn::NotNow;
        }
        if !self.pending_acks.is_trusted(now) {
            self.held_back.push(place);
            return Turn::NotNow;
        }
        let entry = self.slots[place].entry.as_ref();
        if self.pending_acks.has(id) && entry.is_some_and(|entry| self.has_expired(entry, now)) {
            // The database discards the entry when a claim next meets it.
            self.nack(place, skipped(id));
            return Turn::Gone { next: None };
        }
        if self.pending_acks.has(id) {
            return Turn::Send;
        }
        self.close(place);
        Turn::Gone {
            next: self.go_on(place),
        }
    }

    fn has_expired(&self, entry: &Entry, now: Instant) -> bool {
        let (database_time, our_time) = self.claimed_at;
        let latest = database_time + self.claim_took + (now - our_time);
        entry
            .expires_at
            .is_some_and(|expires_at| expires_at <= latest)
    }

    pub fn start(&mut self, place: usize, now: Instant) -> Entry {
        self.under_way += 1;
        let slot = &mut self.slots[place];
        slot.progress = Progress::UnderWay { started: now };
        slot.entry.take().expect("an entry is sent once")
    }

    /// Marks a send as ended and returns when it began, or `None` if it was not in flight. The
    /// caller must then record its outcome.
    pub fn end(&mut self, place: usize) -> Option<Instant> {
        let Progress::UnderWay { started } = self.slots[place].progress else {
            return None;
        };
        self.under_way -= 1;
        self.slots[place].progress = Progress::Unsent;
        Some(started)
    }

    fn close(&mut self, place: usize) {
        let slot = &mut self.slots[place];
        (slot.progress, slot.entry) = (Progress::Over, None);
        if self.detached {
            self.bytes -= slot.size;
        }
    }

    /// The time from the entry's enqueue until `now`. Each clock is compared only with itself, so a
    /// skew between the database and the relay does not matter.
    pub fn age(&self, place: usize, now: Instant) -> Duration {
        let (database_time, our_time) = self.claimed_at;
        database_time
            .duration_since(self.slots[place].created_at)
            .unwrap_or_default()
            + (now - our_time)
    }

    /// Records that the sink confirmed the entry, and the rest of its run if it began one. Returns
    /// the place of the key's next entry.
    pub fn deliver(&mut self, first: usize, partition: Option<i32>) -> Option<usize> {
        let mut place = first;
        loop {
            self.close(place);
            self.delivered += 1;
            let Some(next) = self.next_in_run(place) else {
                break;
            };
            self.pending_acks.done(self.slots[place].id, false);
            place = next;
        }
        let next = self.go_on(place);
        self.pending_acks.done(self.slots[place].id, next.is_none());
        if let Some(next) = next.filter(|_| self.slots[place].shares_topic) {
            self.slots[next].partition = partition;
        }
        next
    }

    /// Moves on to the key's next entry. If there is none to send, the key counts as finished.
    fn go_on(&mut self, place: usize) -> Option<usize> {
        let next = self.slots[place].successor.filter(|_| !self.stopped);
        self.open_keys -= usize::from(next.is_none());
        next
    }

    /// Records that the entry was not delivered, and skips the later entries of its key. After a
    /// block, those entries wait for the database's answer instead.
    pub fn nack(&mut self, mut place: usize, nack: Nack) {
        self.close(place);
        let may_be_passed = nack.outcome == Outcome::Block
            && self.slots[place].successor.is_some()
            && !self.stopped;
        self.pending_acks.nack(nack, may_be_passed);
        if may_be_passed {
            return self.asking.push(place);
        }
        // The database removes a nacked entry's successors from the lease by itself, but not if the
        // entry was erased meanwhile. So each successor is skipped explicitly.
        while let Some(later) = self.go_on(place) {
            self.skip(later);
            place = later;
        }
    }

    /// Starts no more sends, and nacks the unsent entries as skipped. Sends in flight may finish.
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

    /// Like [`Self::stop`], but also gives up on the sends in flight and nacks them as deferred.
    pub fn abandon(&mut self) {
        self.stop();
        for place in 0..self.slots.len() {
            if self.slots[place].progress == Progress::InRun {
                self.skip(place);
            } else if self.end(place).is_some() {
                self.close(place);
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

    /// Takes in the answer to a `settle`. Returns the places of the entries that may go next.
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

    /// Copies the unsent entries out of the claim's shared buffer, once. Otherwise a few slow keys
    /// would keep the whole claim in memory for as long as the lease lasts.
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
