//! The small claims that stand in for the usual ones while a destination does not answer.
//!
//! Perhaps only the oldest keys are at fault. So one series of probes tries those, and another the
//! newest keys that were never tried. Each has one lease at a time, so slow failures leave calls free.

use std::time::Duration;

use tokio::time::Instant;

use crate::lease::Purpose;
use crate::outage::breaker::{CircuitBreaker, LONGEST_PAUSE};
use crate::{Limits, Wanted};

/// Probes of the oldest keys double in size after this many have failed quickly.
const PROBES_OF_ONE_SIZE: u32 = 4;
/// Finding the newest keys reads the whole queue, so that gets at most a tenth of the time.
const REST: u32 = 10;

#[derive(Clone, Copy)]
enum Series {
    Off,
    Due(Instant),
    Running { since: Instant },
}

pub struct Probes {
    oldest: Series,
    quick_failures: u32,
    newest: Series,
    /// How often the newest keys have got through in a row.
    successes: u32,
    rest: Duration,
}

impl Series {
    fn follow(&mut self, is_needed: bool, due: Instant) {
        *self = match (*self, is_needed) {
            (Series::Off, true) => Series::Due(due),
            (Series::Due(_), false) => Series::Off,
            (unchanged, _) => unchanged,
        }
    }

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

    pub fn follow(&mut self, breaker: &CircuitBreaker, now: Instant) {
        let pause = breaker.pause(now);
        self.oldest.follow(breaker.is_open(), now + pause);
        self.newest
            .follow(breaker.is_stuck(now), now + pause.max(self.rest));
        if !breaker.is_open() {
            self.quick_failures = 0;
        }
    }

    pub fn start(
        &mut self,
        breaker: &CircuitBreaker,
        limits: &Limits,
        now: Instant,
    ) -> Option<(Purpose, Wanted)> {
        // Each series takes at most half of the calls.
        let first_size = (limits.keys / 4).clamp(1, 8);
        let doubled = |times: u32| limits.batch_size.min(first_size << times.min(10));
        let usual = limits.usual_claim();
        if self.oldest.starts(now) {
            // Where nothing answers at all, or fewer calls are wanted, a larger probe would not help.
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

    pub fn claimed(&mut self, purpose: Purpose, now: Instant) {
        if purpose == Purpose::ProbeNewest {
            self.rest = self.newest.running_for(now) * REST;
        }
    }

    /// The probe has found nothing, or its lease has ended.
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
            // While they get through, follow them at once.
            Purpose::ProbeNewest if all_delivered => {
                (self.newest, self.successes) = (Series::Due(now), self.successes + 1)
            }
            Purpose::ProbeNewest => (self.newest, self.successes) = (Series::Off, 0),
        }
    }

    pub fn times(&self) -> impl Iterator<Item = Instant> {
        [self.oldest, self.newest]
            .into_iter()
            .filter_map(Series::due)
    }
}
