//! Serves one database. It runs a dispatcher for each destination, and the background tasks of
//! `upkeep`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use outbox_config::{Config, DEFAULT_DESTINATION, Endpoints, Printing};
use outbox_database::{self as database, Database, DestinationQueue, Keep, Waiter};
use outbox_operator::backlog::Backlog;
use outbox_operator::{ALL_ENDPOINTS, Outbox};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};

use crate::contact;
use crate::destination_worker::DestinationWorker;
use crate::endpoints::EndpointServer;
use crate::metrics::{DatabaseMetrics, Metrics};
use crate::printing;
use crate::sink_handle::{SinkHandle, SinkHandles};
use crate::upkeep::{self, BlockLog};

/// The settings that a `DatabaseWorker` is built from. If a reload changes any of them, a new
/// worker replaces the old one.
#[derive(PartialEq)]
pub struct WorkerConfig {
    database: outbox_config::Database,
    timeout: Duration,
    connections: usize,
    worker: String,
    runbook: String,
    /// With the `shutdown_timeout` of their dispatchers.
    endpoints: Option<(Endpoints, Duration)>,
    printing: Option<Printing>,
}

impl WorkerConfig {
    pub fn new(config: &Config, database: outbox_config::Database) -> Self {
        WorkerConfig {
            database,
            timeout: config.database_timeout,
            connections: config.database_connections,
            worker: config.worker.clone().unwrap_or_else(default_worker),
            runbook: config.runbook.clone(),
            endpoints: config.endpoints.clone().zip(Some(config.shutdown_timeout)),
            printing: config.printing,
        }
    }
}

pub struct DatabaseWorker {
    pub config: WorkerConfig,
    pub metrics: DatabaseMetrics,
    pub backlog: Arc<Backlog>,
    pub served: Mutex<BTreeMap<String, Arc<DestinationWorker>>>,
    pub endpoints: Option<Arc<EndpointServer>>,
    pub stopping: CancellationToken,
    database: Arc<Database>,
    waiter: Arc<Waiter>,
    blocked: Arc<Notify>,
    /// Used as a latch: it is cancelled once the database has proved usable, which lets the
    /// dispatchers start.
    contact: CancellationToken,
    dispatchers: TaskTracker,
    /// Names the database in the log.
    span: Span,
}

impl DatabaseWorker {
    /// Builds the worker without connecting to the database.
    pub fn new(
        settings: &Config,
        config: WorkerConfig,
        metrics: &Arc<Metrics>,
        stopping: CancellationToken,
    ) -> Result<Self> {
        let name = config.database.name.as_deref();
        let span = name.map_or(Span::none(), |database| {
            tracing::error_span!("serving", database)
        });
        let open = |connections, timeout, keep| {
            let connector = database::connector(settings, &config.database)?.writable();
            anyhow::Ok(
                Database::new(connector, connections, timeout)
                    .yielding()
                    .keeping(keep),
            )
        };
        let database = Arc::new(open(config.connections, config.timeout, Keep::One)?);
        let metrics = metrics.database(name);
        let serve_endpoints = |(settings, shutdown_timeout)| {
            Arc::new(EndpointServer::new(
                settings,
                database.beside(config.connections, Duration::ZERO),
                config.worker.clone(),
                shutdown_timeout,
                metrics.destination(ALL_ENDPOINTS),
            ))
        };
        Ok(DatabaseWorker {
            endpoints: span.in_scope(|| config.endpoints.clone().map(serve_endpoints)),
            metrics,
            backlog: Arc::new(Backlog::for_scrapes(Outbox(open(
                1,
                outbox_operator::STATEMENT_TIMEOUT,
                Keep::None,
            )?))),
            served: Mutex::default(),
            stopping,
            waiter: Arc::new(span.in_scope(|| Waiter::start(&database))),
            database,
            blocked: Arc::default(),
            contact: CancellationToken::new(),
            dispatchers: TaskTracker::new(),
            span,
            config,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.config.database.name.as_deref()
    }

    pub fn is_up(&self) -> bool {
        self.contact.is_cancelled() && self.database.failure().is_none()
    }

    pub fn destinations(&self) -> Vec<String> {
        self.served.lock().unwrap().keys().cloned().collect()
    }

    /// Starts and stops dispatchers so that there is one for each sink in `sink_handles`.
    ///
    /// If a sink was replaced, its old dispatcher stops as it would at shutdown, and the new one
    /// starts at once. The overlap cannot break the order, because the new dispatcher cannot claim
    /// a key that the old one still has leased.
    pub fn follow(&self, sink_handles: &SinkHandles) {
        let mut all = self.served.lock().unwrap();
        let is_outdated = |name: &String, served: &mut Arc<DestinationWorker>| {
            sink_handles
                .get(name)
                .is_none_or(|sink_handle| !Arc::ptr_eq(sink_handle, &served.sink_handle))
        };
        all.extract_if(.., is_outdated)
            .for_each(|(_, served)| served.stopping.cancel());
        for (name, sink_handle) in sink_handles {
            all.entry(name.clone())
                .or_insert_with(|| self.start_dispatcher(name, sink_handle));
        }
    }

    fn start_dispatcher(
        &self,
        name: &str,
        sink_handle: &Arc<SinkHandle>,
    ) -> Arc<DestinationWorker> {
        let queue = DestinationQueue {
            destination: name.into(),
            revision: None,
            worker: self.config.worker.clone(),
            database: self.database.clone(),
            waiter: self.waiter.clone(),
            blocked: self.blocked.clone(),
            missed_at: Mutex::default(),
        };
        let served = Arc::new(DestinationWorker::new(
            queue,
            sink_handle.clone(),
            self.metrics.destination(name),
            self.stopping.child_token(),
        ));
        let (its_own, contact) = (served.clone(), self.contact.clone());
        let database = self.database.clone();
        let ends_printing = name == DEFAULT_DESTINATION && self.config.printing.is_none();
        let dispatcher = async move {
            let preparation = async {
                contact.cancelled().await;
                if ends_printing {
                    printing::end_printing(&database).await;
                }
            };
            if its_own
                .stopping
                .run_until_cancelled(preparation)
                .await
                .is_some()
            {
                its_own.deliver().await
            }
        };
        self.dispatchers
            .spawn(dispatcher.instrument(self.span.clone()));
        served
    }

    /// Runs until `stopping` is cancelled and every lease is settled. With `may_give_up`, it
    /// returns an error if the database refuses the relay at first contact.
    pub async fn serve(self: Arc<Self>, may_give_up: bool) -> Result<()> {
        let work = async {
            let printing = self.config.printing;
            let contact = contact::make(
                &self.database,
                || self.destinations(),
                printing,
                may_give_up,
            );
            let Some(found) = self.stopping.run_until_cancelled(contact).await else {
                return Ok(());
            };
            let (version, login) = found?;
            let (worker, destinations) = (&self.config.worker, self.destinations());
            tracing::info!(
                relay = env!("CARGO_PKG_VERSION"),
                outbox = version,
                host = login.hosts,
                dbname = login.database,
                user = login.user,
                worker,
                ?destinations,
                "started"
            );
            self.contact.cancel();
            let ((), printed) = tokio::join!(self.do_chores(), self.keep_printing());
            printed
        };
        work.instrument(self.span.clone()).await
    }

    /// Under `--stdout`, stops this worker once it may no longer print, and returns the reason.
    async fn keep_printing(&self) -> Result<()> {
        let Some(printing) = self.config.printing else {
            return Ok(());
        };
        let why_broken = || self.served.lock().unwrap()[DEFAULT_DESTINATION].outage_reason();
        let reports = printing::keep_printing(&self.database, printing, why_broken);
        let reason = self.stopping.run_until_cancelled(reports).await;
        self.stopping.cancel();
        reason.map_or(Ok(()), Err)
    }

    async fn do_chores(&self) {
        let outages = || {
            let served = self.served.lock().unwrap();
            served
                .iter()
                .filter_map(|(name, served)| Some((name.clone(), served.outage_reason()?)))
                .collect()
        };
        let log = BlockLog {
            database: &self.database,
            metrics: &self.metrics,
            runbook: &self.config.runbook,
            is_for_endpoints: false,
        };
        let log_of_endpoints = BlockLog {
            is_for_endpoints: true,
            ..log
        };
        let serve_endpoints = async {
            let Some(endpoints) = &self.endpoints else {
                return;
            };
            tokio::join!(
                endpoints.serve(&self.dispatchers, &self.stopping),
                log_of_endpoints.keep_up(
                    || endpoints.active_names(),
                    &endpoints.blocked,
                    &self.stopping
                )
            );
        };
        let endless = async {
            tokio::join!(
                upkeep::housekeep(&self.database, &self.metrics),
                upkeep::report_outages(&self.database, &self.config.worker, outages),
            )
        };
        tokio::join!(
            self.stopping.run_until_cancelled(endless),
            serve_endpoints,
            log.keep_up(|| self.destinations(), &self.blocked, &self.stopping)
        );
        self.dispatchers.close();
        self.dispatchers.wait().await;
        log.catch_up(&self.destinations()).await;
        if let Some(endpoints) = &self.endpoints {
            log_of_endpoints.catch_up(&endpoints.active_names()).await;
        }
    }
}

fn default_worker() -> String {
    let host =
        std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "relay".into());
    format!("{}:{}", host.trim(), std::process::id())
}
