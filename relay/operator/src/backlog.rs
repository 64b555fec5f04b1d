//! `outbox.stats`, remembered. Counting ten million entries takes a while, and no request waits for that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Semaphore;

use crate::Outbox;

/// Counting a hundred databases at once would take a hundred connections.
static TURNS: Semaphore = Semaphore::const_new(8);
/// After this, a count no longer keeps another waiting: its database may be down.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub struct Backlog {
    database: Outbox,
    /// How long a request waits for fresh numbers before it takes the last ones.
    patience: Duration,
    /// After a count, the next waits this many times as long as it took, up to `longest_rest`.
    rest: u32,
    longest_rest: Duration,
    /// With the time at which their count began.
    stats: Mutex<(Vec<Value>, Instant)>,
    next_count: Arc<tokio::sync::Mutex<Instant>>,
    is_outdated: AtomicBool,
}

impl Backlog {
    pub fn for_scrapes(database: Outbox) -> Self {
        Backlog {
            database,
            patience: Duration::from_millis(300),
            rest: 20,
            longest_rest: Duration::from_secs(60),
            stats: Mutex::new((Vec::new(), Instant::now())),
            next_count: Arc::new(Instant::now().into()),
            is_outdated: AtomicBool::new(false),
        }
    }

    pub fn for_people(database: Outbox) -> Self {
        Backlog {
            patience: Duration::from_millis(800),
            rest: 2,
            longest_rest: Duration::from_secs(5),
            ..Self::for_scrapes(database)
        }
    }

    /// Something was changed, so the next request counts again.
    pub fn outdate(&self) {
        self.is_outdated.store(true, Relaxed);
    }

    /// The rows of `outbox.stats`, each with its `age_seconds`; none if the last count failed.
    pub async fn recent(self: &Arc<Self>) -> Vec<Value> {
        if let Ok(mut next_count) = self.next_count.clone().try_lock_owned()
            && (self.is_outdated.swap(false, Relaxed) || *next_count <= Instant::now())
        {
            let backlog = self.clone();
            let count = tokio::spawn(async move {
                let turn = TURNS.acquire().await;
                let (started, mut counting) =
                    (Instant::now(), std::pin::pin!(backlog.database.stats()));
                let in_turn = tokio::time::timeout(LONGEST_TURN, &mut counting).await;
                drop(turn);
                let stats = match in_turn {
                    Ok(stats) => stats,
                    Err(_) => counting.await,
                };
                if let Err(error) = &stats {
                    tracing::warn!(error = format!("{error:#}"), "cannot count the backlog");
                }
                *backlog.stats.lock().unwrap() = (stats.unwrap_or_default(), started);
                *next_count =
                    Instant::now() + (started.elapsed() * backlog.rest).min(backlog.longest_rest);
            });
            _ = tokio::time::timeout(self.patience, count).await;
        }
        let (mut stats, counted_at) = self.stats.lock().unwrap().clone();
        for row in &mut stats {
            row["age_seconds"] = counted_at.elapsed().as_secs().into();
        }
        stats
    }
}
