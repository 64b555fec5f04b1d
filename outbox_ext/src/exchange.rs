//! `outbox.exchange`: the relay's whole cycle in one statement and one commit.

use crate::claim::{self, Request};
use crate::destination::Destination;
use crate::packed::Packed;
use crate::server::settings;
use crate::server::value::Value;
use crate::{access, finish, wait};

/// A result of this size may not fit into the socket's buffer.
const LARGE_RESULT: usize = 16 << 10;

pub fn exchange(finished: &[[u8; 16]], request: &Request, claims: bool) -> Value<'static> {
    if let Some(micros) = request.timeout_micros {
        settings::limit_statement(micros);
    }
    // A crash can then forget a lease or an acknowledgement, and either causes only repeats.
    settings::set_local(c"synchronous_commit", "off");

    access::require_of_session(c"claim", request.destination);
    // Any other lease goes through SQL, which checks whose it is.
    let only_on =
        (!access::is_worker_everywhere()).then(|| Destination::read(request.destination).id);
    if request.patience_micros > 0 {
        wait::long_poll(
            &Destination::read(request.destination),
            request.patience_micros,
        );
    }
    let unfinished = finished
        .iter()
        .filter(|lease_id| !finish::whole_lease(**lease_id, only_on))
        .count();
    let mut packed = Packed::new();
    let lease = claims.then(|| claim::claim(request, &mut packed)).flatten();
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
