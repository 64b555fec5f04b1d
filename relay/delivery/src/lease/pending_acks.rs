//! The acks and nacks of one lease that the database has not yet recorded. This module decides when
//! to report them, and for how long the database's last answer can be trusted.

use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use crate::{Nack, Settled, Settlement, pause_after};

/// How long a nack, or the ack of a key's last entry, may wait for more outcomes to share its
/// `settle` call. The wait is short because the key is not free until that call.
const GATHER: Duration = Duration::from_millis(100);
/// How often `settle` is called when there is no key to free. This keeps the database's last answer
/// younger than `ANSWER_LIFE`.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// No send starts if the database's last answer is older than this. That bounds how long the relay
/// keeps sending after the destination was paused.
const ANSWER_LIFE: Duration = Duration::from_millis(1500);

pub struct PendingAcks {
    pub lease_id: Uuid,
    length: Duration,
    /// When the lease expires. It is counted from before the call was made, so it is never later
    /// than the expiry in the database.
    valid_until: Instant,
    heard_at: Instant,
    done: Vec<i64>,
    nacks: Vec<Nack>,
    /// Some entry in `done` is the last of its key in this lease.
    frees_key: bool,
    /// A key cannot go on until the database has answered, so `settle` is due at once.
    urgent: bool,
    /// When the call that is under way began.
    asked_at: Option<Instant>,
    not_before: Instant,
    /// How many calls in a row have failed.
    failures: u32,
    /// The ids that are still in the lease, ascending. `None` until the first answer, when the
    /// lease still has all its entries.
    remaining: Option<Vec<i64>>,
}

impl PendingAcks {
    pub fn new(lease_id: Uuid, length: Duration, asked: Instant, now: Instant) -> Self {
        PendingAcks {
            lease_id,
            length,
            valid_until: asked + length,
            heard_at: now,
            done: Vec::new(),
            nacks: Vec::new(),
            frees_key: false,
            urgent: false,
            asked_at: None,
            not_before: now,
            failures: 0,
            remaining: None,
        }
    }

    pub fn done(&mut self, id: i64, is_last_of_key: bool) {
        self.done.push(id);
        self.frees_key |= is_last_of_key;
    }

    pub fn nack(&mut self, nack: Nack, urgent: bool) {
        self.nacks.push(nack);
        self.urgent |= urgent;
    }

    /// Whether a send may start: the lease has not expired, and the last answer is recent.
    pub fn is_trusted(&self, now: Instant) -> bool {
        now < self.valid_until && now < self.heard_at + ANSWER_LIFE
    }

    pub fn has_run_out(&self, now: Instant) -> bool {
        now >= self.valid_until
    }

    /// Whether the lease can be forgotten: no call is in flight, and either the lease is empty or
    /// it expired so long ago that another worker has had time to take its entries over.
    pub fn is_over(&self, now: Instant) -> bool {
        self.asked_at.is_none() && (self.is_empty() || now > self.valid_until + self.length)
    }

    pub fn is_empty(&self) -> bool {
        self.remaining.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether the entry was still in the lease at the database's last answer.
    pub fn has(&self, id: i64) -> bool {
        self.remaining
            .as_ref()
            .is_none_or(|remaining| remaining.binary_search(&id).is_ok())
    }

    /// Whether an exchange may acknowledge the lease: no call is in flight, and the last call did
    /// not fail.
    pub fn is_idle(&self) -> bool {
        self.asked_at.is_none() && self.failures == 0
    }

    /// When to call `settle` next, or `None` if a call is in flight or the lease is empty.
    /// `complete` means that no more outcomes will come, so there is no reason to wait for any.
    pub fn due(&self, complete: bool) -> Option<Instant> {
        let frees_key = self.frees_key || !self.nacks.is_empty();
        let pause = match (self.urgent || complete, frees_key) {
            (true, _) => Duration::ZERO,
            (false, true) => GATHER,
            (false, false) => HEARTBEAT,
        };
        let due = (self.heard_at + pause)
            .min(self.renewal())
            .max(self.not_before);
        (self.asked_at.is_none() && !self.is_empty()).then_some(due)
    }

    /// When the lease is due for renewal, which is after a third of its length.
    fn renewal(&self) -> Instant {
        self.valid_until - self.length * 2 / 3
    }

    pub fn begin_call(&mut self, now: Instant) {
        self.asked_at = Some(now);
        (self.urgent, self.frees_key) = (false, false);
    }

    /// Begins a `settle` call and returns its arguments. A lease that is `complete` is not renewed.
    /// Otherwise a key that another transaction has locked could keep the lease alive for ever.
    pub fn settlement(&mut self, complete: bool, now: Instant) -> Settlement {
        self.begin_call(now);
        self.done.sort_unstable();
        let renew = !complete && now >= self.renewal();
        Settlement {
            lease_id: self.lease_id,
            done: self.done.clone(),
            nacks: self.nacks.clone(),
            renew,
        }
    }

    /// Takes in the database's answer. Outcomes of entries that are still in the lease were not
    /// recorded, so they stay pending for the next call.
    pub fn hear(&mut self, settled: Settled, now: Instant) {
        let remains = |id: &i64| settled.remaining.binary_search(id).is_ok();
        let reported = self.done.len() + self.nacks.len();
        self.done.retain(remains);
        self.nacks.retain(|nack| remains(&nack.id));
        let asked_at = self.asked_at.take().unwrap_or(now);
        // If the database's clock was set back after the claim, it reports too much time left.
        let expires_in = settled.expires_in.min(self.length);
        self.valid_until = self.valid_until.max(asked_at + expires_in);
        (self.heard_at, self.failures, self.remaining) = (now, 0, Some(settled.remaining));
        // If the call settled nothing, another transaction may have locked the keys. Pause, so that
        // the call is not repeated in a tight loop.
        if self.done.len() + self.nacks.len() == reported && !self.urgent && !self.is_empty() {
            self.not_before = now + GATHER.min(self.length / 10);
        }
    }

    pub fn failed(&mut self, now: Instant) {
        self.failures += 1;
        self.asked_at = None;
        self.not_before = now + pause_after(self.failures);
    }

    pub fn valid_until(&self) -> Instant {
        self.valid_until
    }
}
