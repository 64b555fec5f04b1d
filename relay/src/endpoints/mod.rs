//! Serves the customers' endpoints of one database.
//!
//! Only an endpoint that has had work lately is *active*: it has a dispatcher and a sink, as a
//! destination of the file does. The others cost the relay nothing.
//! `sql/endpoint/follow_endpoints.sql` says how the database finds those that have work.

mod active;
mod reports;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_config::Endpoints;
use outbox_database::{Database, EndpointChange, Waiter};
use outbox_delivery::{is_worth_logging, pause_after};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::metrics::DestinationMetrics;
use crate::traces::Spans;
use active::Active;
use reports::Reports;

/// How long one call of `follow_endpoints` waits.
const TIMEOUT: Duration = Duration::from_secs(1);
/// The pause between two calls while endpoints are waiting for room.
const WHILE_FULL: Duration = Duration::from_millis(50);
/// An endpoint stays active for this long after its last entry, so that it keeps its connections.
const LINGER: Duration = Duration::from_secs(10);

pub struct EndpointServer {
    pub settings: Endpoints,
    /// All endpoints share these series.
    pub metrics: DestinationMetrics,
    /// Notified when a dispatcher has blocked an entry.
    pub blocked: Arc<Notify>,
    /// The endpoints have connections of their own, so that they cannot crowd out the file's
    /// destinations.
    database: Arc<Database>,
    waiter: Arc<Waiter>,
    worker: String,
    shutdown_timeout: Duration,
    active: Mutex<BTreeMap<String, Arc<Active>>>,
    reports: Reports,
    spans: Spans,
}

impl EndpointServer {
    pub fn new(
        settings: Endpoints,
        database: Database,
        worker: String,
        shutdown_timeout: Duration,
        metrics: DestinationMetrics,
    ) -> Self {
        EndpointServer {
            settings,
            metrics,
            blocked: Arc::default(),
            waiter: Arc::new(Waiter::start(&database)),
            database: Arc::new(database),
            worker,
            shutdown_timeout,
            active: Mutex::default(),
            reports: Reports::default(),
            spans: Spans::default(),
        }
    }

    pub fn active_names(&self) -> Vec<String> {
        self.active.lock().unwrap().keys().cloned().collect()
    }

    /// Starts and stops dispatchers on `tasks`, until `stopping` is cancelled.
    pub async fn serve(self: &Arc<Self>, tasks: &TaskTracker, stopping: &CancellationToken) {
        let endless = async {
            tokio::join!(
                self.follow(tasks, stopping),
                self.reports
                    .keep_up(&self.database, self.settings.disable_after)
            )
        };
        stopping.run_until_cancelled(endless).await;
    }

    async fn follow(self: &Arc<Self>, tasks: &TaskTracker, stopping: &CancellationToken) {
        let (database, mut failures) = (self.database.beside(1, TIMEOUT), 0);
        loop {
            let serving = self.retire_idle();
            let changes = match database
                .follow_endpoints(serving, self.settings.max_active, TIMEOUT)
                .await
            {
                Ok(changes) => changes,
                Err(error) => {
                    failures += 1;
                    if is_worth_logging(failures) {
                        let error = format!("{error:#}");
                        tracing::warn!(error, "cannot follow the endpoints; trying again");
                    }
                    tokio::time::sleep(pause_after(failures)).await;
                    continue;
                }
            };
            failures = 0;
            if !self.apply(changes, tasks, stopping) {
                tokio::time::sleep(WHILE_FULL).await;
            }
        }
    }

    /// Stops the endpoints that have had nothing to do for a while, and returns the others. This
    /// happens just before a call of `follow_endpoints`, so that somebody always watches for work.
    fn retire_idle(&self) -> Vec<outbox_database::Revision> {
        let mut all = self.active.lock().unwrap();
        all.extract_if(.., |_, active| {
            active.stopping.is_cancelled() || active.idle_for().is_some_and(|time| time > LINGER)
        })
        .for_each(|(_, active)| active.stopping.cancel());
        all.values().map(|active| active.revision.clone()).collect()
    }

    /// Returns whether there was room for every endpoint that has work.
    fn apply(
        self: &Arc<Self>,
        changes: Vec<EndpointChange>,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
    ) -> bool {
        let mut all = self.active.lock().unwrap();
        for change in changes {
            let leaving = match &change {
                EndpointChange::Stop(name) => Some(name.clone()),
                EndpointChange::Start(_) if all.len() < self.settings.max_active => None,
                EndpointChange::Start(_) => match self.next_to_give_way(&all) {
                    None => return false,
                    name => name,
                },
            };
            if let Some(active) = leaving.and_then(|name| all.remove(&name)) {
                active.stopping.cancel();
            }
            if let EndpointChange::Start(endpoint) = change {
                let active = Active::start(self.clone(), endpoint, tasks, stopping.child_token());
                all.insert(active.revision.0.clone(), active);
            }
        }
        true
    }

    /// The endpoint that has been idle for longest. If all are busy, they take turns: each gets as
    /// long as a call may take, so that even the slowest customer is sent something.
    fn next_to_give_way(&self, all: &BTreeMap<String, Arc<Active>>) -> Option<String> {
        let may_go = |active: &&Arc<Active>| {
            active.idle_for().is_some() || active.started.elapsed() > self.settings.timeout
        };
        let first = all.values().filter(may_go);
        let first = first.max_by_key(|active| (active.idle_for(), active.started.elapsed()))?;
        Some(first.revision.0.clone())
    }
}
