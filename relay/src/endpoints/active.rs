//! The dispatcher of one active endpoint.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use outbox_database::{Calls, DestinationQueue, Endpoint, Revision};
use outbox_delivery::{
    Allowance, Delivered, Entry, Exchange, Exchanged, Failure, Nack, Observer, Outcome, Queue,
    Settled, Settlement, deliver,
};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::EndpointServer;
use crate::sink_handle::limits;

/// An endpoint counts as down when calls still fail this long after its outage began. The database
/// then gives it a break, so the probes of its newest keys must have had their chance by then.
const DOWN_AFTER: Duration = Duration::from_secs(3);

pub struct Active {
    pub revision: Revision,
    pub started: Instant,
    pub stopping: CancellationToken,
    server: Arc<EndpointServer>,
    queue: DestinationQueue,
    allowance: Arc<Allowance>,
    /// When a claim last found entries, or when the first claim ended. `None` until then.
    claimed_at: Mutex<Option<Instant>>,
    outage_since: Mutex<Option<Instant>>,
}

impl Active {
    pub fn start(
        server: Arc<EndpointServer>,
        endpoint: Endpoint,
        tasks: &TaskTracker,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let active = Arc::new(Active {
            revision: endpoint.revision.clone(),
            started: Instant::now(),
            stopping,
            queue: DestinationQueue {
                destination: endpoint.revision.0.clone(),
                revision: Some(endpoint.revision.1),
                worker: server.worker.clone(),
                database: server.database.clone(),
                waiter: server.waiter.clone(),
                blocked: server.blocked.clone(),
                missed_at: Mutex::default(),
            },
            server,
            allowance: Arc::default(),
            claimed_at: Mutex::default(),
            outage_since: Mutex::default(),
        });
        tasks.spawn(active.clone().run(endpoint).in_current_span());
        active
    }

    /// For how long it has had no entries. `None` while it has some.
    pub fn idle_for(&self) -> Option<Duration> {
        let claimed_at = (*self.claimed_at.lock().unwrap())?;
        (!self.allowance.is_in_use()).then(|| claimed_at.elapsed())
    }

    async fn run(self: Arc<Self>, endpoint: Endpoint) {
        let settings = self.server.settings.destination(
            &endpoint.url,
            &endpoint.signing_secrets,
            &endpoint.headers,
        );
        let opened = outbox_sinks::open_endpoint(&settings)
            .and_then(|sink| Ok((sink, limits(&settings, self.server.shutdown_timeout)?)));
        match opened {
            Ok((sink, limits)) => {
                let (allowance, stopping) = (self.allowance.clone(), self.stopping.clone());
                let name = &self.revision.0;
                deliver(
                    name,
                    self.clone(),
                    &*sink,
                    limits,
                    allowance,
                    &*self,
                    stopping,
                )
                .await
            }
            // For example, a host that looks like an address and is none, such as 300.1.1.1.
            Err(error) => {
                *self.claimed_at.lock().unwrap() = Some(Instant::now());
                self.note(Calls::Failed {
                    reason: format!("{error:#}"),
                    is_down: true,
                })
            }
        }
    }

    fn note(&self, calls: Calls) {
        self.server.reports.note(&self.revision, calls);
    }
}

impl Queue for Active {
    async fn exchange(&self, request: Exchange) -> Result<Exchanged> {
        let result = self.queue.exchange(request).await;
        // The endpoint was changed or removed. Its finished leases are left to `settle`.
        if self.queue.is_missing() {
            self.stopping.cancel();
            return Ok(Exchanged {
                all_finished: false,
                is_turn_taken: false,
                claim: None,
            });
        }
        let mut claimed_at = self.claimed_at.lock().unwrap();
        if claimed_at.is_none() || result.as_ref().is_ok_and(|found| found.claim.is_some()) {
            *claimed_at = Some(Instant::now());
        }
        result
    }

    async fn settle(&self, settlement: Settlement) -> Result<Settled> {
        self.queue.settle(settlement).await
    }

    async fn wait(&self) {
        self.queue.wait().await
    }

    fn losses(&self) -> u64 {
        self.queue.losses()
    }
}

impl Observer for &Active {
    fn claimed(&self, entries: &[Entry]) {
        self.server.spans.begin(entries, &self.revision.0, "http");
    }

    fn delivered(&self, entries: &[Delivered]) {
        self.server.metrics.delivered(entries);
        self.server.spans.end(entries);
        self.note(Calls::Succeeded);
    }

    fn nack(&self, nack: &Nack, failure: &Failure) {
        self.server.metrics.nack(nack.outcome);
        self.server.spans.note_failure(nack, failure);
        let (reason, outage_since) = (failure.reason.clone(), *self.outage_since.lock().unwrap());
        self.note(match nack.outcome {
            _ if failure.is_gone => Calls::Gone { reason },
            // The receiver works, and only asks for time.
            Outcome::Postpone => Calls::Succeeded,
            _ => Calls::Failed {
                reason,
                is_down: outage_since.is_some_and(|since| since.elapsed() >= DOWN_AFTER),
            },
        });
    }

    fn outage(&self, reason: Option<&str>) {
        let mut since = self.outage_since.lock().unwrap();
        *since = reason.map(|_| since.unwrap_or_else(Instant::now));
    }
}
