//! The state machine that delivers one destination's entries. It does no I/O and is told the time.

mod calls;
mod sending;
mod variety;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::congestion::Congestion;
use crate::lease::{Lease, Purpose};
use crate::outage::policy::Policy;
use crate::outage::probes::Probes;
use crate::pace::Pace;
use crate::share::Share;
use crate::{Allowance, Entry, Failure, Nack, Ticket, Wanted};
pub use calls::{Answer, Call};

/// The dispatcher wakes at least this often. No deadline depends on it, but it bounds how long an
/// outage can still be reported after it has ended.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Limits {
    /// The most entries in a claim.
    pub batch_size: usize,
    /// Nothing more is claimed while this many keys are being sent. The limit counts keys and not
    /// entries, so that a slow key with a long queue does not crowd out the other keys.
    pub keys: usize,
    /// Roughly the most memory that leased entries may take.
    pub bytes: usize,
    /// The most sends that may be in flight at once.
    pub concurrency: usize,
    /// The least time from the start of one send to the start of the next. Zero means no rate
    /// limit.
    pub spacing: Duration,
    /// Set for a sink whose cost is per request and not per entry. Such a sink gets its next batch
    /// only when it has answered the batch in flight, or after a short timeout.
    pub one_batch_at_a_time: bool,
    /// How long stopping waits for the sends that are under way.
    pub shutdown_timeout: Duration,
}

impl Limits {
    pub(crate) fn usual_claim(&self) -> Wanted {
        Wanted {
            entries: self.batch_size,
            bytes: self.bytes / 4,
            newest_keys: None,
            one_each: false,
        }
    }
}

/// An entry that the destination has confirmed.
pub struct Delivered {
    pub id: i64,
    /// The time from its enqueue to its confirmation.
    pub age: Duration,
}

/// Is told of claims, deliveries, nacks and outages, for metrics, traces and health checks.
pub trait Observer {
    fn claimed(&self, entries: &[Entry]);
    fn delivered(&self, entries: &[Delivered]);
    fn nack(&self, nack: &Nack, failure: &Failure);
    /// Why the destination is down, if it is.
    fn outage(&self, reason: Option<&str>);
}

pub struct Dispatcher<O> {
    name: String,
    /// This dispatcher's current share of `all_limits`.
    limits: Limits,
    /// The destination's limits, which the dispatchers of all databases share.
    all_limits: Limits,
    share: Share,
    observer: O,
    /// Keyed by a local serial number, which each ticket carries.
    leases: BTreeMap<usize, Lease>,
    next_number: usize,
    sending: sending::Sending,
    /// The entries that are next in their keys and so may be sent, longest waiting first.
    turns: VecDeque<Ticket>,
    exchange: Option<calls::Exchanging>,
    variety: variety::Variety,
    pace: Pace,
    congestion: Congestion,
    probes: Probes,
    policy: Policy,
    /// The last value seen of [`Queue::losses`](crate::Queue::losses).
    losses: u64,
    stopped_at: Option<Instant>,
}

impl<O: Observer> Dispatcher<O> {
    pub fn new(
        name: &str,
        limits: Limits,
        allowance: Arc<Allowance>,
        observer: O,
        now: Instant,
    ) -> Self {
        Dispatcher {
            name: name.into(),
            all_limits: limits.clone(),
            limits,
            share: Share::new(allowance),
            observer,
            leases: BTreeMap::new(),
            next_number: 0,
            sending: sending::Sending::new(now),
            turns: VecDeque::new(),
            exchange: None,
            variety: Default::default(),
            pace: Pace::new(now),
            congestion: Congestion::default(),
            probes: Probes::new(),
            policy: Policy::new(name),
            losses: 0,
            stopped_at: None,
        }
    }

    pub fn stop(&mut self, now: Instant) {
        self.stopped_at = Some(now);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopped_at.is_some()
    }

    /// Whether the shutdown is complete. An exchange in flight is always awaited, because entries
    /// that it has claimed would otherwise wait for their lease to expire.
    pub fn has_ended(&self) -> bool {
        self.is_stopping() && self.leases.is_empty() && self.exchange.is_none()
    }

    /// Applies the passage of time: stops the leases that may send no more, and drops the leases
    /// that are over. `losses` is the queue's current count of lost connections.
    pub fn advance(&mut self, losses: u64, now: Instant) {
        let lost_connection = std::mem::replace(&mut self.losses, losses) != losses;
        if lost_connection {
            // After a failover, the server may be farther away.
            self.congestion = Congestion::default();
        }
        let out_of_time = self
            .stopped_at
            .is_some_and(|at| now >= at + self.limits.shutdown_timeout);
        for lease in self.leases.values_mut().filter(|lease| lease.is_sending()) {
            let has_met_outage = lease.purpose == Purpose::Usual && self.policy.breaker.is_open();
            if lease.pending_acks.has_run_out(now) {
                tracing::warn!(
                    destination = self.name,
                    "a lease was lost; its unconfirmed entries may be sent twice"
                );
                lease.abandon();
            } else if out_of_time || lease.pending_acks.is_empty() {
                lease.abandon();
            } else if lost_connection || has_met_outage || self.stopped_at.is_some() {
                lease.stop();
            }
        }
        for (_, lease) in self.leases.extract_if(.., |_, lease| {
            !lease.is_sending() && lease.pending_acks.is_over(now)
        }) {
            if !lease.pending_acks.is_empty() {
                tracing::warn!(
                    destination = self.name,
                    "cannot settle; some entries will be sent again"
                );
            }
            self.probes
                .ended(lease.purpose, lease.is_all_delivered(), now);
        }
        self.probes.follow(&self.policy.breaker, now);
        self.observer.outage(self.policy.breaker.reported(now));
        self.update_share();
    }

    fn update_share(&mut self) {
        let holds_entries = !self.leases.is_empty() || self.exchange.is_some();
        self.share.update(
            !self.turns.is_empty(),
            holds_entries,
            self.sending.under_way,
        );
        self.limits.concurrency = self.share.concurrency(self.all_limits.concurrency);
        self.limits.bytes = self.share.bytes(self.all_limits.bytes);
    }

    /// Whether one more claim fits within the limits. A lease counts as two claims' bytes at most,
    /// so that a lease with a huge entry still leaves room for other leases.
    fn has_room(&self) -> bool {
        let one_claim = self.limits.usual_claim().bytes;
        let keys: usize = self.leases.values().map(Lease::open_keys).sum();
        let bytes: usize = self
            .leases
            .values()
            .map(|lease| lease.bytes().min(2 * one_claim))
            .sum();
        keys < self.limits.keys && bytes + one_claim <= self.limits.bytes
    }

    /// The next time at which the dispatcher must run even if no answer or report arrives. Times up
    /// to `now` are ignored, because the caller has already tried whatever was due by then.
    pub fn wake_at(&self, now: Instant) -> Instant {
        let of_leases = self.leases.values().flat_map(|lease| {
            [
                calls::settle_at(lease),
                Some(lease.pending_acks.valid_until()),
            ]
        });
        let next_send = (!self.turns.is_empty()).then_some(self.sending.not_before);
        let out_of_time = self.stopped_at.map(|at| at + self.limits.shutdown_timeout);
        let times = of_leases.chain([next_send, out_of_time]).flatten();
        let ahead = times
            .chain(self.pace.times())
            .chain(self.probes.times())
            .filter(|time| *time > now);
        ahead.fold(now + LONGEST_SLEEP, Instant::min)
    }
}
