//! How far the writers may get.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::harness::{Session, pause};

/// The writers hold back at this backlog. In a deeper one, leases are full when they expire, and
/// the faults leave entries to be leased alone faster than the relays send them one by one.
const DEEPEST_BACKLOG: usize = 5_000;

pub const BACKLOG: &str = "SELECT sum(pending + blocked) FROM outbox.stats";

#[derive(Default)]
pub struct Pace {
    pub committed: AtomicUsize,
    /// Grows with each fault, so that the work is spread over all of them.
    pub share: AtomicUsize,
    /// The number of entries at which the backlog would be too deep.
    room: AtomicUsize,
    pub finished: AtomicBool,
}

impl Pace {
    pub fn allows_more(&self) -> bool {
        self.committed.load(SeqCst) < self.share.load(SeqCst).min(self.room.load(SeqCst))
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
