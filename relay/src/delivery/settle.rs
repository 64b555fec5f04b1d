//! Collecting the outcomes of a lease and reporting them to the database in few statements.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{Notify, oneshot};

use super::lease::Holding;
use crate::database::worker::Setback;
use crate::sink::Entry;

/// How long an outcome waits for the rest of its lease. Its key is not free until it is settled.
const GATHER: Duration = Duration::from_millis(100);
/// Each setback rewrites the lease's row, so a statement with many would be slow.
const SETBACKS_AT_ONCE: usize = 100;

#[derive(Default)]
struct Outcomes {
    done: Vec<i64>,
    setbacks: Vec<Setback>,
    /// Keys that go on if their blocked entry is passed.
    asking: HashMap<i64, oneshot::Sender<()>>,
    deferred: HashMap<Option<String>, (Duration, Vec<i64>)>,
    unsent: Vec<i64>,
    /// Set when sending has ended: whether every entry has an outcome.
    closed: Option<bool>,
}

#[derive(Default)]
pub struct Ledger {
    outcomes: Mutex<Outcomes>,
    urgent: Notify,
}

impl Ledger {
    pub fn done(&self, id: i64) {
        self.outcomes.lock().unwrap().done.push(id);
    }

    pub fn unsent(&self, entries: &[Entry]) {
        self.outcomes.lock().unwrap().unsent.extend(entries.iter().map(|entry| entry.id));
    }

    pub fn defer(&self, id: i64, reason: Option<String>, delay: Duration) {
        self.outcomes.lock().unwrap().deferred.entry(reason).or_insert((delay, Vec::new())).1.push(id);
    }

    /// If asked to, returns a channel that yields once the entry is blocked and its key may go on.
    pub fn setback(&self, setback: Setback, ask: bool) -> Option<oneshot::Receiver<()>> {
        let (mut outcomes, id) = (self.outcomes.lock().unwrap(), setback.id);
        outcomes.setbacks.push(setback);
        ask.then(|| {
            let (pass, passed) = oneshot::channel();
            outcomes.asking.insert(id, pass);
            self.urgent.notify_one();
            passed
        })
    }

    pub fn close(&self, complete: bool) {
        self.outcomes.lock().unwrap().closed = Some(complete);
        self.urgent.notify_one();
    }

    /// Runs until the ledger is closed and everything in it is reported.
    pub async fn settle(&self, holding: &Holding) {
        loop {
            _ = tokio::time::timeout(GATHER, self.urgent.notified()).await;
            let mut outcomes = std::mem::take(&mut *self.outcomes.lock().unwrap());
            let mut failures = 0;
            // Repeating a call is harmless: what it settled has left the lease.
            while let Err(error) = outcomes.report(holding).await {
                failures += 1;
                if Instant::now() > holding.valid_until() + holding.length {
                    tracing::warn!(error = format!("{error:#}"), "cannot settle; these entries will be sent again");
                    break;
                }
                tokio::time::sleep(super::pause_after(failures)).await;
            }
            if outcomes.closed.is_some() {
                return;
            }
        }
    }
}

impl Outcomes {
    /// In this order, because a setback takes the later entries of its key out of the lease.
    async fn report(&mut self, holding: &Holding) -> Result<()> {
        let (relay, lease_id) = (&holding.courier.relay, holding.lease_id);
        let database = &relay.database;
        if !self.done.is_empty() {
            self.done.sort_unstable();
            database.ack(lease_id, &self.done).await?;
            self.done.clear();
        }
        while !self.setbacks.is_empty() {
            let count = self.setbacks.len().min(SETBACKS_AT_ONCE);
            let result = database.settle(&holding.courier.name, lease_id, &self.setbacks[..count]).await?;
            self.setbacks.drain(..count);
            result.passed.iter().filter_map(|id| self.asking.remove(id)).for_each(|pass| _ = pass.send(()));
            if result.any_blocked {
                relay.blocked.notify_one();
            }
        }
        for (reason, (delay, ids)) in &self.deferred {
            database.defer(lease_id, *delay, Some(ids), reason.as_deref()).await?;
        }
        if self.closed == Some(false) {
            database.defer(lease_id, Duration::ZERO, None, None).await?;
        } else if !self.unsent.is_empty() {
            database.defer(lease_id, Duration::ZERO, Some(&self.unsent), None).await?;
        }
        Ok(())
    }
}
