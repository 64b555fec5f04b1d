//! `/metrics`, `/healthz` and `/readyz`.

pub mod backlog;
pub mod metrics;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::delivery::{Courier, Relay};
use backlog::Backlog;

pub struct Observed {
    pub relay: Arc<Relay>,
    pub couriers: Vec<Arc<Courier>>,
    pub backlog: Arc<Backlog>,
}

pub fn routes(observed: Observed) -> Router {
    Router::new()
        // Restarting the relay mends no outage, so liveness ignores both sides.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(Arc::new(observed))
}

async fn ready(State(observed): State<Arc<Observed>>) -> impl IntoResponse {
    let database = observed.relay.database.failure();
    let destinations: Vec<_> = observed.couriers.iter().map(|courier| (&courier.name, courier.failure())).collect();
    let ready = database.is_none()
        && destinations.iter().all(|(_, failure)| failure.is_none())
        && !observed.relay.stopping.is_cancelled();
    // The reasons are in the log. They may quote a destination's answer, and this route has no token.
    let word = |failure: &Option<String>| if failure.is_some() { "down" } else { "up" };
    let destinations: serde_json::Map<_, _> =
        destinations.iter().map(|(name, failure)| (name.to_string(), word(failure).into())).collect();
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ready": ready, "database": word(&database), "destinations": destinations })))
}

async fn metrics(State(observed): State<Arc<Observed>>) -> impl IntoResponse {
    let metrics = &observed.relay.metrics;
    let stats = observed.backlog.recent().await;
    let database_up = observed.relay.database.failure().is_none();
    for courier in &observed.couriers {
        courier.metrics.set_health(database_up, courier.failure().is_some());
    }
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.render(&stats))
}
