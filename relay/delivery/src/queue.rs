//! What delivery asks of the database, for one destination.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use uuid::Uuid;

use crate::Entry;

pub trait Queue: Send + Sync + 'static {
    fn exchange(&self, request: Exchange) -> impl Future<Output = Result<Exchanged>> + Send;

    /// Repeating it is harmless: what it has settled has left the lease.
    fn settle(&self, settlement: Settlement) -> impl Future<Output = Result<Settled>> + Send;

    /// Returns when there may be work, or when waiting has failed: the claim then says why.
    fn wait(&self) -> impl Future<Output = ()> + Send;

    /// How many connections have been lost. With each, the database may have forgotten our leases.
    fn losses(&self) -> u64;
}

/// Acknowledges whole leases, and then claims.
pub struct Exchange {
    pub finished: Vec<Uuid>,
    pub wanted: Option<Wanted>,
    /// Entries keep coming, so first wait a moment for the next.
    pub long_poll: bool,
}

#[derive(Clone, Copy)]
pub struct Wanted {
    pub entries: usize,
    pub bytes: usize,
    /// Take this many of the newest untried keys, and not the oldest entries.
    pub newest_keys: Option<usize>,
    /// Take only the first entry of each key.
    pub one_each: bool,
}

pub struct Exchanged {
    /// False if a key was busy, so that some finished lease still has entries.
    pub all_finished: bool,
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

/// It takes the later entries of its key out of the lease too, unless they may pass a block.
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
    Fail,
    Postpone,
    Block,
    /// The database makes it a failure or a block.
    Conflict,
    /// The destination's fault, so it costs the entry nothing.
    Defer,
    /// It was not sent.
    Skip,
}

pub struct Settled {
    /// The entries that are still in the lease, ascending.
    pub remaining: Vec<i64>,
    pub expires_in: Duration,
    pub paused: bool,
}
