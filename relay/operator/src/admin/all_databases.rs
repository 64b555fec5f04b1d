//! The API's routes that belong to no single database.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use futures_util::future::join_all;
use serde_json::json;

use super::AllDatabases;
use super::answer::{Answer, answer};
use super::caller::{Caller, READ, SCOPES};
use super::problem::Problem;

pub(super) fn routes() -> Router<Arc<AllDatabases>> {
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

async fn me(State(all_databases): State<Arc<AllDatabases>>, caller: Caller) -> Answer {
    let scopes: Vec<_> = SCOPES.iter().filter(|scope| caller.may(scope)).collect();
    answer(
        json!({ "subject": caller.subject, "scopes": scopes, "has_databases": !all_databases.backlogs.is_empty() }),
    )
}

async fn databases(State(all_databases): State<Arc<AllDatabases>>, caller: Caller) -> Answer {
    caller.require(READ)?;
    let counts = join_all(
        all_databases
            .backlogs
            .values()
            .map(|backlog| backlog.recent()),
    )
    .await;
    let rows = all_databases
        .backlogs
        .keys()
        .zip(counts)
        .map(|(name, stats)| json!({ "database": name, "stats": stats }));
    answer(rows.collect::<Vec<_>>())
}
