//! What the recent answers say about the destination as a whole.

use std::time::Duration;

use tokio::time::Instant;

use crate::FailureKind;
use crate::lease::Purpose;

/// This many entries in doubt with no answer in between make an outage. Fewer delay nobody else.
const SUSPECTS_THAT_OPEN: usize = 8;
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Failures with no answer in between are reported as an outage after this long, even if they are few.
const UNANSWERED_TOO_LONG: Duration = Duration::from_secs(3);
/// With no failure for this long, nothing is left to try: another relay or an operator has dealt with it.
const STALE_AFTER: Duration = Duration::from_secs(15);

/// When a send began and ended.
#[derive(Clone, Copy)]
pub struct Span {
    pub started: Instant,
    pub ended: Instant,
}

/// The failures since the last answer.
struct FailureStreak {
    since: Instant,
    reported: bool,
    stale_at: Instant,
    /// Of the latest.
    reason: String,
}

/// While this is set, claims are probes.
struct Open {
    since: Instant,
    /// Some keys may be at fault, so that others would get through.
    is_ambiguous: bool,
}

#[derive(Default)]
pub struct CircuitBreaker {
    pub destination: String,
    latest_success: Option<Span>,
    /// The entries that have gone unanswered since the last answer, up to `SUSPECTS_THAT_OPEN`.
    unanswered: Vec<i64>,
    streak: Option<FailureStreak>,
    open: Option<Open>,
    /// Until then, the oldest keys count as stuck: none has been answered since one was not.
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
        self.answered(purpose, send.ended);
    }

    pub fn answered(&mut self, purpose: Purpose, now: Instant) {
        self.unanswered.clear();
        if let Some(streak) = self.streak.take().filter(|streak| streak.reported) {
            tracing::info!(
                destination = self.destination,
                seconds = (now - streak.since).as_secs(),
                "the outage is over"
            );
        }
        // That new keys get through says nothing of the old ones, which could fill every call again.
        if purpose != Purpose::ProbeNewest {
            (self.open, self.stuck_until) = (None, None);
        }
    }

    /// Counts an entry towards an outage. A failure of that kind makes one by itself.
    pub fn count(&mut self, id: i64, kind: FailureKind, send: Span) {
        let now = send.ended;
        // What failed long ago says nothing of the destination today.
        if self
            .streak
            .as_ref()
            .is_some_and(|streak| send.started >= streak.stale_at)
        {
            self.unanswered.clear();
        }
        if self.unanswered.len() < SUSPECTS_THAT_OPEN && !self.unanswered.contains(&id) {
            self.unanswered.push(id);
        }
        if kind == FailureKind::Outage || self.unanswered.len() == SUSPECTS_THAT_OPEN {
            self.open = Some(Open {
                since: self.open_since().unwrap_or(now),
                is_ambiguous: matches!(
                    kind,
                    FailureKind::Ambiguous | FailureKind::AmbiguousRefusal
                ),
            });
        }
    }

    pub fn extend_streak(&mut self, send: Span, kind: FailureKind, reason: &str) {
        let earlier = self
            .streak
            .take()
            .filter(|streak| send.started < streak.stale_at);
        let (since, was_reported) = earlier.map_or((send.ended, false), |streak| {
            (streak.since, streak.reported)
        });
        // One key that fails alone may well be at fault itself, so it shows as retrying.
        let is_one_key = kind != FailureKind::Stalled && self.unanswered.len() == 1;
        let has_lasted = send.ended - since >= UNANSWERED_TOO_LONG;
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

    /// Whether another key has succeeded since the entry's `previous` failure. One failure proves
    /// nothing: at the start of an outage, calls that were already under way still succeed.
    pub fn others_succeeded_since(&self, id: i64, previous: Span) -> bool {
        let Some(success) = self.latest_success.filter(|_| !self.is_open()) else {
            return false;
        };
        let overlapped =
            success.ended > previous.started && self.unanswered.iter().all(|other| *other == id);
        success.started > previous.ended || overlapped
    }

    /// Whether the failures have lasted, and would be an outage if they were of several keys.
    pub fn is_one_key_failing(&self, now: Instant) -> bool {
        self.streak
            .as_ref()
            .is_some_and(|streak| !streak.reported && now - streak.since >= UNANSWERED_TOO_LONG)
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

    /// The time between two probes, which grows as the trouble lasts.
    pub fn pause(&self, now: Instant) -> Duration {
        let since = self
            .open_since()
            .or(self.streak.as_ref().map(|streak| streak.since));
        ((now - since.unwrap_or(now)) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    /// The reason, if the trouble is worth reporting as an outage.
    pub fn reported(&self, now: Instant) -> Option<&str> {
        let streak = self.streak.as_ref()?;
        (streak.reported && now < streak.stale_at).then_some(&streak.reason)
    }
}
