//! Owns the relay's database workers and sinks, and replaces them when the settings change.

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use outbox_config::Config;
use outbox_operator::ALL_ENDPOINTS;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::database_worker::{DatabaseWorker, WorkerConfig};
use crate::metrics::Metrics;
use crate::sink_handle::{SinkHandle, SinkHandles};

/// The workers and admin routes of the current settings. The HTTP listener answers requests from
/// them.
#[derive(Clone, Default)]
pub struct Current {
    pub workers: Vec<Arc<DatabaseWorker>>,
    pub admin: Router,
}

#[derive(Default)]
pub struct Supervisor {
    pub metrics: Arc<Metrics>,
    pub current: watch::Sender<Current>,
    pub running: JoinSet<Result<()>>,
    pub stopping: CancellationToken,
    sink_handles: SinkHandles,
}

impl Supervisor {
    /// Starts, replaces and stops workers and sinks to match `config`. Those whose settings have
    /// not changed keep running. If this returns an error, nothing was changed.
    pub fn apply(&mut self, config: &Config) -> Result<()> {
        config
            .warnings()
            .for_each(|warning| tracing::warn!("{warning}"));
        let former = self.current.borrow().workers.clone();
        let sink_handles = self.open_sink_handles(config)?;
        let database_worker = |database| {
            let own = WorkerConfig::new(config, database);
            match former
                .iter()
                .find(|database_worker| database_worker.config == own)
            {
                Some(database_worker) => Ok(database_worker.clone()),
                None => {
                    DatabaseWorker::new(config, own, &self.metrics, self.stopping.child_token())
                        .map(Arc::new)
                }
            }
        };
        let workers: Vec<_> = config
            .databases()
            .into_iter()
            .map(database_worker)
            .collect::<Result<_>>()?;
        let admin = admin_routes(config);

        for database_worker in &former {
            retire(database_worker, &workers, &sink_handles);
        }
        for database_worker in &workers {
            database_worker.follow(&sink_handles);
            if !former
                .iter()
                .any(|other| Arc::ptr_eq(other, database_worker))
            {
                // A database that refuses the relay is fatal only at start-up, and only if the
                // settings have no named databases. One misconfigured database must not stop
                // delivery from the others, and a reload must not end the process.
                let may_give_up = former.is_empty() && database_worker.name().is_none();
                self.running
                    .spawn(database_worker.clone().serve(may_give_up));
            }
        }
        self.sink_handles = sink_handles;
        self.current.send_replace(Current { workers, admin });
        Ok(())
    }

    /// Opens the sink of each destination. This fails only if that leaves nothing to serve.
    fn open_sink_handles(&self, config: &Config) -> Result<SinkHandles> {
        let open = |name: &String| {
            (
                name.clone(),
                SinkHandle::open(config, name, self.sink_handles.get(name)),
            )
        };
        let sink_handles: SinkHandles = config.destinations.keys().map(open).collect();
        let mistakes: Vec<_> = sink_handles
            .values()
            .filter_map(|sink_handle| sink_handle.mistake())
            .collect();
        ensure!(
            mistakes.len() < sink_handles.len() || config.endpoints.is_some(),
            "{}",
            mistakes.join("\n")
        );
        for error in mistakes {
            tracing::warn!(error, "a destination is down until its settings are mended");
        }
        Ok(sink_handles)
    }

    /// Reopens each sink whose secret or certificate files have changed. If the new files are
    /// unusable, a working sink is kept, and the error is added to the returned list.
    pub fn refresh(&mut self, config: &Config) -> Vec<String> {
        let mut errors = Vec::new();
        for (name, sink_handle) in &mut self.sink_handles {
            let new = SinkHandle::open(config, name, Some(sink_handle));
            match (new.mistake(), sink_handle.mistake()) {
                _ if Arc::ptr_eq(&new, sink_handle) => {}
                (Some(mistake), None) => errors.push(mistake.into()),
                _ => {
                    tracing::info!(destination = name, "a secret or a certificate has changed");
                    *sink_handle = new;
                }
            }
        }
        self.current
            .borrow()
            .workers
            .iter()
            .for_each(|database_worker| database_worker.follow(&self.sink_handles));
        errors
    }
}

/// Stops a worker of the previous settings, unless it is still in `workers`. Also removes the
/// gauges of its database and destinations, if the new settings no longer have them.
fn retire(
    database_worker: &Arc<DatabaseWorker>,
    workers: &[Arc<DatabaseWorker>],
    sink_handles: &SinkHandles,
) {
    let successor = workers
        .iter()
        .find(|other| other.name() == database_worker.name());
    for name in database_worker.destinations() {
        if successor.is_none() || !sink_handles.contains_key(&name) {
            database_worker.metrics.forget_destination(&name);
        }
    }
    if successor.is_none_or(|successor| successor.endpoints.is_none()) {
        database_worker.metrics.forget_destination(ALL_ENDPOINTS);
    }
    if successor.is_none() {
        database_worker.metrics.forget();
    }
    if successor.is_none_or(|successor| !Arc::ptr_eq(successor, database_worker)) {
        database_worker.stopping.cancel();
    }
}

/// An error in the `[admin]` settings must not stop delivery, so it only turns the admin API off.
fn admin_routes(config: &Config) -> Router {
    let Some(admin) = &config.admin else {
        return Router::new();
    };
    outbox_operator::admin::routes(config, admin).unwrap_or_else(|error| {
        tracing::warn!(
            error = format!("{error:#}"),
            "the admin API and the console are off"
        );
        Router::new()
    })
}
