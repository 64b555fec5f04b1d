//! Waking the workers that wait for a destination.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use pgrx::pg_sys;

use super::area::number;
use super::shared::{BELLS, Shared, if_attached, shared};
use super::value::Time;
use super::{changes, session};

thread_local! {
    static RING_AT_END: Cell<u64> = const { Cell::new(0) };
}

fn bell(destination: i32) -> u64 {
    1 << (number(destination) as usize % BELLS)
}

fn each_ring(shared: Shared, bells: u64) -> impl Iterator<Item = &'static AtomicU64> {
    shared
        .rings
        .iter()
        .enumerate()
        .filter(move |(bit, _)| bells & (1 << bit) != 0)
        .map(|(_, ring)| ring)
}

/// Wakes the destination's workers when this transaction ends.
pub fn wake_at_end(destination: i32) {
    shared();
    changes::count_at_end(destination);
    RING_AT_END.set(RING_AT_END.get() | bell(destination));
}

/// Called once other backends can see the outcome. Must not panic: that would restart the server.
pub(super) fn transaction_ended() {
    let (Some(shared), bells) = (if_attached(), RING_AT_END.take()) else {
        return;
    };
    if shared.listening.load(SeqCst) & bells != 0 {
        let heard = shared.listening.fetch_and(!bells, SeqCst) & bells;
        each_ring(shared, heard).for_each(|ring| _ = ring.fetch_add(1, SeqCst));
        // SAFETY: the variable was initialised with the memory, and broadcasting raises no error.
        unsafe { pg_sys::ConditionVariableBroadcast(shared.sleepers) };
    }
}

/// Hears every transaction on these destinations that ends after its creation.
pub struct Listener {
    bells: u64,
    rings: u64,
}

impl Listener {
    pub fn new(destinations: impl Iterator<Item = i32>) -> Self {
        let bells = destinations.fold(0, |bells, destination| bells | bell(destination));
        let listener = Listener {
            bells,
            rings: Self::rings(bells),
        };
        shared().listening.fetch_or(bells, SeqCst);
        listener
    }

    fn rings(bells: u64) -> u64 {
        each_ring(shared(), bells).fold(0, |sum, ring| sum.wrapping_add(ring.load(SeqCst)))
    }

    /// Returns once a bell has rung, or at `until`.
    pub fn sleep(self, until: Time) {
        let sleepers = shared().sleepers;
        // SAFETY: the usual loop around a condition variable. An abort cancels the sleep.
        unsafe {
            pg_sys::ConditionVariablePrepareToSleep(sleepers);
            while Self::rings(self.bells) == self.rings {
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
    }
}
