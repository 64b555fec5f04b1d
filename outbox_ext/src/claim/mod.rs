//! `outbox.claim`: take over what has expired, pick a batch, write the lease.

mod batch;
mod newest;
mod oldest;
mod output;
mod pick;
mod queue;
mod quota;
mod request;

use pgrx::Spi;

use crate::cursor::Cursor;
use crate::destination::Destination;
use crate::lane::Lanes;
use crate::leases::{self, Leases};
use crate::message::Messages;
use crate::ready;
use crate::server::locks::ClaimTurn;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::Time;
use crate::server::{polls, wakeups};
use batch::Batch;
pub use output::{Output, Taken};
use queue::Queue;
pub use request::Request;

const LONGEST_SCAN: i64 = 5_000_000;

/// When a takeover, or a scan that finds nothing, gives up and keeps its progress. Without it, work
/// too long for `statement_timeout` would be rolled back and started over for ever.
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

/// At least one. Later claims take the rest.
fn take_over(expired: &[[u8; 16]], deadline: Time) {
    // From a fixed start, a large lease whose keys are busy could use up every claim's time.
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

pub fn claim(request: &Request, output: &mut dyn Output) -> Option<Lease> {
    crate::access::require_of_session(c"claim", request.destination);
    let deadline = scan_deadline(request.timeout_micros);
    let destination = Destination::read(request.destination);
    polls::note(destination.id);
    if destination.paused {
        return None;
    }
    let messages = Messages::table();
    let lease_table = Table::write(leases::TABLE);
    let (ready, lanes) = (Table::write(ready::TABLE), Lanes::write(destination.id));
    crate::ids::verify();
    let _turn = ClaimTurn::take(destination.id);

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
        (snapshot, cursor, leases)
    };
    let (mut snapshot, mut cursor, mut leases) = survey();
    let took_over = !leases.expired.is_empty();
    if took_over {
        take_over(&leases.expired, deadline);
        (snapshot, cursor, leases) = survey();
    }

    let queue = Queue {
        destination: destination.id,
        ready: &ready,
        lanes: &lanes,
        snapshot: &snapshot,
        leased: &leases.lanes,
        deadline,
    };
    let lease_id = uuid::Uuid::now_v7().into_bytes();
    let mut batch = Batch::new(request, lease_id, Messages::new(&messages), output);
    match request.newest_keys {
        None => oldest::fill(&queue, &mut cursor, &mut batch),
        Some(max_keys) => newest::fill(&queue, max_keys as usize, &mut cursor, &mut batch),
    }
    cursor.save(destination.id);

    if took_over || !batch.ids.is_empty() {
        wakeups::wake_at_end(destination.id);
    }
    if batch.ids.is_empty() {
        return None;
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
    Some(Lease {
        id: lease_id,
        micros,
    })
}
