//! Reporting a lease's outcomes to the database, whose answers say what may still be sent.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::lease::Holding;
use crate::database::worker::{Setback, Settled};

/// How long an outcome waits for the rest of its lease. Its key is not free until it is settled.
const GATHER: Duration = Duration::from_millis(100);
/// With nothing to report, the database is still asked this often...
const HEARTBEAT: Duration = Duration::from_millis(500);
/// ...since no send starts on an answer older than this. It bounds how late a pause takes effect.
const ANSWER_LIFE: Duration = Duration::from_millis(1500);

#[derive(Default)]
struct Outcomes {
    done: Vec<i64>,
    setbacks: Vec<Setback>,
    delivered: usize,
    /// Sending has ended.
    closed: bool,
}

/// The database's last word on the lease.
struct Answer {
    remaining: Vec<i64>,
    at: Instant,
}

impl Answer {
    fn has(&self, id: i64) -> bool {
        self.remaining.binary_search(&id).is_ok()
    }
}

pub struct Ledger {
    outcomes: Mutex<Outcomes>,
    urgent: Notify,
    answer: watch::Sender<Answer>,
}

impl Ledger {
    pub fn new(ids: Vec<i64>) -> Self {
        let answer = watch::Sender::new(Answer { remaining: ids, at: Instant::now() });
        Ledger { outcomes: Mutex::default(), urgent: Notify::new(), answer }
    }

    /// Waits for a recent answer, and says whether the entry is still in the lease.
    pub async fn is_leased(&self, id: i64) -> bool {
        loop {
            if let answer = &*self.answer.borrow()
                && answer.at.elapsed() < ANSWER_LIFE
            {
                return answer.has(id);
            }
            _ = Box::pin(self.answer.subscribe().changed()).await;
        }
    }

    pub fn done(&self, id: i64) {
        let mut outcomes = self.outcomes.lock().unwrap();
        outcomes.done.push(id);
        outcomes.delivered += 1;
    }

    pub fn delivered(&self) -> usize {
        self.outcomes.lock().unwrap().delivered
    }

    pub fn set_back(&self, setback: Setback) {
        self.outcomes.lock().unwrap().setbacks.push(setback);
    }

    /// Returns once the entry has left the lease.
    pub async fn until_settled(&self, id: i64) {
        self.urgent.notify_one();
        _ = self.answer.subscribe().wait_for(|answer| !answer.has(id)).await;
    }

    pub fn close(&self) {
        self.outcomes.lock().unwrap().closed = true;
        self.urgent.notify_one();
    }

    /// Runs until the ledger is closed and the lease is empty.
    pub async fn settle(&self, holding: &Holding) {
        let relay = &holding.courier.relay;
        let (mut pending, mut failures) = (Outcomes::default(), 0);
        loop {
            _ = tokio::time::timeout(GATHER, self.urgent.notified()).await;
            self.collect(&mut pending);
            if pending.is_empty() && !pending.closed && self.answer.borrow().at.elapsed() < HEARTBEAT {
                continue;
            }
            // Repeating a call is harmless: what it settled has left the lease.
            match relay.database.settle(holding.lease_id, &pending.done, &pending.setbacks).await {
                Ok(settled) => {
                    self.take_note(holding, settled, &mut pending);
                    failures = 0;
                }
                Err(error) => {
                    failures += 1;
                    tracing::debug!(error = format!("{error:#}"), "cannot settle; trying again");
                    tokio::time::sleep(super::pause_after(failures)).await;
                }
            }
            if pending.closed && self.answer.borrow().remaining.is_empty() {
                return;
            }
            if pending.closed && Instant::now() > holding.valid_until() + holding.length {
                tracing::warn!(destination = holding.courier.name, "cannot settle; some entries will be sent again");
                return;
            }
        }
    }

    fn collect(&self, pending: &mut Outcomes) {
        let mut new = self.outcomes.lock().unwrap();
        pending.done.append(&mut new.done);
        pending.done.sort_unstable();
        pending.setbacks.append(&mut new.setbacks);
        let answer = self.answer.borrow();
        if new.closed && !pending.closed && pending.done != answer.remaining {
            // What has no outcome by now goes back as it came.
            let mut set_back: Vec<i64> = pending.setbacks.iter().map(|setback| setback.id).collect();
            set_back.sort_unstable();
            let is_open = |id: &i64| pending.done.binary_search(id).is_err() && set_back.binary_search(id).is_err();
            pending.setbacks.extend(answer.remaining.iter().copied().filter(is_open).map(Setback::skip));
        }
        pending.closed = new.closed;
    }

    /// Keeps the outcomes of busy keys for the next call.
    fn take_note(&self, holding: &Holding, settled: Settled, pending: &mut Outcomes) {
        if settled.blocked > 0 {
            holding.courier.relay.blocked.notify_one();
        }
        if settled.paused {
            holding.no_more_sends.cancel();
        }
        let answer = Answer { remaining: settled.remaining, at: Instant::now() };
        pending.done.retain(|id| answer.has(*id));
        pending.setbacks.retain(|setback| answer.has(setback.id));
        self.answer.send_replace(answer);
    }
}

impl Outcomes {
    fn is_empty(&self) -> bool {
        self.done.is_empty() && self.setbacks.is_empty()
    }
}
