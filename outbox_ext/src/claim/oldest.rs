//! The usual claim: the oldest entries first, with retries kept to their share.

use rustc_hash::FxHashSet;

use super::batch::Batch;
use super::pick::Picker;
use super::queue::Queue;
use crate::cursor::{Cursor, ReadyCursor};
use crate::lane::Lane;
use crate::ready::MOST_PASSED;

/// Lanes are found in the order of their due times, but entries are taken by id. Fetching more
/// lanes than a small batch has room for lets the oldest entries win.
const FEWEST_LANES: usize = 64;

pub fn fill(queue: &Queue, cursor: &mut Cursor, batch: &mut Batch) {
    let (mut due, is_enough) = due_lanes(queue, cursor, batch, false);
    // Retries may have crowded out the untried lanes, so fetch those through their own index.
    if is_enough {
        due.retain(|lane| !lane.untried);
        due.extend(due_lanes(queue, cursor, batch, true).0);
    }
    let only_retries = !due.is_empty()
        && !due.iter().any(|lane| lane.untried)
        && !has_ready_head(queue, &mut cursor.ready);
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

/// Returns free lanes that are due, longest due first, and whether they can fill the batch.
///
/// Taking from a lane costs about as much as taking ten entries. So lanes with long queues count
/// for more, and each gives the batch several entries.
fn due_lanes(
    queue: &Queue,
    cursor: &mut Cursor,
    batch: &Batch,
    untried: bool,
) -> (Vec<Lane>, bool) {
    let most_of_lane = match batch.one_each {
        true => 1,
        false => (batch.room() / FEWEST_LANES).max(1),
    };
    let (wanted, mut found) = (batch.room().max(FEWEST_LANES), 0);
    let mut lengths = queue.lanes.lengths();
    let weigh = |lane: &Lane| {
        let weight = match (queue.is_free(lane), most_of_lane) {
            (false, _) => 0,
            (true, 1) => 1,
            (true, _) => lengths.up_to(most_of_lane, lane).max(1),
        };
        found += weight;
        weight
    };
    let due = match untried {
        true => queue
            .lanes
            .due_untried(queue.snapshot, &mut cursor.due, wanted, weigh),
        false => {
            queue
                .lanes
                .due(queue.snapshot, &mut cursor.due, wanted, weigh)
                .0
        }
    };
    (due, found >= wanted)
}

/// Whether some ready row could be sent, being the first entry of a free key.
///
/// If the search hits its row limit or the deadline before it finds such a row, the answer is true.
///
/// The cursor moves past the dead rows. Otherwise this search could use up the time of every claim.
fn has_ready_head(queue: &Queue, cursor: &mut ReadyCursor) -> bool {
    let (mut scan, mut finder) = (queue.scan(std::mem::take(cursor)), queue.finder());
    let mut seen = FxHashSet::default();
    let found = std::iter::from_fn(|| scan.next().inspect(|row| scan.leave(row.id)))
        .take(2 * MOST_PASSED)
        .any(|row| seen.insert(row.lane) && queue.could_send(&mut finder, &row));
    let has_head = found || scan.is_unfinished();
    *cursor = scan.into_cursor();
    has_head
}
