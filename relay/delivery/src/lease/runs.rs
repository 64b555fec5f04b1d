//! Runs: many entries of one key in one send.
//!
//! Waiting for each confirmation limits a key to one entry per round trip. But a destination that
//! stores a batch whole or not at all keeps the order of the entries inside it. So once a key's
//! first entry of a lease is confirmed, its next entries go together, to the same partition.
//!
//! A run that fails blames no entry. Its first entry is sent again alone, which is judged as usual,
//! and the lease's later runs are half as long. So a bad entry, or a topic's size limit, is found
//! in a few steps.

use tokio::time::Instant;

use super::{Lease, Progress};
use crate::{Run, Ticket};

/// Fewer entries than this go one by one, because a run costs the sink more to set up.
const SHORTEST_RUN: usize = 4;

impl Lease {
    /// The run that starts with the entry at `first`, which is next in its key, if there is one.
    pub fn run_at(&self, first: usize, ticket: Ticket, now: Instant) -> Option<Run<'_>> {
        let partition = self.slots[first].partition?;
        let same_topic = |place: &usize| {
            let slot = &self.slots[*place];
            slot.successor.filter(|_| slot.shares_topic)
        };
        let entries: Vec<_> = std::iter::successors(Some(first), same_topic)
            .map_while(|place| self.slots[place].entry.as_ref())
            .take_while(|entry| self.pending_acks.has(entry.id) && !self.has_expired(entry, now))
            .take(self.longest_run)
            .collect();
        (entries.len() >= SHORTEST_RUN).then_some(Run {
            ticket,
            partition,
            entries,
        })
    }

    /// Records that the sink has taken `length` entries of the run at `first`.
    pub fn start_run(&mut self, first: usize, length: usize, now: Instant) {
        self.under_way += 1;
        self.slots[first].progress = Progress::UnderWay { started: now };
        let mut place = first;
        for _ in 1..length {
            place = self.slots[place].successor.expect("the run was offered");
            self.slots[place].progress = Progress::InRun;
        }
    }

    /// The entry that was sent in one run with the entry at `place`, right behind it.
    pub(super) fn next_in_run(&self, place: usize) -> Option<usize> {
        let next = self.slots[place].successor?;
        (self.slots[next].progress == Progress::InRun).then_some(next)
    }

    /// The places of the entries of a send: one entry, or those of a run.
    pub fn sent_with(&self, first: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |place| self.next_in_run(*place))
    }

    /// Takes back a run that was not confirmed. Returns the place of the entry to send next.
    pub fn undo_run(&mut self, first: usize) -> Option<usize> {
        let places: Vec<usize> = self.sent_with(first).collect();
        // If the sink took only one entry, the run's length was not what failed.
        if places.len() > 1 {
            self.longest_run = self.longest_run.min(places.len() / 2);
        }
        self.slots[first].partition = None;
        if self.stopped {
            places.into_iter().for_each(|place| self.skip(place));
            return self.go_on(first);
        }
        for place in places {
            self.slots[place].progress = Progress::Unsent;
        }
        Some(first)
    }
}
