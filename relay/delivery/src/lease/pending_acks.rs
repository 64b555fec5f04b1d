//! What the database has yet to hear of a lease, and how far its last word can be trusted.

use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use crate::{Nack, Settled, Settlement, pause_after};

/// How long a key's last outcome waits for the rest of its lease. The key is not free until it is settled.
const GATHER: Duration = Duration::from_millis(100);
/// With no key to free, the database is still asked this often...
const HEARTBEAT: Duration = Duration::from_millis(500);
/// ...since no send starts on an answer older than this. It bounds how late a pause takes effect.
const ANSWER_LIFE: Duration = Duration::from_millis(1500);

pub struct PendingAcks {
    pub lease_id: Uuid,
    length: Duration,
    /// Counted from before we asked, so never later than the database thinks.
    valid_until: Instant,
    heard_at: Instant,
    done: Vec<i64>,
    nacks: Vec<Nack>,
    /// One of `done` is the last of its key.
    frees_key: bool,
    /// A key waits for the answer.
    urgent: bool,
    /// When the call that is under way began.
    asked_at: Option<Instant>,
    not_before: Instant,
    failures: u32,
    /// Once the database has said so, the entries that are left.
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

    pub fn is_trusted(&self, now: Instant) -> bool {
        now < self.valid_until && now < self.heard_at + ANSWER_LIFE
    }

    pub fn has_run_out(&self, now: Instant) -> bool {
        now >= self.valid_until
    }

    /// Nothing is left, or another worker has had time to take it over.
    pub fn is_over(&self, now: Instant) -> bool {
        self.asked_at.is_none() && (self.is_empty() || now > self.valid_until + self.length)
    }

    pub fn is_empty(&self) -> bool {
        self.remaining.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn has(&self, id: i64) -> bool {
        self.remaining
            .as_ref()
            .is_none_or(|remaining| remaining.binary_search(&id).is_ok())
    }

    /// Whether an exchange may take over the acknowledgement.
    pub fn is_idle(&self) -> bool {
        self.asked_at.is_none() && self.failures == 0
    }

    /// When to call `settle` next. Once `complete`, there is nothing to wait for.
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

    fn renewal(&self) -> Instant {
        self.valid_until - self.length * 2 / 3
    }

    pub fn begin_call(&mut self, now: Instant) {
        self.asked_at = Some(now);
        (self.urgent, self.frees_key) = (false, false);
    }

    /// A lease that is `complete` is not renewed, so that a busy key cannot keep it for ever.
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

    pub fn hear(&mut self, settled: Settled, now: Instant) {
        let remains = |id: &i64| settled.remaining.binary_search(id).is_ok();
        let reported = self.done.len() + self.nacks.len();
        self.done.retain(remains);
        self.nacks.retain(|nack| remains(&nack.id));
        let asked_at = self.asked_at.take().unwrap_or(now);
        // The database's clock may have been set back since it made the lease.
        let expires_in = settled.expires_in.min(self.length);
        self.valid_until = self.valid_until.max(asked_at + expires_in);
        (self.heard_at, self.failures, self.remaining) = (now, 0, Some(settled.remaining));
        // A call that settled nothing has met busy keys, and must not be repeated at once.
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
