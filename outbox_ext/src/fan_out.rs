//! Handing a new entry to `outbox._fan_out`, which makes the copies for its subscribers.
//!
//! `outbox._subscribers` decides who gets a copy. This module caches the answers, to save calls to
//! that function.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::entry::Entry;
use crate::server::scan::{Bound, SnapshotType};
use crate::server::table::Table;
use crate::server::{function, hooks, session};

/// The cache is cleared at this size, because an application may have any number of topics and
/// types.
const MOST_ANSWERS: usize = 4096;

/// Cached answers, valid while [`hooks::generation`] equals `generation`.
#[derive(Default)]
struct Known {
    generation: u64,
    has_subscriptions: FxHashMap<i32, bool>,
    /// Keyed by source destination, topic and type.
    subscribers: FxHashMap<(i32, String, String), Vec<i32>>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

/// Makes the subscribers' copies of the entry whose row was just inserted into `messages`.
pub fn copy_last_row(messages: &Table, source: i32, entry: &Entry) {
    let generation = hooks::generation();
    KNOWN.with_borrow_mut(|known| {
        if known.generation != generation || known.subscribers.len() == MOST_ANSWERS {
            *known = Known {
                generation,
                ..Known::default()
            };
        }
    });
    if !has_subscriptions(source) {
        return;
    }
    let subscribers = subscribers(source, entry.topic, entry.kind.unwrap_or_default());
    if !subscribers.is_empty() {
        function::call(c"_fan_out", [messages.last_row(), subscribers.into()]);
    }
}

fn subscribers(source: i32, topic: &str, kind: &str) -> Vec<i32> {
    let ask = || {
        let answer = function::call(c"_subscribers", [source.into(), topic.into(), kind.into()]);
        answer.ints().unwrap_or_default()
    };
    // Above READ COMMITTED, the transaction's snapshot may show other subscriptions than the
    // latest, so the cache is neither read nor filled.
    if !session::is_read_committed() {
        return ask();
    }
    let question = (source, topic.to_owned(), kind.to_owned());
    let known = KNOWN.with_borrow(|known| known.subscribers.get(&question).cloned());
    known.unwrap_or_else(|| {
        let answer = ask();
        KNOWN.with_borrow_mut(|known| known.subscribers.insert(question, answer.clone()));
        answer
    })
}

fn has_subscriptions(source: i32) -> bool {
    let known = KNOWN.with_borrow(|known| known.has_subscriptions.get(&source).copied());
    known.unwrap_or_else(|| {
        let has_any = has_row(source);
        KNOWN.with_borrow_mut(|known| known.has_subscriptions.insert(source, has_any));
        has_any
    })
}

fn has_row(source: i32) -> bool {
    Table::read(c"_subscription")
        .scan(
            c"_subscription_pkey",
            SnapshotType::Current,
            &[Bound::Equal(0)],
        )
        .seek(&[source.into()])
        .next()
        .is_some()
}
