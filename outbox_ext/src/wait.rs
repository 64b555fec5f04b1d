//! `outbox.wait`: sleep until a claim would find something to do.

use std::cell::RefCell;
use std::ffi::CStr;

use rustc_hash::FxHashMap;

use crate::cursor::Cursor;
use crate::destination::Destination;
use crate::error::invalid;
use crate::lane::Lanes;
use crate::leases::{self, Leases};
use crate::message::Messages;
use crate::ready::{self, MOST_PASSED, ReadyScan};
use crate::server::locks::Reading;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::Time;
use crate::server::wakeups::Listener;
use crate::server::{changes, polls};
use crate::{history, intents, moved};

/// The tables that [`next_work`] has open at the same time.
const QUEUE: [&CStr; 8] = [
    c"_message",
    ready::TABLE,
    c"_lane",
    c"_parked",
    c"_state",
    moved::TABLE,
    leases::TABLE,
    history::TABLE,
];
const LONGEST_WAIT: i64 = 30_000_000;
/// A wait for more destinations than this does not check a destination again unless it has changed,
/// something in it has become due, or the last check is older than [`CHECK_VALID_FOR`].
const FEW: usize = 32;
/// How long the result of a check is reused, in microseconds. It must expire, because
/// `COMMIT PREPARED` changes a destination without raising its count in [`changes`].
const CHECK_VALID_FOR: i64 = 3_000_000;

/// The cached result of checking one destination for work.
#[derive(Clone, Copy)]
struct Check {
    id: i32,
    changes: u32,
    due: Time,
    good_until: Time,
}

thread_local! {
    static CHECKS: RefCell<FxHashMap<String, Check>> = RefCell::default();
}

fn recent_check(name: &str, now: Time) -> Option<Check> {
    CHECKS
        .with_borrow(|checks| checks.get(name).copied())
        .filter(|check| (check.good_until.plus(-CHECK_VALID_FOR)..check.good_until).contains(&now))
}

/// Like [`next_work`], but reuses a recent result if the destination has not changed since.
fn due_among_many(name: &str, id: i32, now: Time) -> Time {
    let changes = changes::count(id);
    if let Some(check) =
        recent_check(name, now).filter(|check| check.changes == changes && now < check.due)
    {
        return check.due;
    }
    let due = next_work(&Destination::read(name));
    let check = Check {
        id,
        changes,
        due,
        good_until: now.plus(CHECK_VALID_FOR),
    };
    CHECKS.with_borrow_mut(|checks| checks.insert(name.into(), check));
    due
}

/// Sleeps until some of the destinations have work, and returns their names. Returns no names at
/// the timeout, which is capped at [`LONGEST_WAIT`].
pub fn wait(names: &[String], timeout_micros: i64) -> Vec<String> {
    session::require_worker_transaction();
    if timeout_micros < 0 {
        invalid("timeout must not be negative".into());
    }
    let (started, are_many) = (session::now(), names.len() > FEW);
    let deadline = started.plus(timeout_micros.min(LONGEST_WAIT));
    let id_of = |name: &String| {
        let recent = recent_check(name, started).filter(|_| are_many);
        recent.map_or_else(|| Destination::read(name).id, |check| check.id)
    };
    let ids: Vec<i32> = names.iter().map(id_of).collect();
    loop {
        crate::ids::verify();
        // Listen before checking for work, so that a commit after the check is sure to wake us.
        let listener = Listener::new(ids.iter().copied());
        let woken = session::now();
        let due_of = |(name, id): (&String, &i32)| match are_many {
            true => due_among_many(name, *id, woken),
            false => next_work(&Destination::read(name)),
        };
        let due: Vec<Time> = names.iter().zip(&ids).map(due_of).collect();
        let now = session::now();
        let working: Vec<String> = names
            .iter()
            .zip(&due)
            .filter(|(_, due)| **due == Time::MIN)
            .map(|(name, _)| name.clone())
            .collect();
        // Also return if the clock was set back to before the start, which would prolong the wait.
        if !working.is_empty() || !(started..deadline).contains(&now) {
            return working;
        }
        listener.sleep(due.into_iter().fold(deadline, Time::min));
    }
}

/// The long poll of `exchange`. Sleeps for at most `micros`, until a transaction on the destination
/// ends or a lane becomes due.
///
/// Returns at once if any entry is ready or due, even an entry that waits behind a lease.
pub fn long_poll(destination: &Destination, micros: i64) {
    let listener = Listener::new([destination.id].into_iter());
    let until = session::now().plus(micros);
    let until = {
        let (ready, lanes) = (Table::read(ready::TABLE), Lanes::read(destination.id));
        let snapshot = Snapshot::take();
        let mut cursor = Cursor::load(destination.id);
        let (due, next_due) = lanes.due(&snapshot, &mut cursor.due, 1, |_| 1);
        let mut scan = ReadyScan::new(&ready, &snapshot, destination.id, cursor.ready, until);
        if !due.is_empty() || scan.next().is_some() {
            return;
        }
        until.min(next_due)
    };
    listener.sleep(until);
}

/// Returns `Time::MIN` if a claim has something to do now, and otherwise the time to check again.
///
/// This must report work only if a claim can change something. Otherwise a worker that alternates
/// between `wait` and `claim` would spin.
fn next_work(destination: &Destination) -> Time {
    polls::note(destination.id);
    if destination.paused {
        return Time::MAX;
    }
    let with_intents = intents::lanes(destination.id);
    if !with_intents.is_empty() && intents::can_apply(destination.id) {
        return Time::MIN;
    }
    let _reading = Reading::lock(&QUEUE);
    let (ready, lanes) = (Table::read(ready::TABLE), Lanes::read(destination.id));
    let lease_table = Table::read(leases::TABLE);
    let snapshot = Snapshot::take();
    if history::is_awaited(destination.id) {
        return Time::MAX;
    }
    let mut cursor = Cursor::load(destination.id);
    let mut finder = lanes.finder(&snapshot);
    let leases = Leases::read(
        &lease_table,
        destination.id,
        &snapshot,
        &mut finder,
        &mut cursor,
    );

    let mut scan = ReadyScan::new(
        &ready,
        &snapshot,
        destination.id,
        std::mem::take(&mut cursor.ready),
        crate::claim::scan_deadline(None),
    );
    // For each lane, the position from which its entries are stuck. The whole lane is stuck if it
    // has an intent or another transaction has locked it. Otherwise it is stuck from its first
    // locked ready row on. Any other ready row is work if its lane is not leased: a claim would
    // take it or park it. So are more than `MOST_PASSED` rows behind leases, which a claim would
    // park.
    let mut stuck_from: FxHashMap<_, _> = with_intents.into_iter().map(|lane| (lane, 0)).collect();
    let mut behind_leases = 0;
    let mut found = leases.takeover_frees_a_key;
    while !found && let Some(row) = scan.next() {
        scan.leave(row.id);
        let from =
            stuck_from
                .entry(row.lane)
                .or_insert_with(|| match finder.is_contended(row.lane) {
                    true => 0,
                    false => i64::MAX,
                });
        if row.contended {
            *from = row.id.min(*from);
        }
        if row.id < *from {
            behind_leases += 1;
            found = !leases.lanes.contains(&row.lane) || behind_leases > MOST_PASSED;
        }
    }
    found |= scan.is_unfinished();
    cursor.ready = scan.into_cursor();

    let messages = Messages::table();
    let heads = RefCell::new(Messages::new(&messages, lanes.moved()));
    let (due, next_due) = lanes.due(&snapshot, &mut cursor.due, 1, |lane| {
        usize::from(
            !lane.contended
                && !leases.lanes.contains(&lane.lane)
                && stuck_from
                    .get(&lane.lane)
                    .is_none_or(|from| lane.first_id < *from)
                && !heads.borrow_mut().is_contended(lane.first_id),
        )
    });
    cursor.save(destination.id);
    if found || !due.is_empty() {
        Time::MIN
    } else {
        next_due.min(leases.next_expiry)
    }
}
