//! The delivery loop: for each destination, wait, claim, and hand the lease to a task of its own.
//!
//! So claiming, sending and settling overlap, up to the destination's [`Budget`].

mod budget;
mod key;
mod lease;
mod outage;
mod probes;
mod settle;
mod stalls;
pub mod upkeep;
mod waiter;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config;
use crate::database::Database;
use crate::database::worker::ClaimRequest;
use crate::observe::metrics::{DestinationMetrics, Metrics};
use crate::sink::Sink;
use budget::Budget;
use lease::Purpose;
use outage::Outage;
pub use waiter::Waiter;

/// How long a changed `lease` setting may go unnoticed.
const SETTINGS_LIFE: Duration = Duration::from_secs(2);

/// What the destinations of one relay share.
pub struct Relay {
    pub database: Database,
    pub waiter: Waiter,
    pub metrics: Metrics,
    pub worker: String,
    /// Somebody was just blocked, so the log need not wait for the next round.
    pub blocked: Notify,
    pub stopping: CancellationToken,
    pub shutdown_timeout: Duration,
}

pub struct Courier {
    pub name: String,
    relay: Arc<Relay>,
    sink: Sink,
    batch_size: usize,
    first_probe_size: usize,
    /// The `lease` setting, and when it was read.
    lease_length: Mutex<Option<(Duration, Instant)>>,
    budget: Budget,
    outage: Outage,
    stalls: stalls::Stalls,
    pub metrics: DestinationMetrics,
}

impl Courier {
    pub fn new(relay: &Arc<Relay>, name: &str, config: &config::Destination) -> Result<Self> {
        Ok(Courier {
            name: name.into(),
            relay: relay.clone(),
            sink: Sink::new(name, config)?,
            batch_size: config.batch_size(),
            // Each series of probes takes at most half of the calls.
            first_probe_size: (config.most_keys() / 4).clamp(1, 8).min(config.batch_size()),
            lease_length: Mutex::default(),
            budget: Budget::new(config.most_keys(), config.max_in_flight_bytes.as_u64() as usize),
            outage: Outage::new(name),
            stalls: Default::default(),
            metrics: relay.metrics.destination(name),
        })
    }

    /// Why the destination is down, if it is.
    pub fn failure(&self) -> Option<String> {
        self.sink.unreachable().or_else(|| self.outage.reason())
    }

    /// Returns when the relay is stopping and every lease is settled.
    pub async fn run(self: Arc<Self>) {
        let stopping = &self.relay.stopping;
        let mut leases = JoinSet::new();
        leases.spawn(self.clone().probe_oldest());
        leases.spawn(self.clone().probe_newest());
        let (mut drained, mut failures) = (false, 0);
        while stopping.run_until_cancelled(self.next_turn(drained)).await.is_some() {
            while let Some(finished) = leases.try_join_next() {
                finished.expect("a lease's task panicked");
            }
            // A claim is never abandoned half-way: its entries would wait for the lease to expire.
            match self.claim(Purpose::Usual, self.batch_size).await {
                Ok(lease) => {
                    (drained, failures) = (lease.as_ref().is_none_or(|lease| lease.len() < self.batch_size), 0);
                    if let Some(lease) = lease {
                        leases.spawn(async { _ = lease.deliver().await });
                    }
                }
                Err(error) => {
                    (drained, failures) = (false, failures + 1);
                    if u32::is_power_of_two(failures) || failures % 32 == 0 {
                        tracing::warn!(
                            destination = self.name,
                            error = format!("{error:#}"),
                            "cannot claim; trying again"
                        );
                    }
                    stopping.run_until_cancelled(tokio::time::sleep(pause_after(failures))).await;
                }
            }
        }
        leases.join_all().await;
    }

    /// Waits until a claim is worth making.
    async fn next_turn(&self, drained: bool) {
        self.budget.has_room().await;
        if drained {
            self.relay.waiter.wait(&self.name).await;
        }
        self.outage.until_over().await;
    }

    async fn claim(self: &Arc<Self>, purpose: Purpose, max_entries: usize) -> Result<Option<lease::Lease>> {
        let database = &self.relay.database;
        let known = self.lease_length.lock().unwrap().filter(|(_, read)| read.elapsed() < SETTINGS_LIFE);
        let length = match known {
            Some((length, _)) => length,
            None => {
                let length = database.lease_length(&self.name).await?;
                *self.lease_length.lock().unwrap() = Some((length, Instant::now()));
                length
            }
        };
        let (destination, worker, max_bytes) = (&self.name, &self.relay.worker, self.budget.bytes_per_claim());
        let asked = Instant::now();
        let claim = database
            .claim(&ClaimRequest {
                end: purpose.end(),
                batch_size: self.batch_size,
                destination,
                worker,
                max_entries,
                max_bytes,
                lease: length,
            })
            .await?;
        Ok(claim.map(|claim| lease::Lease::new(self.clone(), purpose, claim, asked, length)))
    }
}

/// The pause before trying the database again.
pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(25 << failures.min(6))
}
