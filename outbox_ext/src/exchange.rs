//! `outbox.exchange`: the relay's whole cycle in one statement and one commit.

use crate::claim::{self, Claimed, Request};
use crate::destination::Destination;
use crate::packed::Packed;
use crate::server::settings;
use crate::server::value::Value;
use crate::{access, finish, wait};

/// A result of this size may not fit into the socket's buffer.
const LARGE_RESULT: usize = 16 << 10;

/// Long-polls if the request has patience, acknowledges the `finished` leases, and then claims a
/// new batch if `claims` is set.
pub fn exchange(finished: &[[u8; 16]], request: &Request, claims: bool) -> Value<'static> {
    // Do not wait for the WAL flush. A crash can then lose a lease or an ack, but either loss only
    // causes entries to be sent again.
    settings::set_local(c"synchronous_commit", "off");

    access::require_of_session(c"claim", request.destination);
    // A confined role gets the fast ack only for this destination, which was checked above. A lease
    // of another destination goes through SQL, which checks the role's right to it.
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
    let claimed = match claims {
        true => claim::claim(request, &mut packed),
        false => Claimed::Nothing,
    };
    let result = packed.close(unfinished == 0, &claimed);

    // The server commits only after it has sent the result. If the relay freezes while a large
    // result is being sent, the uncommitted lease would keep its keys indefinitely. So let the
    // connection time out at about the time when the lease would expire.
    if let Claimed::Lease(lease) = claimed
        && result.size() > LARGE_RESULT
    {
        settings::set_local(
            c"tcp_user_timeout",
            &(lease.micros / 1000).max(1000).to_string(),
        );
    }
    result
}
