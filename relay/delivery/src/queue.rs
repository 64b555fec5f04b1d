//! What delivery asks of the database, for one destination.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use uuid::Uuid;

use crate::Entry;

pub trait Queue: Send + Sync + 'static {
    fn exchange(&self, request: Exchange) -> impl Future<Output = Result<Exchanged>> + Send;

    /// Records acks and nacks for one lease. Repeating the call is harmless, because the entries
    /// that it has settled are no longer in the lease.
    fn settle(&self, settlement: Settlement) -> impl Future<Output = Result<Settled>> + Send;

    /// Returns when there may be work. It also returns when waiting has failed, and the next claim
    /// then reports the error.
    fn wait(&self) -> impl Future<Output = ()> + Send;

    /// How many connections have been lost so far. A lost connection may mean a crash or a
    /// failover, in which the database can forget this relay's leases.
    fn losses(&self) -> u64;
}

/// One call that first acknowledges whole leases and then claims.
pub struct Exchange {
    /// The leases whose entries were all delivered.
    pub finished: Vec<Uuid>,
    /// What to claim, or `None` to claim nothing.
    pub wanted: Option<Wanted>,
    /// Wait briefly in the database for the next entry. Set while entries arrive steadily.
    pub long_poll: bool,
    /// Claim nothing if another worker is claiming without a break. Never set with `finished`.
    pub gives_way: bool,
}

#[derive(Clone, Copy)]
pub struct Wanted {
    pub entries: usize,
    pub bytes: usize,
    /// Claim this many of the newest untried keys instead of the oldest entries.
    pub newest_keys: Option<usize>,
    /// Take only the first entry of each key.
    pub one_each: bool,
}

pub struct Exchanged {
    /// False if some finished lease still has entries, because another transaction had locked a
    /// key.
    pub all_finished: bool,
    /// Nothing was claimed, because another worker was claiming.
    pub is_turn_taken: bool,
    pub claim: Option<Claim>,
}

pub struct Claim {
    pub lease_id: Uuid,
    pub length: Duration,
    /// By the database's clock.
    pub claimed_at: SystemTime,
    /// Ascending by id.
    pub entries: Vec<Entry>,
}

pub struct Settlement {
    pub lease_id: Uuid,
    pub done: Vec<i64>,
    pub nacks: Vec<Nack>,
    pub renew: bool,
}

/// The report that an entry was not delivered. It also removes the later entries of the key from
/// the lease, unless it is a block that `on_blocked` lets them pass.
#[derive(Clone)]
pub struct Nack {
    pub id: i64,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub delay: Option<Duration>,
    /// The destination may still be working on this send. Only with `Fail` and `Defer`.
    pub is_unanswered: bool,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Outcome {
    /// Costs an attempt. The entry is retried after a back-off, until it has none left.
    Fail,
    /// The destination said "not yet". Costs no attempt.
    Postpone,
    Block,
    /// The database treats this as `Fail` or as `Block`. See [`crate::FailureKind::Conflict`].
    Conflict,
    /// The destination's fault, so it costs the entry nothing.
    Defer,
    /// The entry was not sent.
    Skip,
}

pub struct Settled {
    /// The entries that are still in the lease, ascending.
    pub remaining: Vec<i64>,
    pub expires_in: Duration,
    pub paused: bool,
}
