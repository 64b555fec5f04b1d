//! Divides one destination's limits among the databases that are delivering to it.
//!
//! No dispatcher waits for another. So a database that hangs takes no more than its own share away
//! from the other databases.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

const FEWEST_BYTES: usize = 64 << 10;
/// Timers fire about this late. The rate limit lets a send catch up by this much, so that late
/// timers do not lower the rate.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// A slot of the rate limit is given up if it is still unused this long after its time. Otherwise
/// many dispatchers could use their old slots at once, and exceed the rate.
const SLOT_LIFE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default)]
struct Use {
    /// Dispatchers that have sends in flight or entries ready to send.
    senders: usize,
    /// Dispatchers that have a lease or an exchange in flight.
    holders: usize,
    under_way: usize,
}

/// Dispatchers that are given the same allowance share their limits. It stores their total use, and
/// the time of the rate limit's next free slot.
#[derive(Default)]
pub struct Allowance(Mutex<(Use, Option<Instant>)>);

impl Allowance {
    /// Whether any of its dispatchers has a lease, or is making a claim.
    pub fn is_in_use(&self) -> bool {
        self.0.lock().unwrap().0.holders > 0
    }
}

/// One dispatcher's view of an [`Allowance`].
pub struct Share {
    allowance: Arc<Allowance>,
    own: Use,
    others: Use,
    slot: Option<Instant>,
}

impl Share {
    pub fn new(allowance: Arc<Allowance>) -> Self {
        Share {
            allowance,
            own: Use::default(),
            others: Use::default(),
            slot: None,
        }
    }

    /// Publishes this dispatcher's use, and reads the total use of the other dispatchers.
    pub fn update(&mut self, has_turns: bool, holds_entries: bool, under_way: usize) {
        let own = Use {
            senders: usize::from(has_turns || under_way > 0),
            holders: usize::from(holds_entries),
            under_way,
        };
        let (all, _) = &mut *self.allowance.0.lock().unwrap();
        self.others = Use {
            senders: all.senders - self.own.senders,
            holders: all.holders - self.own.holders,
            under_way: all.under_way - self.own.under_way,
        };
        *all = Use {
            senders: self.others.senders + own.senders,
            holders: self.others.holders + own.holders,
            under_way: self.others.under_way + own.under_way,
        };
        self.own = own;
    }

    /// This dispatcher's part of `all` concurrent sends: an equal share, as far as the other
    /// dispatchers leave it free, and always at least one.
    pub fn concurrency(&self, all: usize) -> usize {
        (all / (self.others.senders + 1))
            .min(all.saturating_sub(self.others.under_way))
            .max(1)
    }

    pub fn bytes(&self, all: usize) -> usize {
        (all / (self.others.holders + 1)).max(FEWEST_BYTES.min(all))
    }

    /// When the rate limit lets this dispatcher's next send start. A dispatcher books only one slot
    /// at a time, so the dispatchers take turns.
    pub fn slot(&mut self, spacing: Duration, now: Instant) -> Instant {
        self.slot.take_if(|slot| now > *slot + SLOT_LIFE);
        *self.slot.get_or_insert_with(|| {
            let (_, next) = &mut *self.allowance.0.lock().unwrap();
            let slot = next.map_or(now, |next| next.max(now - TIMER_SLACK));
            *next = Some(slot + spacing);
            slot
        })
    }

    pub fn use_slot(&mut self) {
        self.slot = None;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.update(false, false, 0);
    }
}
