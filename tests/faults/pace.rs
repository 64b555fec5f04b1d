//! Throttles the writers, to spread the entries over all faults and to bound the backlog.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::harness::{Session, pause};

/// The writers pause at this backlog, so that the run ends soon after its last entry. It is deep
/// enough for leases to be full when a fault makes them expire.
const DEEPEST_BACKLOG: usize = 50_000;

pub const BACKLOG: &str = "SELECT sum(pending + blocked) FROM outbox.stats";

#[derive(Default)]
pub struct Pace {
    pub committed: AtomicUsize,
    /// How many entries the writers may have committed so far. It grows with each fault, so that
    /// the work is spread over all the faults.
    pub share: AtomicUsize,
    /// The value of `committed` at which the backlog would reach `DEEPEST_BACKLOG`.
    room: AtomicUsize,
    pub finished: AtomicBool,
}

impl Pace {
    pub fn allows_more(&self) -> bool {
        self.has_room() && self.committed.load(SeqCst) < self.share.load(SeqCst)
    }

    pub fn has_room(&self) -> bool {
        self.committed.load(SeqCst) < self.room.load(SeqCst)
    }

    pub async fn follow_backlog(self: Arc<Self>, url: String) {
        let mut session = Session::reconnect(&url).await;
        while !self.finished.load(SeqCst) {
            let Ok(backlog) = session.attempt(BACKLOG).await else {
                session = Session::reconnect(&url).await;
                continue;
            };
            let spare = DEEPEST_BACKLOG.saturating_sub(backlog.parse().unwrap());
            self.room.store(self.committed.load(SeqCst) + spare, SeqCst);
            pause(1000).await;
        }
    }
}
