//! One destination's limits, divided among the databases that are busy with it.
//!
//! Nobody waits for another, so a database that hangs costs the rest no more than its part.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

const FEWEST_BYTES: usize = 64 << 10;
/// Timers ring about this late, which a rate limit makes up for.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// A time to send that was left unused for this long is given up, or many could be used at once.
const SLOT_LIFE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default)]
struct Use {
    senders: usize,
    holders: usize,
    under_way: usize,
}

/// Those who deliver with the same one share their limits.
#[derive(Default)]
pub struct Allowance(Mutex<(Use, Option<Instant>)>);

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

    /// Tells the others what we use, and learns what they do.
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

    pub fn concurrency(&self, all: usize) -> usize {
        (all / (self.others.senders + 1))
            .min(all.saturating_sub(self.others.under_way))
            .max(1)
    }

    pub fn bytes(&self, all: usize) -> usize {
        (all / (self.others.holders + 1)).max(FEWEST_BYTES.min(all))
    }

    /// When our next send may start. Each has one place in the line, so they take turns.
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
