//! The API's routes that belong to no single database.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use futures_util::future::join_all;
use serde_json::json;

use super::Estate;
use super::answer::{Answer, answer};
use super::caller::{Caller, READ, SCOPES};
use super::problem::Problem;

pub(super) fn routes() -> Router<Arc<Estate>> {
    Router::new()
        .route(
            "/openapi.json",
            get((
                [(CONTENT_TYPE, "application/json")],
                include_str!("openapi.json"),
            )),
        )
        .route("/me", get(me))
        .route("/databases", get(databases))
}

pub(super) async fn no_such_route() -> Problem {
    Problem(
        StatusCode::NOT_FOUND,
        "no such route; a database that has a name is under /databases/NAME".into(),
    )
}

async fn me(State(estate): State<Arc<Estate>>, caller: Caller) -> Answer {
    let scopes: Vec<_> = SCOPES.iter().filter(|scope| caller.may(scope)).collect();
    answer(
        json!({ "subject": caller.subject, "scopes": scopes, "has_databases": !estate.backlogs.is_empty() }),
    )
}

async fn databases(State(estate): State<Arc<Estate>>, caller: Caller) -> Answer {
    caller.require(READ)?;
    let counts = join_all(estate.backlogs.values().map(|backlog| backlog.recent())).await;
    let rows = estate
        .backlogs
        .keys()
        .zip(counts)
        .map(|(name, stats)| json!({ "database": name, "stats": stats }));
    answer(rows.collect::<Vec<_>>())
}
