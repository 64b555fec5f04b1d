//! Decides when to make the next claim, and how many entries it may ask for.

use std::time::Duration;

use tokio::time::Instant;

/// After a claim has drained the queue, how long to put off `wait` while a lease is still being
/// sent. If the lease finishes in that time, one exchange can both acknowledge it and claim again.
/// Without this, delivery at 500 entries a second costs PostgreSQL 1.9 times the CPU.
const AWAIT_LEASE: Duration = Duration::from_millis(2);
/// If claims find entries at shorter intervals than this, the flow counts as steady. It is then
/// cheaper to long-poll inside the exchange than to make a separate `wait` call, which costs
/// PostgreSQL 1.7 times the CPU at 500 entries a second.
const STEADY: Duration = Duration::from_millis(20);
/// Under load, the pause after a claim that was not full. A claim costs about the same however few
/// entries it takes, so it pays to let more of them accumulate. Without the pause, sixteen writers
/// commit about a tenth more slowly.
const GATHER: Duration = Duration::from_millis(10);
/// A destination is under load if a claim took at least this many entries, and they arrived faster
/// than `LOAD_A_SECOND` entries a second.
const LOAD_ENTRIES: usize = 8;
const LOAD_A_SECOND: f64 = 2000.0;
/// How long a broker's relay makes no claim after it has found another relay claiming. One relay
/// can keep a destination's turn busy, and more would only pass over each other's keys. With 50 ms,
/// four relays drained 10,000 keys at 0.69 of one relay's rate, and with this at 0.86.
///
/// The rest of the loss comes from changing places: the relay that takes over has cold caches, and
/// its connection must step over the rows that the other has deleted. So a relay goes on giving way
/// for as long as the other keeps claiming, which brings four relays to 0.94.
pub const GIVE_WAY_TO_BROKERS: Duration = Duration::from_millis(400);
/// The same where the sink limits each relay, so that several relays do add up.
pub const GIVE_WAY: Duration = Duration::from_millis(2);

pub struct Pace {
    /// The last claim was not full, so it is assumed to have taken every available entry.
    drained: bool,
    /// The queue's `wait` is running.
    waiting: bool,
    not_before: Instant,
    /// Until this time, leases are acknowledged but nothing is claimed.
    gives_way_until: Instant,
    /// The last claim did not get the turn.
    has_given_way: bool,
    last_found: Instant,
    steady: bool,
    failures: u32,
    /// A cap on the entries of the next claim. A claim may fail because it was too large for a busy
    /// server, so a failure sets the cap to half of what was asked for. Each success raises it
    /// again.
    most_entries: usize,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Pace {
            drained: false,
            waiting: false,
            not_before: now,
            gives_way_until: now,
            has_given_way: false,
            last_found: now,
            steady: false,
            failures: 0,
            most_entries: usize::MAX,
        }
    }

    pub fn allows_call(&self, now: Instant) -> bool {
        now >= self.not_before
    }

    pub fn is_giving_way(&self, now: Instant) -> bool {
        now < self.gives_way_until
    }

    /// Records that a claim did not get the turn. The work that it came for may still be there.
    pub fn give_way(&mut self, until: Instant) {
        (self.gives_way_until, self.drained) = (until, false);
        self.has_given_way = true;
    }

    pub fn has_given_way(&self) -> bool {
        self.has_given_way
    }

    pub fn most_entries(&self) -> usize {
        self.most_entries
    }

    pub fn is_drained(&self) -> bool {
        self.drained
    }

    pub fn is_steady(&self) -> bool {
        self.drained && self.steady
    }

    /// Whether to start the queue's `wait` now.
    pub fn starts_waiting(&mut self, has_leases: bool, now: Instant) -> bool {
        let awaits_lease = has_leases && now < self.last_found + AWAIT_LEASE;
        let starts = self.drained && !self.waiting && !awaits_lease && self.allows_call(now);
        self.waiting |= starts;
        starts
    }

    pub fn woken(&mut self) {
        (self.waiting, self.drained) = (false, false);
    }

    /// Records that a claim or a probe got an answer from the database.
    pub fn succeeded(&mut self) {
        (self.failures, self.has_given_way) = (0, false);
        self.most_entries = self.most_entries.saturating_add(self.most_entries / 8 + 1);
    }

    pub fn claimed(&mut self, entries: usize, was_full: bool, now: Instant) {
        let since_last = now - self.last_found;
        self.drained = !was_full;
        self.steady = entries > 0 && since_last < STEADY;
        if entries > 0 {
            self.last_found = now;
        }
        if self.steady
            && !was_full
            && entries >= LOAD_ENTRIES
            && entries as f64 > LOAD_A_SECOND * since_last.as_secs_f64()
        {
            self.not_before = now + GATHER;
        }
    }

    pub fn rest_until(&mut self, time: Instant) {
        self.not_before = self.not_before.max(time);
    }

    /// Returns whether this failure is worth a line in the log.
    pub fn failed(&mut self, asked_for: usize, now: Instant) -> bool {
        self.most_entries = asked_for.div_ceil(2);
        self.failures += 1;
        self.drained = false;
        self.not_before = now + pause_after(self.failures);
        is_worth_logging(self.failures)
    }

    pub fn times(&self) -> [Instant; 3] {
        [
            self.not_before,
            self.gives_way_until,
            self.last_found + AWAIT_LEASE,
        ]
    }
}

/// Whether to log a failure, given how many have happened in a row. A long outage would otherwise
/// flood the log.
pub fn is_worth_logging(failures: u32) -> bool {
    failures.is_power_of_two() || failures.is_multiple_of(32)
}

/// How long to back off before the next database call, after this many failures in a row.
pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(25 << failures.min(6))
}
