//! `outbox.probe`: a claim that takes the keys whose first entries are untried and newest.
//!
//! Finding those keys takes a walk over the whole queue, so a probe is meant only for outages.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::Batch;
use super::pick::Picker;
use super::queue::Queue;
use crate::cursor::Cursor;
use crate::lane::Lane;
use crate::ready::Ready;

/// Bounds a probe's memory and time. If the queue has more keys than this, the probe reads only
/// this many, starting from the oldest, and chooses the newest among them.
const MOST_KEYS: usize = 500_000;

/// A candidate for the first entry of a lane.
enum Head {
    Ready(Ready),
    Parked(Lane),
}

impl Head {
    fn lane(&self) -> i64 {
        match self {
            Head::Ready(row) => row.lane,
            Head::Parked(lane) => lane.lane,
        }
    }

    fn id(&self) -> i64 {
        match self {
            Head::Ready(row) => row.id,
            Head::Parked(lane) => lane.first_id,
        }
    }
}

/// Fills the batch from at most `max_keys` keys, each of which gets an equal share.
pub fn fill(queue: &Queue, max_keys: usize, cursor: &mut Cursor, batch: &mut Batch) {
    let mut heads = heads(queue, cursor);
    heads.sort_unstable_by_key(|head| Reverse(head.id()));
    let mut finder = queue.finder();
    let could_send = |head: &Head| match head {
        Head::Ready(row) => queue.could_send(&mut finder, row),
        Head::Parked(_) => true,
    };
    let newest: Vec<Head> = heads
        .into_iter()
        .filter(could_send)
        .take(max_keys.min(batch.room()))
        .collect();
    if newest.is_empty() {
        return;
    }
    batch.quota.limit_each_key(batch.room() / newest.len());
    let chosen: FxHashSet<i64> = newest.iter().map(Head::lane).collect();
    let parked = newest.into_iter().filter_map(|head| match head {
        Head::Parked(lane) => Some(lane),
        Head::Ready(row) => finder.find(row.lane).filter(|lane| queue.is_free(lane)),
    });
    // Scan with a copy of the cursor. This scan does not note the rows of other keys that it skips,
    // so the real cursor must not move past them.
    let mut scan = queue.scan(cursor.ready.clone());
    Picker::new(queue, batch).run(parked.collect(), &mut scan, |row| {
        chosen.contains(&row.lane)
    });
}

/// For each lane, its first ready row or its first parked entry, whichever is older. A parked entry
/// counts only if it is untried and due.
fn heads(queue: &Queue, cursor: &mut Cursor) -> Vec<Head> {
    let mut heads = FxHashMap::default();
    let (mut scan, mut scanned) = (queue.scan(cursor.ready.clone()), 0);
    while heads.len() < MOST_KEYS
        && let Some(row) = scan.next()
    {
        heads.entry(row.lane).or_insert(Head::Ready(row));
        scanned = row.id;
    }
    // If the scan stopped early, ignore parked entries beyond the last id read. Their lanes could
    // have an older entry among the unread rows of `_ready`.
    let scanned = if scan.is_unfinished() {
        scanned
    } else {
        i64::MAX
    };
    let is_wanted = |lane: &Lane| usize::from(queue.is_free(lane) && lane.first_id <= scanned);
    for lane in queue
        .lanes
        .due_untried(queue.snapshot, &mut cursor.due, MOST_KEYS, is_wanted)
    {
        if heads
            .get(&lane.lane)
            .is_none_or(|ready| lane.first_id < ready.id())
        {
            heads.insert(lane.lane, Head::Parked(lane));
        }
    }
    heads.into_values().collect()
}
