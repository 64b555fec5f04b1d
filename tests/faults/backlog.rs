//! Builds up a backlog, and follows it to show whether delivery keeps up with the writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::pace::Pace;
use super::writer::assert_is_from_a_crash;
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

/// Keeps the Kafka destinations paused until the writers have committed this many entries.
pub async fn build_up(url: String, entries: usize, pace: Arc<Pace>) {
    set_paused(&url, true).await;
    while pace.committed.load(SeqCst) < entries {
        pause(200).await;
    }
    set_paused(&url, false).await;
}

async fn set_paused(url: &str, paused: bool) {
    for destination in ["kafka_pass", "kafka_hold"] {
        let sql = format!("SELECT outbox.configure('{destination}', paused => {paused})");
        while let Err(error) = Session::reconnect(url).await.attempt(&sql).await {
            assert_is_from_a_crash(&error);
        }
    }
}
