//! `outbox.probe`: the keys that the newest untried entries head.
//!
//! Only a walk over the whole queue shows which entries those are, so this is for outages alone.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::Batch;
use super::pick::Picker;
use super::queue::Queue;
use crate::cursor::Cursor;
use crate::lane::Lane;
use crate::ready::Ready;

/// Bounds the memory and the time. Of more keys than this, the newest of the oldest are taken.
const MOST_KEYS: usize = 500_000;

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
    // The bookmark stays, since this scan does not note the rows that it skips.
    let mut scan = queue.scan(cursor.ready.clone());
    Picker::new(queue, batch).run(parked.collect(), &mut scan, |row| {
        chosen.contains(&row.lane)
    });
}

/// For each lane, the older of its first ready row and its untried parked entry.
fn heads(queue: &Queue, cursor: &mut Cursor) -> Vec<Head> {
    let mut heads = FxHashMap::default();
    let (mut scan, mut scanned) = (queue.scan(cursor.ready.clone()), 0);
    while heads.len() < MOST_KEYS
        && let Some(row) = scan.next()
    {
        heads.entry(row.lane).or_insert(Head::Ready(row));
        scanned = row.id;
    }
    // Beyond what was scanned, a parked entry could have an older one in `_ready`.
    let scanned = if scan.is_unfinished() {
        scanned
    } else {
        i64::MAX
    };
    let is_wanted = |lane: &Lane| queue.is_free(lane) && lane.first_id <= scanned;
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
