//! Makes small claims rarer while the database is short of CPU.
//!
//! A destination with a trickle of entries claims again as soon as its last claim has returned. So
//! a few dozen of them keep any server busy, and a destination with a backlog then gets too small a
//! share of it to ever catch up. With a pause, the same entries take fewer claims.

use std::time::Duration;

/// A claim with this many entries or more is working off a backlog, and is followed by no pause.
const LARGE_ENTRIES: usize = 100;
/// Nor is a claim with this many bytes, whose delay may be that of the network.
const LARGE_BYTES: usize = 100_000;
/// A call that takes this much longer than the fastest one was held up by the server.
const LEAST_DELAY: Duration = Duration::from_millis(20);
/// The pause is this many times the delay, so the claims keep the server busy a quarter of the time.
const PAUSE_FACTOR: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(750);

/// What a claim has returned.
pub struct Claimed {
    pub entries: usize,
    pub bytes: usize,
    pub was_full: bool,
}

#[derive(Default)]
pub struct Congestion {
    /// Stands for the network's round trip, which no pause would shorten.
    fastest: Option<Duration>,
    /// The delays of the latest small claims. One slow call, as on a new connection, means nothing.
    delays: [Duration; 3],
}

impl Congestion {
    /// Records a claim that did not long-poll. Returns how long the next one should wait.
    pub fn pause_after(&mut self, claim: Claimed, took: Duration) -> Duration {
        let fastest = self.fastest.map_or(took, |fastest| fastest.min(took));
        self.fastest = Some(fastest);
        if claim.was_full || claim.entries >= LARGE_ENTRIES || claim.bytes >= LARGE_BYTES {
            // On few keys, an empty claim follows each full one. It must not hold up the next.
            self.delays = Default::default();
            return Duration::ZERO;
        }
        self.delays.rotate_left(1);
        self.delays[2] = took - fastest;
        match self.delays.into_iter().min() {
            Some(delay) if delay >= LEAST_DELAY => (delay * PAUSE_FACTOR).min(LONGEST_PAUSE),
            _ => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pauses after calls that took these times, all in milliseconds. The claims repeat, and
    /// each is given by its entries and bytes.
    fn pauses(claims: &[(usize, usize)], times: &[u64]) -> Vec<u128> {
        let mut congestion = Congestion::default();
        let pause = |(&(entries, bytes), &took): (&(usize, usize), &u64)| {
            let claim = Claimed {
                entries,
                bytes,
                was_full: false,
            };
            let took = Duration::from_millis(took);
            congestion.pause_after(claim, took).as_millis()
        };
        claims.iter().cycle().zip(times).map(pause).collect()
    }

    const HELD_UP: [u64; 8] = [1, 101, 101, 101, 2001, 2001, 2001, 1];

    #[test]
    fn small_claims_pause_while_they_keep_being_held_up() {
        assert_eq!(
            pauses(&[(5, 1000)], &HELD_UP),
            [0, 0, 0, 300, 300, 300, 750, 0]
        );
    }

    #[test]
    fn a_backlog_or_large_payloads_cause_no_pause() {
        assert_eq!(pauses(&[(500, 1000)], &HELD_UP), [0; 8]);
        assert_eq!(pauses(&[(500, 1000), (0, 0)], &HELD_UP), [0; 8]);
        assert_eq!(pauses(&[(1, 500_000)], &HELD_UP), [0; 8]);
    }

    #[test]
    fn a_distant_server_causes_no_pause() {
        assert_eq!(pauses(&[(5, 1000)], &[300, 80, 85, 90, 85]), [0; 5]);
    }
}
