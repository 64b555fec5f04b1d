//! `outbox.exchange`: the relay's whole cycle in one statement and one commit.

use crate::claim::{self, Request};
use crate::destination::Destination;
use crate::error::invalid;
use crate::packed::Packed;
use crate::server::value::Value;
use crate::server::{session, settings};
use crate::{access, finish, wait};

/// The lease's locks are not held yet, but its keys stay taken for this long.
const LONGEST_PATIENCE: i64 = 1_000_000;
/// A result of this size may not fit into the socket's buffer.
const LARGE_RESULT: usize = 16 << 10;

pub struct Exchange<'a> {
    pub finished: Vec<[u8; 16]>,
    /// Nothing is claimed if its `max_entries` is 0.
    pub claim: Request<'a>,
    pub patience_micros: i64,
    pub timeout_micros: Option<i64>,
}

pub fn exchange(request: &Exchange) -> Value<'static> {
    session::require_worker_transaction();
    if !(0..=LONGEST_PATIENCE).contains(&request.patience_micros) {
        invalid("patience must be between 0 and 1 second".into());
    }
    match request.timeout_micros {
        Some(..1000) => invalid("timeout must be at least 1 millisecond".into()),
        Some(micros) => settings::limit_statement(micros),
        None => {}
    }
    // A crash can then forget a lease or an acknowledgement, and either causes only repeats.
    settings::set_local(c"synchronous_commit", "off");

    access::require_of_session(c"claim", request.claim.destination);
    // Any other lease goes through SQL, which checks whose it is.
    let only_on =
        (!access::is_worker_everywhere()).then(|| Destination::read(request.claim.destination).id);
    if request.patience_micros > 0 {
        wait::doze(
            &Destination::read(request.claim.destination),
            request.patience_micros,
        );
    }
    let unfinished = request
        .finished
        .iter()
        .filter(|lease_id| !finish::whole_lease(**lease_id, only_on))
        .count();
    let mut packed = Packed::new();
    let lease = (request.claim.max_entries != 0)
        .then(|| claim::claim(&request.claim, &mut packed))
        .flatten();
    let result = packed.close(unfinished == 0, lease.as_ref());

    // The commit follows the sending. If the relay freezes meanwhile, end about when its lease would.
    if let Some(lease) = lease.filter(|_| result.size() > LARGE_RESULT) {
        settings::set_local(
            c"tcp_user_timeout",
            &(lease.micros / 1000).max(1000).to_string(),
        );
    }
    result
}
