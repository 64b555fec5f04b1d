//! Turns a sink's failure into a nack. [`Policy::judge`] is the only place that decides whether the
//! entry or the destination is to blame. [`crate::outage`] explains the reasoning and the terms.
//!
//! The database decides how long a failed entry backs off, and when it has had enough attempts.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::lease::Purpose;
use crate::outage::breaker::{CircuitBreaker, SHORTEST_PAUSE, Span};
use crate::{Failure, FailureKind, Nack, Outcome};

/// A deferral is as long as the failures have lasted, up to this limit.
pub const LONGEST_DEFERRAL: Duration = Duration::from_secs(5);
/// The longest deferral after a `Partial` failure. It is much longer than usual because each retry
/// sends a duplicate to the part of the destination that has already taken the entry.
const LONGEST_BETWEEN_REPEATS: Duration = Duration::from_secs(300);
/// `Retry-After` may lengthen a deferral by this factor at most, unless the failure is `Throttled`.
const MOST_STRETCH: u32 = 12;
const BETWEEN_RETRY_LOGS: Duration = Duration::from_secs(60);
/// Bounds on memory. A collection that reaches its bound is emptied and starts again.
const MOST_SUSPECTS: usize = 10_000;
const MOST_STALLED: usize = 200_000;

/// An entry that has had an inconclusive failure.
#[derive(Clone, Copy)]
struct Suspect {
    /// When the entry first failed in that way.
    since: Instant,
    last_try: Span,
}

pub struct Policy {
    pub breaker: CircuitBreaker,
    suspects: FxHashMap<i64, Suspect>,
    /// The ids of the entries whose part of the destination was unreachable.
    stalled: FxHashSet<i64>,
    /// When the log last mentioned an entry that is being retried.
    retry_logged_at: Option<Instant>,
}

impl Policy {
    pub fn new(destination: &str) -> Self {
        Policy {
            breaker: CircuitBreaker::new(destination),
            suspects: FxHashMap::default(),
            stalled: FxHashSet::default(),
            retry_logged_at: None,
        }
    }

    /// Decides what the failure of entry `id` means, and updates the circuit breaker.
    pub fn judge(&mut self, id: i64, failure: &Failure, send: Span, purpose: Purpose) -> Nack {
        let nack = self.nack_for(id, failure, send, purpose);
        // Outages and blocks are logged elsewhere.
        if nack.outcome == Outcome::Fail || self.breaker.is_one_key_failing(send.ended) {
            self.log_retry(id, &failure.reason, send.ended);
        }
        nack
    }

    fn log_retry(&mut self, id: i64, reason: &str, now: Instant) {
        if self
            .retry_logged_at
            .is_none_or(|at| now >= at + BETWEEN_RETRY_LOGS)
        {
            self.retry_logged_at = Some(now);
            tracing::warn!(
                destination = self.breaker.destination,
                id,
                reason,
                "an entry has failed; outbox-relay failures lists all that are tried again"
            );
        }
    }

    fn nack_for(&mut self, id: i64, failure: &Failure, send: Span, purpose: Purpose) -> Nack {
        let now = send.ended;
        // `failing_since` is `None` for a conclusive failure. For an inconclusive failure it is
        // when the trouble began, which sets the length of the deferral.
        let (outcome, failing_since) = match failure.kind {
            FailureKind::Block => (Outcome::Block, None),
            FailureKind::Conflict => (Outcome::Conflict, None),
            FailureKind::NotYet => (Outcome::Postpone, None),
            FailureKind::Retry => (Outcome::Fail, None),
            FailureKind::Stalled => {
                self.note_stall(id, &failure.reason);
                (Outcome::Defer, Some(send.started))
            }
            FailureKind::Outage
            | FailureKind::Ambiguous
            | FailureKind::AmbiguousRefusal
            | FailureKind::Throttled
            | FailureKind::Partial => {
                let certain = failure.kind == FailureKind::Outage;
                let earlier = self.note_suspect(id, send);
                // The entry has failed both before and after another key's success. So the
                // destination works, and the entry itself is at fault.
                if !certain
                    && earlier.is_some_and(|suspect| {
                        self.breaker.others_succeeded_since(id, suspect.last_try)
                    })
                {
                    return Nack {
                        id,
                        outcome: match failure.kind {
                            FailureKind::AmbiguousRefusal => Outcome::Block,
                            _ => Outcome::Fail,
                        },
                        reason: Some(failure.with_answer()),
                        delay: failure.retry_after,
                        is_unanswered: failure.is_unanswered,
                    };
                }
                self.breaker.count(id, failure.kind, send);
                let since = [
                    earlier.map(|suspect| suspect.since),
                    self.breaker.open_since(),
                ];
                (
                    Outcome::Defer,
                    Some(since.into_iter().flatten().fold(now, Instant::min)),
                )
            }
        };
        let delay = match failing_since {
            None => {
                self.breaker.concluded(purpose, now);
                failure.retry_after
            }
            Some(since) => {
                self.breaker
                    .extend_streak(send, failure.kind, &failure.reason);
                // The deferral outlasts the pause between probes, so the next probe gets other
                // keys.
                let deferral = (now - since).clamp(2 * SHORTEST_PAUSE, LONGEST_DEFERRAL);
                let asked = failure.retry_after.unwrap_or_default();
                Some(match failure.kind {
                    FailureKind::Throttled => asked.max(deferral),
                    FailureKind::Partial => (now - since).clamp(deferral, LONGEST_BETWEEN_REPEATS),
                    _ => asked.clamp(deferral, deferral * MOST_STRETCH),
                })
            }
        };
        Nack {
            id,
            outcome,
            reason: Some(failure.with_answer()),
            delay,
            is_unanswered: failure.is_unanswered,
        }
    }

    pub fn succeeded(&mut self, id: i64, send: Span, purpose: Purpose) {
        self.breaker.succeeded(send, purpose);
        // One stalled entry got through, so its partition may be back. Retry all of them freely.
        if self.has_stalled(id) {
            self.stalled = FxHashSet::default();
        }
    }

    pub fn has_stalled(&self, id: i64) -> bool {
        !self.stalled.is_empty() && self.stalled.contains(&id)
    }

    fn note_stall(&mut self, id: i64, reason: &str) {
        if self.stalled.is_empty() {
            tracing::warn!(
                destination = self.breaker.destination,
                reason,
                "some keys do not get through; they wait at no cost"
            );
        } else if self.stalled.len() == MOST_STALLED {
            self.stalled.clear();
        }
        self.stalled.insert(id);
    }

    /// Records the entry as a suspect. Returns its earlier record, if it was a suspect already.
    fn note_suspect(&mut self, id: i64, send: Span) -> Option<Suspect> {
        let earlier = self.suspects.get(&id).copied();
        if self.suspects.len() >= MOST_SUSPECTS {
            self.suspects.clear();
        }
        self.suspects.insert(
            id,
            Suspect {
                since: earlier.map_or(send.ended, |suspect| suspect.since),
                last_try: send,
            },
        );
        earlier
    }
}
