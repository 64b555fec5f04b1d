//! Follows the backlog, to show whether delivery keeps up with the writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::pace::Pace;
use crate::harness::{Session, pause};

pub const COUNT: &str = "SELECT sum(pending + blocked) FROM outbox.stats";

#[derive(Default)]
pub struct Backlog {
    pub latest: AtomicUsize,
    pub deepest: AtomicUsize,
}

impl Backlog {
    /// Counts every two seconds, until the writers have finished.
    pub async fn follow(self: Arc<Self>, url: String, pace: Arc<Pace>) {
        let mut session = Session::reconnect(&url).await;
        while !pace.finished.load(SeqCst) {
            let Ok(count) = session.attempt(COUNT).await else {
                session = Session::reconnect(&url).await;
                continue;
            };
            let count = count.parse().unwrap();
            self.latest.store(count, SeqCst);
            self.deepest.fetch_max(count, SeqCst);
            pause(2000).await;
        }
    }
}
