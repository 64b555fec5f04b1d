//! The API's read-only routes. `openapi.json` describes these routes and the ones in `changes.rs`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::answer::{Answer, answer};
use super::caller::{Caller, PAYLOADS, READ};
use super::problem::Problem;
use super::{Admin, Shared};
use crate::sql::Filter;

const MOST_LISTED: i64 = 500;

type Parameters = Result<Query<BTreeMap<String, String>>, QueryRejection>;

pub(super) fn routes() -> Router<Arc<Admin>> {
    Router::new()
        .route("/stats", get(stats))
        .route("/activity", get(activity))
        .route("/blocked", get(blocked))
        .route("/failures", get(failures))
        .route("/entries", get(search))
        .route("/search", get(search_briefly))
        .route("/entries/{id}", get(entry))
        .route("/audit", get(audit))
        .route("/audit/lines", get(audit_lines))
        .route("/subscriptions", get(subscriptions))
        .route("/endpoints", get(endpoints))
        .route("/endpoints/{destination}/entries", get(endpoint_entries))
}

/// Splits the query parameters of a listing into its filter, `before` and `limit`.
fn listing<F: DeserializeOwned>(parameters: Parameters) -> Result<(F, Option<i64>, i64), Problem> {
    let Query(mut parameters) = parameters?;
    let mut number = |name| {
        parameters.remove(name).map(|text| {
            text.parse()
                .map_err(|_| Problem::bad_request(format!("{name} must be a number")))
        })
    };
    let (before, limit) = (
        number("before").transpose()?,
        number("limit").transpose()?.unwrap_or(50),
    );
    if !(1..=MOST_LISTED).contains(&limit) {
        return Err(Problem::bad_request(format!(
            "limit must be between 1 and {MOST_LISTED}"
        )));
    }
    Ok((
        serde_json::from_value(json!(parameters))
            .map_err(|error| Problem::bad_request(error.to_string()))?,
        before,
        limit,
    ))
}

async fn stats(State(admin): Shared, caller: Caller) -> Answer {
    caller.require(READ)?;
    match admin.backlog.recent().await {
        none if none.is_empty() => answer(admin.database.stats().await?),
        recent => answer(recent),
    }
}

#[derive(serde::Deserialize)]
struct Only {
    destination: Option<String>,
}

async fn activity(
    State(admin): Shared,
    caller: Caller,
    only: Result<Query<Only>, QueryRejection>,
) -> Answer {
    caller.require(READ)?;
    answer(
        admin
            .database
            .activity(only?.destination.as_deref())
            .await?,
    )
}

async fn blocked(
    State(admin): Shared,
    caller: Caller,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Answer {
    caller.require(READ)?;
    let filter = caller.restrict(filter?.0.only_blocked()?)?;
    let groups = admin.database.blocked_groups(&filter).await?;
    admin.show_to(&caller, json!(groups)).await
}

async fn failures(
    State(admin): Shared,
    caller: Caller,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Answer {
    caller.require(READ)?;
    let groups = admin
        .database
        .failures(&caller.restrict(filter?.0)?)
        .await?;
    admin.show_to(&caller, json!(groups)).await
}

async fn search(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    let filter = caller.restrict(filter)?;
    let entries = admin.database.search(&filter, before, limit).await?;
    admin.show_to(&caller, json!(entries)).await
}

async fn search_briefly(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    let filter = caller.restrict(filter)?;
    let (entries, next_id) = admin
        .database
        .search_briefly(&filter, before, limit)
        .await?;
    admin
        .show_to(&caller, json!({ "entries": entries, "next_id": next_id }))
        .await
}

async fn entry(
    State(admin): Shared,
    caller: Caller,
    id: Result<Path<i64>, PathRejection>,
) -> Answer {
    caller.require(READ)?;
    let Path(id) = id.map_err(|_| Problem::bad_request("An entry's id is a whole number."))?;
    let missing = || {
        Problem(
            StatusCode::NOT_FOUND,
            format!("No entry has the id {id}. Retention may have removed it."),
        )
    };
    let entry = admin.database.entry(id, caller.may(PAYLOADS)).await?;
    admin.show_to(&caller, entry.ok_or_else(missing)?).await
}

async fn audit(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    answer(admin.database.audit(&filter, before, limit).await?)
}

async fn audit_lines(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    answer(admin.database.audit_lines(&filter, before, limit).await?)
}

async fn subscriptions(State(admin): Shared, caller: Caller) -> Answer {
    caller.require(READ)?;
    answer(admin.database.subscriptions().await?)
}

async fn endpoints(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, _, limit) = listing(parameters)?;
    answer(admin.database.endpoints(&filter, limit).await?)
}

async fn endpoint_entries(
    State(admin): Shared,
    caller: Caller,
    destination: Result<Path<String>, PathRejection>,
) -> Answer {
    caller.require(READ)?;
    let Path(destination) = destination.map_err(|error| Problem::bad_request(error.body_text()))?;
    answer(admin.database.endpoint_entries(&destination).await?)
}
