//! The usual claim: the oldest entries first, with retries kept to their share.

use super::batch::Batch;
use super::pick::Picker;
use super::queue::Queue;
use crate::cursor::{Cursor, ReadyCursor};
use crate::ready::MOST_PASSED;

pub fn fill(queue: &Queue, cursor: &mut Cursor, batch: &mut Batch) {
    // Lanes are found in the order of their due times, but entries are taken by id. Fetching more
    // lanes than a small batch has room for lets the oldest entries win.
    let limit = batch.room().max(64);
    let (mut due, _) = queue
        .lanes
        .due(queue.snapshot, &mut cursor.due, limit, |lane| {
            queue.is_free(lane)
        });
    // Retries may have crowded out the untried lanes, so fetch those through their own index.
    if due.len() == limit {
        due.retain(|lane| !lane.untried);
        due.extend(
            queue
                .lanes
                .due_untried(queue.snapshot, &mut cursor.due, limit, |lane| {
                    queue.is_free(lane)
                }),
        );
    }
    let only_retries = !due.is_empty()
        && !due.iter().any(|lane| lane.untried)
        && !has_ready_head(queue, cursor.ready.clone());
    if !due.is_empty() && !only_retries {
        batch.quota.enforce(cursor.is_retry_turn);
    }
    let mut scan = queue.scan(std::mem::take(&mut cursor.ready));
    let mut picker = Picker::new(queue, batch);
    // If only retries can be sent, `has_ready_head` has read every ready row to find that out. Park
    // those rows, or every claim that takes a retry would read them again.
    picker.passes_all_ready = only_retries;
    picker.run(due, &mut scan, |_| true);
    cursor.ready = scan.into_cursor();
    cursor.is_retry_turn = batch.quota.owes_turn;
}

/// Whether some ready row could be sent, being the first entry of a free key.
///
/// If the search hits its row limit or the deadline before it finds such a row, the answer is true.
fn has_ready_head(queue: &Queue, from: ReadyCursor) -> bool {
    let (mut scan, mut finder) = (queue.scan(from), queue.finder());
    let found = std::iter::from_fn(|| scan.next())
        .take(2 * MOST_PASSED)
        .any(|row| queue.could_send(&mut finder, &row));
    found || scan.is_unfinished()
}
