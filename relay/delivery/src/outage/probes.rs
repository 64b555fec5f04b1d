//! Probes: the small claims that replace the usual claims while a destination is failing.
//!
//! Perhaps only the oldest keys are at fault, so there are two series of probes:
//!
//! - While the circuit breaker is open, one series tries the oldest entries.
//! - While the oldest keys are stuck, the other series tries the newest untried keys. This can
//!   happen before the breaker opens.
//!
//! Each series has one lease at a time, so that sends which are slow to fail do not use up the
//! sink's concurrency.

use std::time::Duration;

use tokio::time::Instant;

use crate::lease::Purpose;
use crate::outage::breaker::{CircuitBreaker, LONGEST_PAUSE};
use crate::{Limits, Wanted};

/// After ambiguous failures, probes of the oldest entries double in size each time that this many
/// in a row have failed quickly. Larger probes get past a run of bad entries sooner.
const PROBES_OF_ONE_SIZE: u32 = 4;
/// Finding the newest keys reads the whole queue. So after a probe of them that did not deliver
/// everything, the next waits this many times as long as the claim took.
const REST: u32 = 10;

/// The state of one series of probes.
#[derive(Clone, Copy)]
enum Series {
    Off,
    Due(Instant),
    Running { since: Instant },
}

pub struct Probes {
    oldest: Series,
    /// How many probes of the oldest entries in a row have ended within `LONGEST_PAUSE`.
    quick_failures: u32,
    newest: Series,
    /// How many probes of the newest keys in a row were delivered whole. Each doubles the next.
    successes: u32,
    /// The least pause before the next probe of the newest keys. See `REST`.
    rest: Duration,
}

impl Series {
    /// Schedules a probe for `due`, or cancels a scheduled probe. A running probe is left alone.
    fn follow(&mut self, is_needed: bool, due: Instant) {
        *self = match (*self, is_needed) {
            (Series::Off, true) => Series::Due(due),
            (Series::Due(_), false) => Series::Off,
            (unchanged, _) => unchanged,
        }
    }

    /// Marks the series as running if its probe is due, and returns whether it did.
    fn starts(&mut self, now: Instant) -> bool {
        let starts = self.due().is_some_and(|due| due <= now);
        if starts {
            *self = Series::Running { since: now };
        }
        starts
    }

    fn due(self) -> Option<Instant> {
        if let Series::Due(due) = self {
            Some(due)
        } else {
            None
        }
    }

    fn running_for(self, now: Instant) -> Duration {
        if let Series::Running { since } = self {
            now - since
        } else {
            Duration::ZERO
        }
    }
}

impl Probes {
    pub fn new() -> Self {
        Probes {
            oldest: Series::Off,
            quick_failures: 0,
            newest: Series::Off,
            successes: 0,
            rest: Duration::ZERO,
        }
    }

    /// Switches each series on or off to match the breaker's state.
    pub fn follow(&mut self, breaker: &CircuitBreaker, now: Instant) {
        let pause = breaker.pause(now);
        self.oldest.follow(breaker.is_open(), now + pause);
        self.newest
            .follow(breaker.is_stuck(now), now + pause.max(self.rest));
        if !breaker.is_open() {
            self.quick_failures = 0;
        }
    }

    /// Starts a probe if one is due, and returns what to claim for it.
    pub fn start(
        &mut self,
        breaker: &CircuitBreaker,
        limits: &Limits,
        now: Instant,
    ) -> Option<(Purpose, Wanted)> {
        // For HTTP, `keys` is twice the concurrency. So a series starts with at most half of the
        // concurrent sends, and leaves room for the other series.
        let first_size = (limits.keys / 4).clamp(1, 8);
        let doubled = |times: u32| limits.batch_size.min(first_size << times.min(10));
        let usual = limits.usual_claim();
        if self.oldest.starts(now) {
            // A larger probe helps only if some keys may be at fault. It does not help if the
            // destination is unreachable or has asked for fewer calls.
            let doublings = if breaker.is_ambiguous() {
                self.quick_failures / PROBES_OF_ONE_SIZE
            } else {
                0
            };
            return Some((
                Purpose::ProbeOldest,
                Wanted {
                    entries: doubled(doublings),
                    ..usual
                },
            ));
        }
        let newest = Wanted {
            newest_keys: Some(doubled(self.successes)),
            ..usual
        };
        self.newest
            .starts(now)
            .then_some((Purpose::ProbeNewest, newest))
    }

    /// A claim has returned. For the newest keys, its duration sets the rest before the next probe.
    pub fn claimed(&mut self, purpose: Purpose, now: Instant) {
        if purpose == Purpose::ProbeNewest {
            self.rest = self.newest.running_for(now) * REST;
        }
    }

    /// Ends a probe, because its claim failed or found nothing, or because its lease is over.
    pub fn ended(&mut self, purpose: Purpose, all_delivered: bool, now: Instant) {
        match purpose {
            Purpose::Usual => {}
            Purpose::ProbeOldest => {
                let was_quick = self.oldest.running_for(now) < LONGEST_PAUSE;
                self.quick_failures = if was_quick {
                    self.quick_failures + 1
                } else {
                    0
                };
                self.oldest = Series::Off;
            }
            // As long as the newest keys get through, claim more of them without a pause.
            Purpose::ProbeNewest if all_delivered => {
                (self.newest, self.successes) = (Series::Due(now), self.successes + 1)
            }
            Purpose::ProbeNewest => (self.newest, self.successes) = (Series::Off, 0),
        }
    }

    /// When the scheduled probes are due.
    pub fn times(&self) -> impl Iterator<Item = Instant> {
        [self.oldest, self.newest]
            .into_iter()
            .filter_map(Series::due)
    }
}
