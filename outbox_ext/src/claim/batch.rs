//! The entries that one claim has taken so far, and its limits on their count and bytes.

use super::output::{Output, Taken};
use super::quota::{Candidate, Quota};
use super::request::Request;
use crate::lane::State;
use crate::message::{Message, Messages};
use crate::server::session;
use crate::server::value::Value;

pub struct Batch<'t> {
    lease_id: Value<'static>,
    messages: Messages<'t>,
    output: &'t mut dyn Output,
    entries_left: usize,
    bytes_left: usize,
    /// The first entry has a [`State::max_batch`].
    is_limited: bool,
    pub one_each: bool,
    pub quota: Quota,
    pub ids: Vec<i64>,
    pub lanes: Vec<i64>,
    /// The lanes in which an entry was declined because it has expired.
    pub expired_lanes: Vec<i64>,
}

/// The outcome of [`Batch::offer`].
#[derive(PartialEq)]
pub enum Offer {
    Taken,
    /// This entry may not join this batch, but other entries still may.
    Declined,
    /// Like `Declined`, because of the entry's [`State::max_batch`].
    NeedsSmallerBatch,
    /// The batch is full, or another transaction got to the entry first.
    Missed,
    /// The entry has no row in `_message`.
    Lost,
}

impl<'t> Batch<'t> {
    pub fn new(
        request: &Request,
        lease_id: [u8; 16],
        messages: Messages<'t>,
        output: &'t mut dyn Output,
    ) -> Self {
        Batch {
            lease_id: lease_id.into(),
            messages,
            output,
            entries_left: request.max_entries as usize,
            bytes_left: request.max_bytes as usize,
            is_limited: false,
            one_each: request.one_each,
            quota: Quota::new(request),
            ids: Vec::new(),
            lanes: Vec::new(),
            expired_lanes: Vec::new(),
        }
    }

    pub fn room(&self) -> usize {
        self.entries_left
    }

    pub fn is_full(&self) -> bool {
        self.entries_left == 0
    }

    /// Adds the entry at `position` if it fits and `dequeue` then succeeds in removing it from the
    /// queue.
    ///
    /// The first entry fits whatever its size. A later entry that exceeds the remaining bytes
    /// closes the batch. An entry with a `max_batch` either leads a batch, and limits it, or joins a
    /// batch that another such entry leads.
    pub fn offer(
        &mut self,
        position: i64,
        lane: i64,
        state: &State,
        dequeue: impl FnOnce(&Message) -> bool,
    ) -> Offer {
        if self.is_full() {
            return Offer::Missed;
        }
        let Some(message) = self.messages.at(position) else {
            return Offer::Lost;
        };
        if message
            .expires_at()
            .is_some_and(|time| time <= session::now())
        {
            self.expired_lanes.push(lane);
            return Offer::Declined;
        }
        let entry = Candidate {
            lane,
            size: message.size(),
            tried: state.tried,
            limits_batch: state.max_batch.is_some() && !self.is_limited,
            is_first: self.ids.is_empty(),
        };
        let room = state
            .max_batch
            .map_or(usize::MAX, |most| most.saturating_sub(self.ids.len()));
        if (entry.limits_batch && !entry.is_first) || room == 0 {
            return Offer::NeedsSmallerBatch;
        }
        if !self.quota.admits(&entry) {
            return Offer::Declined;
        }
        if entry.size > self.bytes_left && !entry.is_first {
            self.entries_left = 0;
            return Offer::Missed;
        }
        if !dequeue(&message) {
            return Offer::Missed;
        }
        let (id, attempt) = (message.id(), state.attempts.saturating_add(1));
        self.output.push(&Taken {
            lease_id: self.lease_id,
            id,
            lane,
            attempt,
            message,
        });
        self.is_limited |= entry.limits_batch;
        self.entries_left = self.entries_left.min(room) - 1;
        self.bytes_left = self.bytes_left.saturating_sub(entry.size);
        self.ids.push(id);
        self.lanes.push(lane);
        Offer::Taken
    }
}
