//! A cache of `outbox.stats`. Counting ten million entries is slow, so the count runs in the
//! background, and a request waits only briefly for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Semaphore;

use crate::Outbox;

/// Limits how many databases are counted at once. Without the limit, a hundred databases would take
/// a hundred connections.
static TURNS: Semaphore = Semaphore::const_new(8);
/// A count gives up its permit after this long and goes on without one. Its database may be down,
/// and must not delay the counts of the others.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub struct Backlog {
    database: Outbox,
    /// How long a request waits for fresh numbers before it takes the last ones.
    longest_wait: Duration,
    /// After a count, the next count is put off for this multiple of the time that the count took,
    /// but for no more than `longest_rest`.
    rest: u32,
    longest_rest: Duration,
    /// The rows of the last count, and the time at which that count began.
    stats: Mutex<(Vec<Value>, Instant)>,
    next_count: Arc<tokio::sync::Mutex<Instant>>,
    is_outdated: AtomicBool,
}

impl Backlog {
    pub fn for_scrapes(database: Outbox) -> Self {
        Backlog {
            database,
            longest_wait: Duration::from_millis(300),
            rest: 20,
            longest_rest: Duration::from_secs(60),
            stats: Mutex::new((Vec::new(), Instant::now())),
            next_count: Arc::new(Instant::now().into()),
            is_outdated: AtomicBool::new(false),
        }
    }

    pub fn for_people(database: Outbox) -> Self {
        Backlog {
            longest_wait: Duration::from_millis(800),
            rest: 2,
            longest_rest: Duration::from_secs(5),
            ..Self::for_scrapes(database)
        }
    }

    /// Makes the next request count again. Called after an operator has changed something.
    pub fn outdate(&self) {
        self.is_outdated.store(true, Relaxed);
    }

    /// The rows of `outbox.stats`, each with its `age_seconds`. Starts a new count if one is due.
    /// The result is empty if the last count failed or the first has not finished.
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
            _ = tokio::time::timeout(self.longest_wait, count).await;
        }
        let (mut stats, counted_at) = self.stats.lock().unwrap().clone();
        for row in &mut stats {
            row["age_seconds"] = counted_at.elapsed().as_secs().into();
        }
        stats
    }
}
