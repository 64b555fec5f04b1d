//! How often each destination has changed, so that a worker who waits for many looks only at those.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::area::{area, number};

/// Destinations of all databases share this many. Sharing one only causes an extra look.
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

pub(super) fn count_at_end(destination: i32) {
    let counter = counter(destination);
    COUNT_AT_END.with_borrow_mut(|counters| {
        if !counters.iter().any(|other| std::ptr::eq(*other, counter)) {
            counters.push(counter);
        }
    });
}

/// Before any bell rings, so that whoever wakes finds the new count.
pub(super) fn transaction_ended() {
    COUNT_AT_END.with_borrow_mut(|counters| {
        counters
            .drain(..)
            .for_each(|counter| _ = counter.fetch_add(1, SeqCst))
    });
}
