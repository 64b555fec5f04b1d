//! `outbox.stats`, remembered. Counting ten million entries takes a while, and no scrape waits for that.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Outbox;

/// How long a scrape waits for fresh numbers before it takes the last ones.
const PATIENCE: Duration = Duration::from_millis(300);
/// After a count, the next waits this many times as long as it took.
const REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(60);

pub struct Backlog {
    database: Outbox,
    stats: Mutex<Vec<Value>>,
    next_count: Arc<tokio::sync::Mutex<Instant>>,
}

impl Backlog {
    pub fn new(database: Outbox) -> Self {
        Backlog {
            database,
            stats: Mutex::default(),
            next_count: Arc::new(Instant::now().into()),
        }
    }

    /// The rows of `outbox.stats`; none if the last count failed.
    pub async fn recent(self: &Arc<Self>) -> Vec<Value> {
        if let Ok(mut next_count) = self.next_count.clone().try_lock_owned()
            && *next_count <= Instant::now()
        {
            let backlog = self.clone();
            let count = tokio::spawn(async move {
                let started = Instant::now();
                let stats = backlog.database.stats().await;
                if let Err(error) = &stats {
                    tracing::warn!(error = format!("{error:#}"), "cannot count the backlog");
                }
                *backlog.stats.lock().unwrap() = stats.unwrap_or_default();
                *next_count = Instant::now() + (started.elapsed() * REST).min(LONGEST_REST);
            });
            _ = tokio::time::timeout(PATIENCE, count).await;
        }
        self.stats.lock().unwrap().clone()
    }
}
