//! The native engine's part of order by commit, which `sql/order/positions.sql` explains.
//!
//! Just before a transaction commits or prepares, it moves those of its entries that another
//! transaction has overtaken to the end of the queue.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::message::{self, Messages, Stored};
use crate::moved::{self, Moved};
use crate::range_set::Span;
use crate::server::table::Table;
use crate::server::{function, session};
use crate::{ids, ready};

/// Limits the search of a long transaction. If it finds this many entries of other transactions, it
/// stops and moves all of its own.
const MOST_SEARCHED: usize = 1000;

/// The ordered entries that this transaction has enqueued, including any that were rolled back to a
/// savepoint.
#[derive(Default)]
struct Enqueued {
    /// Spans keep the memory small for an import. They include no other ids.
    ids: Vec<Span>,
    count: i64,
    /// Rows of an adopted table may have come out of the order of their sequence numbers.
    has_unsorted_rows: bool,
}

thread_local! {
    static ENQUEUED: RefCell<Enqueued> = RefCell::default();
}

/// Notes an ordered entry of this transaction.
pub fn note(id: i64) {
    ENQUEUED.with_borrow_mut(|enqueued| {
        enqueued.count += 1;
        match enqueued.ids.last_mut() {
            Some(span) if span.last == id - 1 => span.last = id,
            _ => enqueued.ids.push(Span {
                first: id,
                last: id,
            }),
        }
    });
}

/// Notes an entry's sequence number, in case the entry comes from an adopted table's trigger.
pub fn note_sequence_no(key: &str, number: i64) {
    if session::is_in_trigger() {
        let answer = function::call(c"_note_adopted_row", [key.into(), number.into()]);
        let is_unsorted = answer.boolean() == Some(true);
        ENQUEUED.with_borrow_mut(|enqueued| enqueued.has_unsorted_rows |= is_unsorted);
    }
}

/// Called when a transaction has ended, for whatever reason.
pub fn forget() {
    ENQUEUED.take();
}

pub fn before_commit() {
    let enqueued = ENQUEUED.take();
    let Some(first) = enqueued.ids.iter().map(|span| span.first).min() else {
        return;
    };
    // The transaction may have dropped the extension since it enqueued.
    if !session::has_relation(moved::TABLE) {
        return;
    }
    if enqueued.has_unsorted_rows {
        session::with_snapshot(|| _ = function::call(c"_sort_adopted_rows", [first.into()]));
    }
    let has_drawn_alone = ids::last_drawn() - first == enqueued.count - 1;
    if !has_drawn_alone {
        session::with_snapshot(|| move_overtaken(first, &enqueued.ids));
    }
}

fn move_overtaken(first: i64, own_ids: &[Span]) {
    let messages = Messages::table();
    let others = committed_since(&messages, first);
    if others.is_empty() {
        return;
    }
    let moves_all = others.len() == MOST_SEARCHED;
    let mut newest = FxHashMap::default();
    for (other, position) in others {
        let highest = newest.entry(other.queue()).or_insert(position);
        *highest = position.max(*highest);
    }
    let own = own_ids
        .iter()
        .flat_map(|span| message::stored(&messages, *span, |_| true));
    for entry in own.filter(|entry| entry.lane >= 0) {
        match newest.get_mut(&entry.queue()) {
            _ if moves_all => {}
            // The key's later entries must follow this one.
            Some(highest) if *highest > entry.id => *highest = i64::MAX,
            _ => continue,
        }
        session::in_scratch_memory(|| ready::move_to_end(entry.destination, entry.id));
    }
}

/// The committed entries of other transactions that have a position above `first`, each with its
/// position. There are at most [`MOST_SEARCHED`].
fn committed_since(messages: &Table, first: i64) -> Vec<(Stored, i64)> {
    // A row that this transaction has updated, as by `amend`, may be another's entry. Taking one of
    // our own for another's only causes a needless move.
    let others =
        |first, last| message::stored(messages, Span { first, last }, |row| !row.is_own_insert());
    let table = Table::read(moved::TABLE);
    let moved = Moved::new(&table)
        .from(first)
        .filter_map(|(id, position)| Some((others(id, id).next()?, position)));
    others(first, i64::MAX)
        .map(|other| (other, other.id))
        .chain(moved)
        .take(MOST_SEARCHED)
        .collect()
}
