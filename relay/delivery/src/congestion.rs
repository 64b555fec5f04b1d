//! Makes small claims rarer while the database is short of CPU.
//!
//! A destination with a trickle of entries claims again as soon as its last claim has returned. So
//! a few dozen of them keep any server busy, and a destination with a backlog then gets too small a
//! share of it to ever catch up. With a pause, the same entries take fewer claims.

use std::time::Duration;

/// A claim with this many entries or more is working off a backlog, and is followed by no pause.
const SMALL_CLAIM: usize = 100;
/// A call that takes this much longer than the fastest one was held up by the server.
const LEAST_DELAY: Duration = Duration::from_millis(20);
/// The pause is this many times the delay, so the claims keep the server busy a quarter of the time.
const PAUSE_FACTOR: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(750);

#[derive(Default)]
pub struct Congestion {
    /// Stands for the network's round trip, which no pause would shorten.
    fastest: Option<Duration>,
    /// The delays of the latest small claims. One slow call, as on a new connection, means nothing.
    delays: [Duration; 3],
}

impl Congestion {
    /// Records a claim that did not long-poll. Returns how long the next one should wait.
    pub fn pause_after(&mut self, entries: usize, was_full: bool, took: Duration) -> Duration {
        let fastest = self.fastest.map_or(took, |fastest| fastest.min(took));
        self.fastest = Some(fastest);
        if was_full || entries >= SMALL_CLAIM {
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

    /// The pauses after claims of this many entries that took these times, all in milliseconds.
    fn pauses(entries: usize, times: &[u64]) -> Vec<u128> {
        let mut congestion = Congestion::default();
        let pause =
            |took: &u64| congestion.pause_after(entries, false, Duration::from_millis(*took));
        times
            .iter()
            .map(pause)
            .map(|pause| pause.as_millis())
            .collect()
    }

    #[test]
    fn small_claims_pause_while_they_keep_being_held_up() {
        let times = [1, 101, 101, 101, 2001, 2001, 2001, 1];
        assert_eq!(pauses(5, &times), [0, 0, 0, 300, 300, 300, 750, 0]);
        assert_eq!(pauses(500, &times), [0; 8]);
    }

    #[test]
    fn a_distant_server_causes_no_pause() {
        assert_eq!(pauses(5, &[300, 80, 85, 90, 85]), [0; 5]);
    }
}
