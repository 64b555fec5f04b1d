//! A change counter for each destination, in shared memory. A worker that waits for many
//! destinations uses it to check only those that have changed.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::area::{area, number};

/// The destinations of all databases share this many counters. If two share a counter, the only
/// cost is a needless check for work.
const COUNTERS: usize = 2048;

type Counters = [AtomicU32; COUNTERS];

thread_local! {
    static SHARED: Cell<Option<&'static Counters>> = const { Cell::new(None) };
    static COUNT_AT_END: RefCell<Vec<&'static AtomicU32>> = const { RefCell::new(Vec::new()) };
}

fn counter(destination: i32) -> &'static AtomicU32 {
    // SAFETY: zero is valid for the atomics, and shared memory outlives the backend.
    let attach = || unsafe { &*area(c"outbox changes 1", size_of::<Counters>(), |_| {}).cast() };
    let counters: &Counters = SHARED.get().unwrap_or_else(attach);
    SHARED.set(Some(counters));
    &counters[number(destination) as usize % COUNTERS]
}

pub fn count(destination: i32) -> u32 {
    counter(destination).load(SeqCst)
}

/// Raises the destination's counter when this transaction ends.
pub(super) fn count_at_end(destination: i32) {
    let counter = counter(destination);
    COUNT_AT_END.with_borrow_mut(|counters| {
        if !counters.iter().any(|other| std::ptr::eq(*other, counter)) {
            counters.push(counter);
        }
    });
}

/// Must be called before the wake-ups are sent, so that a woken worker sees the new count.
pub(super) fn transaction_ended() {
    COUNT_AT_END.with_borrow_mut(|counters| {
        counters
            .drain(..)
            .for_each(|counter| _ = counter.fetch_add(1, SeqCst))
    });
}
