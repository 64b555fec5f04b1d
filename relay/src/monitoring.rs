//! `/metrics`, `/healthz` and `/readyz`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::database_worker::DatabaseWorker;
use crate::heartbeat::Heartbeat;
use crate::metrics::Metrics;
use crate::supervisor::{Current, Supervisor};

#[derive(Clone)]
struct Observed {
    metrics: Arc<Metrics>,
    current: watch::Receiver<Current>,
    stopping: CancellationToken,
    heartbeat: Heartbeat,
}

impl Observed {
    fn workers(&self) -> Vec<Arc<DatabaseWorker>> {
        self.current.borrow().workers.clone()
    }
}

pub fn routes(supervisor: &Supervisor) -> Router {
    Router::new()
        .route("/healthz", get(alive))
        .route("/readyz", get(ready::<true>))
        .route("/readyz/relay", get(ready::<false>))
        .route("/metrics", get(metrics))
        .with_state(Observed {
            metrics: supervisor.metrics.clone(),
            current: supervisor.current.subscribe(),
            stopping: supervisor.stopping.clone(),
            heartbeat: Heartbeat::start(),
        })
}

/// The liveness check. It ignores the database and the destinations, because restarting the relay
/// would not end their outages.
async fn alive(State(observed): State<Observed>) -> impl IntoResponse {
    match observed.heartbeat.is_alive() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "delivery hangs\n"),
    }
}

/// Returns whether everything is up, and a JSON body that says "up" or "down" for each part. These
/// routes need no authentication, so the body does not say why a part is down.
fn health(workers: &[Arc<DatabaseWorker>]) -> (bool, Value) {
    let word = |is_up: bool| if is_up { "up" } else { "down" };
    let mut destinations = BTreeMap::new();
    for database_worker in workers {
        for (name, served) in &*database_worker.served.lock().unwrap() {
            *destinations.entry(name.clone()).or_insert(true) &= served.is_up();
        }
    }
    let are_databases_up = workers
        .iter()
        .all(|database_worker| database_worker.is_up());
    let is_all_up = are_databases_up && destinations.values().all(|is_up| *is_up);
    let destinations: BTreeMap<_, _> = destinations
        .into_iter()
        .map(|(name, is_up)| (name, word(is_up)))
        .collect();
    (
        is_all_up,
        json!({ "ready": is_all_up, "database": word(are_databases_up), "destinations": destinations }),
    )
}

async fn ready<const NEEDS_ALL: bool>(State(observed): State<Observed>) -> impl IntoResponse {
    let workers = observed.workers();
    let (is_all_up, mut answer) = health(&workers);
    for database_worker in &workers {
        if let Some(name) = database_worker.name() {
            answer["databases"][name] = health(std::slice::from_ref(database_worker)).1;
        }
    }
    let is_up = if NEEDS_ALL {
        is_all_up
    } else {
        workers
            .iter()
            .any(|database_worker| database_worker.is_up())
    };
    let is_ready = is_up && observed.heartbeat.is_alive() && !observed.stopping.is_cancelled();
    answer["ready"] = is_ready.into();
    (
        if is_ready {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        },
        Json(answer),
    )
}

async fn metrics(State(observed): State<Observed>) -> impl IntoResponse {
    let workers = observed.workers();
    let counts = join_all(
        workers
            .iter()
            .map(|database_worker| database_worker.backlog.recent()),
    )
    .await;
    for database_worker in &workers {
        // No customer's outage is an outage of the relay's.
        if let Some(endpoints) = &database_worker.endpoints {
            endpoints.metrics.set_health(database_worker.is_up(), false);
        }
        for served in database_worker.served.lock().unwrap().values() {
            served
                .metrics
                .set_health(database_worker.is_up(), !served.is_up());
        }
    }
    let stats: Vec<_> = workers
        .iter()
        .map(|database_worker| &database_worker.metrics)
        .zip(counts)
        .collect();
    (
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        observed.metrics.render(&stats),
    )
}
