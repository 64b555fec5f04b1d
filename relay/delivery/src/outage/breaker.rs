//! The circuit breaker: what the recent sends say about the destination as a whole.
//!
//! [`crate::outage`] defines "conclusive", "inconclusive" and "suspect". The breaker tracks three
//! things, each of which starts with inconclusive failures:
//!
//! - Whether it is open. That stops the usual claims and starts the probes of the oldest entries.
//! - Whether the oldest keys are stuck. That starts the probes of the newest keys.
//! - The failure streak. That decides whether the log and the metrics show an outage.

use std::time::Duration;

use tokio::time::Instant;

use crate::FailureKind;
use crate::lease::Purpose;

/// The breaker opens when this many different suspects fail with no conclusive result in between.
/// Fewer suspects than this do not delay the other keys.
const SUSPECTS_THAT_OPEN: usize = 8;
/// The bounds of the pause between two probes.
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A failure streak that lasts this long is reported as an outage even if the breaker is closed,
/// unless only one key is failing.
const FAILING_TOO_LONG: Duration = Duration::from_secs(3);
/// A failure streak is stale if no send has failed for this long. Presumably nothing is left to
/// try, because another relay or an operator has dealt with the failing entries.
const STALE_AFTER: Duration = Duration::from_secs(15);

/// When a send began and ended.
#[derive(Clone, Copy)]
pub struct Span {
    pub started: Instant,
    pub ended: Instant,
}

/// The inconclusive failures since the last conclusive result.
struct FailureStreak {
    since: Instant,
    /// The streak has been reported as an outage.
    reported: bool,
    stale_at: Instant,
    /// The reason of the latest failure.
    reason: String,
}

/// The state of an open breaker. While the breaker is open, the only claims are probes.
struct Open {
    since: Instant,
    /// The latest failure was ambiguous: only some keys may be at fault, and others might get
    /// through.
    is_ambiguous: bool,
}

#[derive(Default)]
pub struct CircuitBreaker {
    pub destination: String,
    latest_success: Option<Span>,
    /// The ids of the suspects that have failed since the last conclusive result. It keeps at most
    /// `SUSPECTS_THAT_OPEN` of them.
    failing_suspects: Vec<i64>,
    streak: Option<FailureStreak>,
    open: Option<Open>,
    /// Until this time the oldest keys count as stuck. An inconclusive failure sets it. A
    /// conclusive result clears it, unless that result comes from a probe of the newest keys.
    stuck_until: Option<Instant>,
}

impl CircuitBreaker {
    pub fn new(destination: &str) -> Self {
        CircuitBreaker {
            destination: destination.into(),
            ..CircuitBreaker::default()
        }
    }

    pub fn succeeded(&mut self, send: Span, purpose: Purpose) {
        self.latest_success = Some(send);
        self.concluded(purpose, send.ended);
    }

    /// Records a conclusive result, which ends the failure streak and usually closes the breaker.
    pub fn concluded(&mut self, purpose: Purpose, now: Instant) {
        self.failing_suspects.clear();
        if let Some(streak) = self.streak.take().filter(|streak| streak.reported) {
            tracing::info!(
                destination = self.destination,
                seconds = (now - streak.since).as_secs(),
                "the outage is over"
            );
        }
        // That the newest keys get through says nothing about the oldest keys. If the breaker
        // closed, the usual claims would return those keys, and they could take up every send
        // again.
        if purpose != Purpose::ProbeNewest {
            (self.open, self.stuck_until) = (None, None);
        }
    }

    /// Counts a suspect's failure towards opening the breaker. A failure of the kind `Outage` opens
    /// the breaker at once.
    pub fn count(&mut self, id: i64, kind: FailureKind, send: Span) {
        let now = send.ended;
        // The suspects of a stale streak say nothing about the destination's present state.
        if self
            .streak
            .as_ref()
            .is_some_and(|streak| send.started >= streak.stale_at)
        {
            self.failing_suspects.clear();
        }
        if self.failing_suspects.len() < SUSPECTS_THAT_OPEN && !self.failing_suspects.contains(&id)
        {
            self.failing_suspects.push(id);
        }
        if kind == FailureKind::Outage || self.failing_suspects.len() == SUSPECTS_THAT_OPEN {
            self.open = Some(Open {
                since: self.open_since().unwrap_or(now),
                is_ambiguous: matches!(
                    kind,
                    FailureKind::Ambiguous | FailureKind::AmbiguousRefusal
                ),
            });
        }
    }

    /// Adds an inconclusive failure to the streak, or starts a streak. Logs an outage when the
    /// streak first counts as one.
    pub fn extend_streak(&mut self, send: Span, kind: FailureKind, reason: &str) {
        let earlier = self
            .streak
            .take()
            .filter(|streak| send.started < streak.stale_at);
        let (since, was_reported) = earlier.map_or((send.ended, false), |streak| {
            (streak.since, streak.reported)
        });
        // A key that fails alone may well be at fault itself. It is shown as an entry that is being
        // retried, and not as an outage.
        let is_one_key = kind != FailureKind::Stalled && self.failing_suspects.len() == 1;
        let has_lasted = send.ended - since >= FAILING_TOO_LONG;
        let reported = was_reported || self.is_open() || (has_lasted && !is_one_key);
        if reported && !was_reported {
            tracing::warn!(
                destination = self.destination,
                reason,
                "outage; entries wait at no cost"
            );
        }
        let stale_at = send.ended + STALE_AFTER + (send.ended - send.started);
        self.streak = Some(FailureStreak {
            since,
            reported,
            stale_at,
            reason: reason.into(),
        });
        self.stuck_until = Some(stale_at);
    }

    /// Whether the destination has shown that it works since the suspect `id` last failed, in the
    /// send `previous`. Always false while the breaker is open.
    ///
    /// A success that merely ends after a failure proves nothing: when an outage begins, sends that
    /// are already in flight can still succeed. So the success must have started after `previous`
    /// ended. A success that overlapped `previous` counts only if no other suspect is failing.
    pub fn others_succeeded_since(&self, id: i64, previous: Span) -> bool {
        let Some(success) = self.latest_success.filter(|_| !self.is_open()) else {
            return false;
        };
        let overlapped = success.ended > previous.started
            && self.failing_suspects.iter().all(|other| *other == id);
        success.started > previous.ended || overlapped
    }

    /// Whether the failure streak has lasted long enough to be an outage, but was not reported as
    /// one because only one key is failing.
    pub fn is_one_key_failing(&self, now: Instant) -> bool {
        self.streak
            .as_ref()
            .is_some_and(|streak| !streak.reported && now - streak.since >= FAILING_TOO_LONG)
    }

    pub fn open_since(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.since)
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn is_ambiguous(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_ambiguous)
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        self.stuck_until.is_some_and(|until| now < until)
    }

    /// The time between two probes: half as long as the failures have lasted, within bounds.
    pub fn pause(&self, now: Instant) -> Duration {
        let since = self
            .open_since()
            .or(self.streak.as_ref().map(|streak| streak.since));
        ((now - since.unwrap_or(now)) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    /// The reason of the outage to report, if there is one.
    pub fn reported(&self, now: Instant) -> Option<&str> {
        let streak = self.streak.as_ref()?;
        (streak.reported && now < streak.stale_at).then_some(&streak.reason)
    }
}
