//! Keeping the keys of a dead partition from filling the budget.
//!
//! Each of their sends takes a whole timeout to fail, and they are the oldest, so every claim offers
//! them first. Only a few are tried again at once; the others are handed straight back.

use std::sync::Mutex;

use rustc_hash::FxHashSet;
use tokio::sync::{Semaphore, SemaphorePermit, TryAcquireError};

const RETRIES_AT_ONCE: usize = 8;
const MOST_REMEMBERED: usize = 200_000;

pub struct Stalls {
    ids: Mutex<FxHashSet<i64>>,
    retries: Semaphore,
}

impl Default for Stalls {
    fn default() -> Self {
        Stalls { ids: Mutex::default(), retries: Semaphore::new(RETRIES_AT_ONCE) }
    }
}

impl Stalls {
    pub fn note(&self, id: i64, destination: &str, reason: &str) {
        let mut ids = self.ids.lock().unwrap();
        if ids.is_empty() {
            tracing::warn!(destination, reason, "some keys do not get through; they wait at no cost");
        } else if ids.len() == MOST_REMEMBERED {
            ids.clear();
        }
        ids.insert(id);
    }

    /// An error if the entry should not be tried now. Keep the result while sending.
    pub fn admit(&self, id: i64) -> Result<Option<SemaphorePermit<'_>>, TryAcquireError> {
        self.ids.lock().unwrap().contains(&id).then(|| self.retries.try_acquire()).transpose()
    }

    /// When one stalled entry gets through, all deserve another try.
    pub fn got_through(&self, id: i64) {
        let mut ids = self.ids.lock().unwrap();
        if ids.contains(&id) {
            *ids = FxHashSet::default();
        }
    }
}
