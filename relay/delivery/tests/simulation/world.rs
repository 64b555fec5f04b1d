//! A dispatcher between an in-memory queue and a scripted sink, on tokio's paused clock.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use outbox_delivery::*;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::queue::{Memory, State, Status};

/// How many milliseconds a send takes, and how it fails, if it does.
pub type Answer = (u64, Option<FailureKind>);

#[derive(Clone, Copy)]
pub struct Send {
    pub id: i64,
    pub key: i64,
    pub at: Instant,
    pub arrived: bool,
}

struct Scripted<F> {
    script: Mutex<F>,
    sends: Arc<Mutex<Vec<Send>>>,
    takes_runs: bool,
}

impl<F: FnMut(&Entry) -> Answer + std::marker::Send> Sink for Scripted<F> {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let takes_runs = self.takes_runs;
        for (ticket, entry) in batch {
            let (millis, failure) = (self.script.lock().unwrap())(entry);
            let mut send = Send {
                id: entry.id,
                key: entry.lane,
                at: Instant::now(),
                arrived: false,
            };
            self.sends.lock().unwrap().push(send);
            let (ticket, sends, reporter) = (*ticket, self.sends.clone(), reporter.clone());
            // The entry counts as arrived only when it is confirmed. So a successor that was sent
            // without waiting for the confirmation can overtake it, and the test notices.
            tokio::spawn(async move {
                sleep(Duration::from_millis(millis)).await;
                send.arrived = true;
                sends
                    .lock()
                    .unwrap()
                    .extend(failure.is_none().then_some(send));
                match failure {
                    None if takes_runs => reporter.report_stored_in(ticket, 0),
                    None => reporter.report(ticket, Ok(())),
                    Some(kind) => reporter.report(ticket, Err(kind.because("scripted"))),
                }
            });
        }
    }

    /// Takes up to seven entries of each run. The run fails if any of them would fail alone.
    fn send_runs(&self, runs: &[Run], reporter: &Reporter) -> Vec<usize> {
        let send_run = |run: &Run| {
            let (mut millis, mut is_stored, mut arrivals) = (0, true, Vec::new());
            for entry in run.entries.iter().take(7) {
                let (own_millis, failure) = (self.script.lock().unwrap())(entry);
                millis = millis.max(own_millis);
                is_stored &= failure.is_none();
                arrivals.push(Send {
                    id: entry.id,
                    key: entry.lane,
                    at: Instant::now(),
                    arrived: true,
                });
            }
            let (ticket, taken) = (run.ticket, arrivals.len());
            let (sends, reporter) = (self.sends.clone(), reporter.clone());
            tokio::spawn(async move {
                sleep(Duration::from_millis(millis)).await;
                if is_stored {
                    sends.lock().unwrap().extend(arrivals);
                }
                reporter.report_run(ticket, is_stored.then_some(0));
            });
            taken
        };
        runs.iter().map(send_run).collect()
    }
}

struct Unobserved;

impl Observer for Unobserved {
    fn claimed(&self, _: &[Entry]) {}
    fn delivered(&self, _: &[Delivered]) {}
    fn nack(&self, _: &Nack, _: &Failure) {}
    fn outage(&self, _: Option<&str>) {}
}

/// Limits like those of an HTTP destination.
pub const LIMITS: Limits = Limits {
    batch_size: 100,
    keys: 64,
    bytes: 16 << 20,
    concurrency: 32,
    spacing: Duration::ZERO,
    one_batch_at_a_time: false,
    shutdown_timeout: Duration::from_secs(5),
};

pub struct World {
    queue: Arc<Memory>,
    sends: Arc<Mutex<Vec<Send>>>,
    stopping: CancellationToken,
    dispatcher: JoinHandle<()>,
}

impl World {
    pub fn start(
        seed: u64,
        limits: Limits,
        script: impl FnMut(&Entry) -> Answer + std::marker::Send + 'static,
    ) -> Self {
        Self::sharing(Arc::default(), seed, limits, script)
    }

    pub fn sharing(
        allowance: Arc<Allowance>,
        seed: u64,
        limits: Limits,
        script: impl FnMut(&Entry) -> Answer + std::marker::Send + 'static,
    ) -> Self {
        let (queue, stopping) = (Arc::new(Memory::new(seed)), CancellationToken::new());
        let sink = Scripted {
            script: Mutex::new(script),
            sends: Arc::default(),
            // As Kafka does.
            takes_runs: limits.one_batch_at_a_time,
        };
        let (sends, served, stop) = (sink.sends.clone(), queue.clone(), stopping.clone());
        let dispatcher = tokio::spawn(async move {
            deliver(
                "simulated",
                served,
                &sink,
                limits,
                allowance,
                Unobserved,
                stop,
            )
            .await
        });
        World {
            queue,
            sends,
            stopping,
            dispatcher,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.queue.0.lock().unwrap()
    }

    pub fn enqueue(&self, keys: impl IntoIterator<Item = i64>) {
        keys.into_iter().for_each(|key| self.state().enqueue(key));
    }

    /// When each send began.
    pub fn starts(&self) -> Vec<Instant> {
        self.sends
            .lock()
            .unwrap()
            .iter()
            .filter(|send| !send.arrived)
            .map(|send| send.at)
            .collect()
    }

    /// Each entry once, in order of its first arrival.
    pub fn arrivals(&self) -> Vec<Send> {
        let mut seen = BTreeSet::new();
        self.sends
            .lock()
            .unwrap()
            .iter()
            .copied()
            .filter(|send| send.arrived && seen.insert(send.id))
            .collect()
    }

    pub fn count(&self, status: Status) -> usize {
        self.state()
            .entries
            .values()
            .filter(|entry| entry.status == status)
            .count()
    }

    /// Lets simulated time pass until the condition `holds` is true. Panics after `seconds`.
    pub async fn within(&self, seconds: u64, holds: impl Fn(&World) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(seconds);
        while !holds(self) {
            assert!(
                Instant::now() < deadline && !self.dispatcher.is_finished(),
                "not within {seconds} s"
            );
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn stop(&mut self) {
        self.stopping.cancel();
        (&mut self.dispatcher).await.unwrap();
    }
}
