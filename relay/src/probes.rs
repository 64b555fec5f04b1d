//! `/metrics`, `/healthz` and `/readyz`.

pub mod metrics;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use outbox_database::Database;
use outbox_delivery::Sink;
use outbox_operator::backlog::Backlog;
use tokio_util::sync::CancellationToken;

use metrics::{DestinationMetrics, Metrics};

#[derive(Clone)]
pub struct Served {
    pub name: String,
    pub sink: Arc<dyn Sink>,
    pub metrics: DestinationMetrics,
}

impl Served {
    /// Why the destination is down, if it is.
    pub fn outage(&self) -> Option<String> {
        self.metrics
            .unanswered()
            .or_else(|| self.sink.unreachable())
    }

    fn is_up(&self) -> bool {
        self.outage().is_none()
    }
}

pub struct Observed {
    pub database: Arc<Database>,
    pub metrics: Arc<Metrics>,
    pub served: Vec<Served>,
    pub backlog: Arc<Backlog>,
    pub stopping: CancellationToken,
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
    let database_up = observed.database.failure().is_none();
    let ready = database_up
        && observed.served.iter().all(Served::is_up)
        && !observed.stopping.is_cancelled();
    // The reasons are in the log. They may quote a destination's answer, and this route has no token.
    let word = |is_up: bool| if is_up { "up" } else { "down" };
    let destinations: serde_json::Map<_, _> = observed
        .served
        .iter()
        .map(|served| (served.name.clone(), word(served.is_up()).into()))
        .collect();
    let status = if ready {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (
        status,
        Json(
            json!({ "ready": ready, "database": word(database_up), "destinations": destinations }),
        ),
    )
}

async fn metrics(State(observed): State<Arc<Observed>>) -> impl IntoResponse {
    let (metrics, stats) = (&observed.metrics, observed.backlog.recent().await);
    let database_up = observed.database.failure().is_none();
    for served in &observed.served {
        served.metrics.set_health(database_up, !served.is_up());
    }
    (
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        metrics.render(&stats),
    )
}
