//! Handing a new entry to `outbox._fan_out`, if its destination has subscribers.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::server::scan::{Bound, SnapshotType};
use crate::server::table::Table;
use crate::server::{function, hooks, session};

thread_local! {
    /// For each source, with the generation in which it was read.
    static HAS_SUBSCRIBERS: RefCell<FxHashMap<i32, (u64, bool)>> = RefCell::default();
}

/// For the row that was just inserted into `messages`.
pub fn copy_last_row(messages: &Table, source: i32) {
    if has_subscribers(source) {
        function::perform(c"_fan_out", [messages.last_row()]);
    }
}

fn has_subscribers(source: i32) -> bool {
    let generation = hooks::generation();
    match HAS_SUBSCRIBERS.with_borrow(|known| known.get(&source).copied()) {
        Some((read_in, has_any)) if read_in == generation => has_any,
        _ => {
            let has_any = read(source);
            HAS_SUBSCRIBERS.with_borrow_mut(|known| known.insert(source, (generation, has_any)));
            has_any
        }
    }
}

fn read(source: i32) -> bool {
    session::find_relation(c"_subscription").is_some()
        && Table::read(c"_subscription")
            .scan(
                c"_subscription_pkey",
                SnapshotType::Current,
                &[Bound::Equal(0)],
            )
            .seek(&[source.into()])
            .next()
            .is_some()
}
