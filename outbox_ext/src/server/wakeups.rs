//! Waking the workers that wait for a destination.
//!
//! Each destination maps to one of a few channels, and each channel has a counter in shared memory.
//! When a transaction ends, it raises the counters of its channels that have listeners, and
//! broadcasts on one condition variable. A listener sleeps on until a counter of its own channels
//! has changed.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use pgrx::pg_sys;

use super::area::number;
use super::shared::{CHANNELS, Shared, if_attached, shared};
use super::value::Time;
use super::{changes, session};

thread_local! {
    static SIGNAL_AT_END: Cell<u64> = const { Cell::new(0) };
}

/// The destination's channel, as a bit in a mask of channels.
fn channel(destination: i32) -> u64 {
    1 << (number(destination) as usize % CHANNELS)
}

fn each_signal(shared: Shared, channels: u64) -> impl Iterator<Item = &'static AtomicU64> {
    shared
        .signals
        .iter()
        .enumerate()
        .filter(move |(bit, _)| channels & (1 << bit) != 0)
        .map(|(_, signal)| signal)
}

/// Wakes the destination's workers when this transaction ends.
pub fn wake_at_end(destination: i32) {
    // Attach here, because attaching can raise an error and `transaction_ended` must not.
    shared();
    changes::count_at_end(destination);
    SIGNAL_AT_END.set(SIGNAL_AT_END.get() | channel(destination));
}

/// Sends the wake-ups. Called once other backends can see the transaction's outcome. Must not
/// panic, because that would restart the server.
pub(super) fn transaction_ended() {
    let (Some(shared), channels) = (if_attached(), SIGNAL_AT_END.take()) else {
        return;
    };
    if shared.listening.load(SeqCst) & channels != 0 {
        let heard = shared.listening.fetch_and(!channels, SeqCst) & channels;
        each_signal(shared, heard).for_each(|signal| _ = signal.fetch_add(1, SeqCst));
        // SAFETY: the variable was initialised with the memory, and broadcasting raises no error.
        unsafe { pg_sys::ConditionVariableBroadcast(shared.sleepers) };
    }
}

/// Receives the wake-up of every transaction on its destinations that ends after the listener was
/// created, even if that happens before [`Listener::sleep`].
pub struct Listener {
    channels: u64,
    signals: u64,
}

impl Listener {
    pub fn new(destinations: impl Iterator<Item = i32>) -> Self {
        Self::on(destinations.fold(0, |channels, destination| channels | channel(destination)))
    }

    /// A listener for all destinations.
    pub fn everywhere() -> Self {
        Self::on(u64::MAX)
    }

    /// The listener in a form that SQL can keep between two calls.
    pub fn to_text(&self) -> String {
        format!("{} {}", self.channels, self.signals)
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let (channels, signals) = text.split_once(' ')?;
        Some(Listener {
            channels: channels.parse().ok()?,
            signals: signals.parse().ok()?,
        })
    }

    fn on(channels: u64) -> Self {
        let listener = Listener {
            channels,
            signals: Self::signals(channels),
        };
        shared().listening.fetch_or(channels, SeqCst);
        listener
    }

    fn signals(channels: u64) -> u64 {
        each_signal(shared(), channels).fold(0, |sum, signal| sum.wrapping_add(signal.load(SeqCst)))
    }

    /// Returns true once there has been a wake-up on one of the listener's channels, or false at
    /// `until`.
    pub fn sleep(self, until: Time) -> bool {
        let sleepers = shared().sleepers;
        // SAFETY: the usual loop around a condition variable. An abort cancels the sleep.
        unsafe {
            pg_sys::ConditionVariablePrepareToSleep(sleepers);
            while Self::signals(self.channels) == self.signals {
                let micros = until.0.saturating_sub(session::now().0);
                if micros <= 0
                    || pg_sys::ConditionVariableTimedSleep(
                        sleepers,
                        micros / 1000 + 1,
                        pg_sys::PG_WAIT_EXTENSION,
                    )
                {
                    break;
                }
            }
            pg_sys::ConditionVariableCancelSleep();
        }
        Self::signals(self.channels) != self.signals
    }
}
