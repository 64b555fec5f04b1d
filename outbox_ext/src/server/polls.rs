//! When a worker last asked for each destination, in shared memory.
//!
//! A wait notes a poll for each of its destinations. That takes 1.6 µs here, and 30 µs in the SQL
//! engine's table.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::area;
use super::session;
use super::value::Time;

/// The destinations of all databases share these slots.
const SLOTS: usize = 65_536;
/// A destination may use any of this many slots, and takes the one with the oldest poll. So it
/// seldom pushes out a destination that a worker still serves.
const CHOICES: usize = 16;

/// Each slot has a destination's number in its high half, and the second of its last poll in the
/// low half.
type Slots = [AtomicU64; SLOTS];

thread_local! {
    static SHARED: OnceCell<&'static Slots> = const { OnceCell::new() };
}

fn choices(number: u32) -> impl Iterator<Item = &'static AtomicU64> {
    // SAFETY: zero is valid for the atomics, and shared memory outlives the backend.
    let attach = || unsafe { &*area::large_area(c"outbox polls 2", size_of::<Slots>()).cast() };
    let slots: &Slots = SHARED.with(|slots| *slots.get_or_init(attach));
    // One database's numbers are consecutive. Multiplying spreads them out.
    let first = (number.wrapping_mul(0x9e37_79b1) >> 16) as usize;
    (first..first + CHOICES).map(move |place| &slots[place % SLOTS])
}

fn second_in(slot: &AtomicU64, number: u32) -> Option<u32> {
    let poll = slot.load(Relaxed);
    (poll >> 32 == u64::from(number) && poll != 0).then_some(poll as u32)
}

pub fn note(destination: i32) {
    let (number, second) = (
        area::number(destination),
        (session::now().0 / 1_000_000) as u32,
    );
    let own = choices(number).find(|slot| second_in(slot, number).is_some());
    let stalest = || choices(number).min_by_key(|slot| slot.load(Relaxed) as u32);
    if let Some(slot) = own.or_else(stalest) {
        slot.store(u64::from(number) << 32 | u64::from(second), Relaxed);
    }
}

pub fn last(destination: i32) -> Option<Time> {
    let number = area::number(destination);
    let second = choices(number)
        .filter_map(|slot| second_in(slot, number))
        .max()?;
    Some(Time(i64::from(second) * 1_000_000))
}
