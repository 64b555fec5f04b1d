//! The claim: take over expired leases, pick a batch of entries, and write its lease.
//!
//! The entries of one key must be delivered in order, while different keys go to many workers at
//! once. A key is represented by its hash, the *lane*. The order is that of the entries' positions.
//! `_ready` and the lanes call a position an id, since the two differ only for the few entries in
//! [`crate::moved`].
//!
//! # From the naive claim to this one
//!
//! **Naive: `SELECT ... ORDER BY id LIMIT n FOR UPDATE SKIP LOCKED`.** This skips rows, but order
//! is about keys. Say entries 1 and 2 have the same key. Worker A locks entry 1. Worker B skips it,
//! takes entry 2, and may deliver first. Entry 2 also overtakes whenever entry 1 has failed and
//! waits for its retry. And the row locks last only as long as the transaction, which would have to
//! keep running for the whole delivery.
//!
//! 1. **Lease keys instead of locking rows.** A claim deletes its entries from the queue and writes
//!    one row of `_lease`, which lists their ids and lanes. Other claims take nothing from those
//!    lanes while the lease exists, and the worker can commit at once.
//! 2. **Take turns.** Two simultaneous claims could each find a lane free. So the claims on a
//!    destination run one at a time ([`ClaimTurn`]). If the turn lasted until the commit, one
//!    stalled worker would stop all others, so it ends with the call. The next claim must then
//!    respect leases that are still uncommitted, and [`Leases::read`] reads those too.
//! 3. **Take over expired leases.** A worker that died would keep its keys for ever. So a claim
//!    first hands expired leases to `outbox._expire`, and then takes a new snapshot. It applies
//!    [`intents`] at the same time, and treats a lane that still has one as leased.
//! 4. **After passing over an entry, pass over the rest of its lane.** A lease is not the only
//!    obstacle. An entry may not be due, may be blocked under the policy `hold`, or may be locked
//!    by another transaction, for which a claim does not wait. The claim walks the entries by id in
//!    one snapshot, and applies this one rule whatever the obstacle. That suffices: if entry 1
//!    committed before entry 2 did, every snapshot that sees 2 sees 1.
//! 5. **Park what cannot move.** If a million entries wait behind one failing entry, every claim
//!    would pass over them all. So a claim moves such rows from `_ready` to their lane's list
//!    ([`crate::lane`]), where an index finds the lane once its first entry is due. The queue thus
//!    has two parts, the ready rows and the due lanes, and the walk merges them by id.
//! 6. **Limit the retries.** Retries tend to have the lowest ids, so failing entries could fill
//!    every batch. While an untried entry could be sent, retries get only half of a claim.
//! 7. **Skip the dead rows.** Each claim leaves deleted rows in the indexes. A cursor lets later
//!    claims start past them; [`crate::ready`] explains how.
//!
//! # Which file does what
//!
//! - `request.rs` checks the arguments.
//! - This file takes the turn, reads the leases, takes over those that have expired, and writes the
//!   new lease (steps 1 to 3). It also loads and saves the cursor (step 7).
//! - `queue.rs` bundles what the claim reads: the tables, the snapshot and the leased lanes.
//! - `oldest.rs` finds the due lanes for an ordinary claim, and decides whether retries must be
//!   limited (steps 5 and 6).
//! - `newest.rs` takes the place of `oldest.rs` for a probe, and chooses the newest keys.
//! - `pick.rs` walks the merged queue, keeps the rule of order, and parks rows (steps 4 and 5).
//! - `batch.rs` accepts or refuses each entry by the claim's limits on count and bytes.
//! - `quota.rs` counts the retries' share (step 6).
//! - `output.rs` turns the accepted entries into result rows.

mod batch;
mod newest;
mod oldest;
mod output;
mod pick;
mod queue;
mod quota;
mod request;

use std::cell::RefCell;

use pgrx::Spi;

use crate::cursor::Cursor;
use crate::destination::Destination;
use crate::lane::Lanes;
use crate::leases::{self, Leases};
use crate::message::Messages;
use crate::server::locks::ClaimTurn;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::Time;
use crate::server::{polls, wakeups};
use crate::{history, intents, ready, ttl};
use batch::Batch;
pub use output::{Output, Taken};
use queue::Queue;
pub use request::Request;

const LONGEST_SCAN: i64 = 5_000_000;

/// The time at which a takeover or a scan stops and keeps the progress that it has made.
///
/// Without a deadline, work that takes longer than `statement_timeout` would be rolled back and
/// started over for ever.
pub fn scan_deadline(timeout_micros: Option<i64>) -> Time {
    let timeouts = timeout_micros
        .into_iter()
        .chain(session::statement_timeout_micros());
    session::now().plus(
        timeouts
            .map(|timeout| timeout / 3)
            .fold(LONGEST_SCAN, i64::min),
    )
}

/// Takes over expired leases until the deadline, and always at least one. Later claims take over
/// the rest.
fn take_over(expired: &[[u8; 16]], deadline: Time) {
    // Start at an arbitrary lease. With a fixed start, one large lease whose keys are busy could
    // use up the time of every claim.
    let (before, after) = expired.split_at(deadline.0 as usize % expired.len());
    for lease_id in after.iter().chain(before) {
        let lease_id = pgrx::Uuid::from_bytes(*lease_id);
        Spi::run_with_args("SELECT outbox._expire($1)", &[lease_id.into()]).expect("SPI failed");
        if session::now() > deadline {
            break;
        }
    }
}

pub struct Lease {
    pub id: [u8; 16],
    pub micros: i64,
}

pub enum Claimed {
    Lease(Lease),
    /// The destination is paused, or no entry could be taken.
    Nothing,
    /// Another claim has the turn, and the request does not wait for it.
    TurnTaken,
}

/// Leases a batch and writes its entries to `output`.
pub fn claim(request: &Request, output: &mut dyn Output) -> Claimed {
    crate::access::require_of_session(c"claim", request.destination);
    let deadline = scan_deadline(request.timeout_micros);
    let destination = Destination::read(request.destination);
    polls::note(destination.id);
    if destination.paused {
        return Claimed::Nothing;
    }
    let messages = Messages::table();
    let lease_table = Table::write(leases::TABLE);
    let (ready, lanes) = (Table::write(ready::TABLE), Lanes::write(destination.id));
    crate::ids::verify();
    let Some(_turn) = ClaimTurn::take(destination.id, request.if_turn_taken) else {
        return Claimed::TurnTaken;
    };

    let survey = || {
        let snapshot = Snapshot::take();
        let mut cursor = Cursor::load(destination.id);
        let leases = Leases::read(
            &lease_table,
            destination.id,
            &snapshot,
            &mut lanes.finder(&snapshot),
            &mut cursor,
        );
        (snapshot, cursor, leases, intents::lanes(destination.id))
    };
    let (mut snapshot, mut cursor, mut leases, mut with_intents) = survey();
    let has_tidied = !(with_intents.is_empty() && leases.expired.is_empty());
    if !with_intents.is_empty() {
        intents::apply(destination.id);
    }
    if !leases.expired.is_empty() {
        take_over(&leases.expired, deadline);
    }
    if has_tidied {
        (snapshot, cursor, leases, with_intents) = survey();
    }
    if history::is_awaited(destination.id) {
        return Claimed::Nothing;
    }
    leases.lanes.extend(with_intents);

    let heads = RefCell::new(Messages::new(&messages, lanes.moved()));
    let queue = Queue {
        destination: destination.id,
        ready: &ready,
        lanes: &lanes,
        snapshot: &snapshot,
        leased: &leases.lanes,
        is_contended: &|position| heads.borrow_mut().is_contended(position),
        deadline,
    };
    let lease_id = uuid::Uuid::now_v7().into_bytes();
    let mut batch = Batch::new(
        request,
        lease_id,
        Messages::new(&messages, lanes.moved()),
        output,
    );
    match request.newest_keys {
        None => oldest::fill(&queue, &mut cursor, &mut batch),
        Some(max_keys) => newest::fill(&queue, max_keys as usize, &mut cursor, &mut batch),
    }
    cursor.save(destination.id);
    if !batch.expired_lanes.is_empty() {
        ttl::discard_expired_in(destination.id, std::mem::take(&mut batch.expired_lanes));
    }

    if has_tidied || !batch.ids.is_empty() {
        wakeups::wake_at_end(destination.id);
    }
    if batch.ids.is_empty() {
        return Claimed::Nothing;
    }
    let micros = request.lease_micros.unwrap_or(destination.lease_micros);
    let expires_at = session::now().plus(micros);
    leases::insert(
        &lease_table,
        destination.id,
        lease_id,
        request.worker,
        expires_at,
        &batch.ids,
        &batch.lanes,
    );
    Claimed::Lease(Lease {
        id: lease_id,
        micros,
    })
}
