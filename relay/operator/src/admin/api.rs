//! The API's routes. `openapi.json` describes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Admin;
use super::caller::{ADMIN, Caller, PAYLOADS, READ, REPLAY, SCOPES};
use super::problem::Problem;
use crate::sql::{Action, Filter, Subscription, Verb, count_outcomes};

const MOST_LISTED: i64 = 500;
/// An action is one transaction. The command line takes any number, in parts.
const MOST_CHANGED: usize = 50_000;

type Answer = Result<Json<Value>, Problem>;
type Shared = State<Arc<Admin>>;
type Parameters = Result<Query<BTreeMap<String, String>>, QueryRejection>;

pub(super) fn routes() -> Router<Arc<Admin>> {
    Router::new()
        .route(
            "/openapi.json",
            get((
                [(CONTENT_TYPE, "application/json")],
                include_str!("openapi.json"),
            )),
        )
        .route("/me", get(me))
        .route("/stats", get(stats))
        .route("/activity", get(activity))
        .route("/blocked", get(blocked))
        .route("/failures", get(failures))
        .route("/entries", get(search))
        .route("/entries/{id}", get(entry))
        .route("/audit", get(audit))
        .route("/subscriptions", get(subscriptions))
        .route("/{action}", post(act))
        .route(
            "/destinations/{destination}/subscribe",
            post(subscribe::<true>),
        )
        .route(
            "/destinations/{destination}/unsubscribe",
            post(subscribe::<false>),
        )
        .route("/destinations/{destination}/{action}", post(pause))
}

/// Ids go out as strings, since JavaScript rounds numbers past 2^53.
fn answer(value: impl Into<Value>) -> Answer {
    fn quote_ids(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(quote_ids),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field {
                Value::Number(number)
                    if name == "id"
                        || name.ends_with("_id")
                        || name == "copy_of"
                        || name == "sequence_no" =>
                {
                    *field = number.to_string().into()
                }
                _ => quote_ids(field),
            }),
            _ => {}
        }
    }
    let mut value = value.into();
    quote_ids(&mut value);
    Ok(Json(value))
}

fn no_such_route() -> Problem {
    Problem(StatusCode::NOT_FOUND, "no such action".into())
}

/// A filter, `before` and `limit`.
fn listing(parameters: Parameters) -> Result<(Filter, Option<i64>, i64), Problem> {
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

async fn me(caller: Caller) -> Answer {
    answer(
        json!({ "subject": caller.subject, "scopes": SCOPES.iter().filter(|scope| caller.may(scope)).collect::<Vec<_>>() }),
    )
}

async fn stats(State(admin): Shared, caller: Caller) -> Answer {
    caller.require(READ)?;
    match admin.backlog.recent().await {
        none if none.is_empty() => answer(admin.database.stats().await?),
        recent => answer(recent),
    }
}

async fn activity(State(admin): Shared, caller: Caller) -> Answer {
    caller.require(READ)?;
    answer(admin.database.activity().await?)
}

async fn blocked(
    State(admin): Shared,
    caller: Caller,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Answer {
    caller.require(READ)?;
    let filter = filter?.0.only_blocked()?;
    caller.require_for(&filter)?;
    answer(admin.database.blocked_groups(&filter).await?)
}

async fn failures(
    State(admin): Shared,
    caller: Caller,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Answer {
    caller.require(READ)?;
    let Query(filter) = filter?;
    caller.require_for(&filter)?;
    answer(admin.database.failures(&filter).await?)
}

async fn search(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    caller.require_for(&filter)?;
    answer(admin.database.search(&filter, before, limit).await?)
}

async fn entry(
    State(admin): Shared,
    caller: Caller,
    id: Result<Path<i64>, PathRejection>,
) -> Answer {
    caller.require(READ)?;
    let Path(id) = id?;
    let missing = || {
        Problem(
            StatusCode::NOT_FOUND,
            format!("No entry has the id {id}. Retention may have removed it."),
        )
    };
    answer(
        admin
            .database
            .entry(id, caller.may(PAYLOADS))
            .await?
            .ok_or_else(missing)?,
    )
}

async fn audit(State(admin): Shared, caller: Caller, parameters: Parameters) -> Answer {
    caller.require(READ)?;
    let (filter, before, limit) = listing(parameters)?;
    if filter != Filter::default() {
        return Err(Problem::bad_request(
            "the audit trail takes only before and limit",
        ));
    }
    answer(admin.database.audit(before, limit).await?)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    ids: Option<Vec<Value>>,
    filter: Option<Filter>,
    reason: String,
    dry_run: bool,
    force: bool,
    restart_wait: bool,
    new_message_id: bool,
    to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reason {
    reason: String,
}

fn required(reason: &str) -> Result<&str, Problem> {
    Some(reason)
        .filter(|reason| !reason.trim().is_empty())
        .ok_or_else(|| Problem::bad_request("every change needs a reason"))
}

async fn act(
    State(admin): Shared,
    caller: Caller,
    Path(action): Path<String>,
    change: Result<Json<Change>, JsonRejection>,
) -> Answer {
    let Json(change) = change?;
    let (verb, scope) = match action.as_str() {
        "reopen" => (
            Verb::Reopen {
                force: change.force,
                restart_wait: change.restart_wait,
            },
            REPLAY,
        ),
        "replay" => (
            Verb::Replay {
                new_message_id: change.new_message_id,
            },
            REPLAY,
        ),
        "retry" => (Verb::Retry, REPLAY),
        "discard" => (Verb::Discard, ADMIN),
        "erase" => (Verb::Erase, ADMIN),
        "purge" => (Verb::Purge, ADMIN),
        "backfill" => (Verb::Backfill { to: change.to }, ADMIN),
        _ => return Err(no_such_route()),
    };
    caller.require(scope)?;
    let action = Action {
        verb: &verb,
        reason: required(&change.reason)?,
        actor: Some(&caller.subject),
        dry_run: change.dry_run,
    };
    let ids = match (change.ids, change.filter) {
        (Some(ids), None) => {
            let ids: Option<_> = ids
                .iter()
                .map(|id| id.as_i64().or_else(|| id.as_str()?.parse().ok()))
                .collect();
            ids.ok_or_else(|| {
                Problem::bad_request("ids must be whole numbers, or strings that hold them")
            })?
        }
        (None, Some(filter)) if filter != Filter::default() => {
            caller.require_for(&filter)?;
            admin.database.ids(&verb, filter).await?
        }
        _ => {
            return Err(Problem::bad_request(
                "give either ids or a filter that is not empty",
            ));
        }
    };
    if ids.len() > MOST_CHANGED {
        return Err(Problem::bad_request(format!(
            "{} entries are over the limit of {MOST_CHANGED}; use the command line",
            ids.len()
        )));
    }
    let outcomes = admin.database.act(&action, &ids).await?;
    answer(
        json!({ "dry_run": change.dry_run, "counts": count_outcomes(&outcomes), "outcomes": outcomes }),
    )
}

async fn pause(
    State(admin): Shared,
    caller: Caller,
    Path((destination, action)): Path<(String, String)>,
    body: Result<Json<Reason>, JsonRejection>,
) -> Answer {
    caller.require(ADMIN)?;
    let paused = ["resume", "pause"]
        .iter()
        .position(|known| *known == action)
        .ok_or_else(no_such_route)?
        == 1;
    admin
        .database
        .set_paused(
            &destination,
            paused,
            Some(required(&body?.reason)?),
            Some(&caller.subject),
        )
        .await?;
    answer(json!({ "destination": destination, "paused": paused }))
}

async fn subscriptions(State(admin): Shared, caller: Caller) -> Answer {
    caller.require(READ)?;
    answer(admin.database.subscriptions().await?)
}

async fn subscribe<const SUBSCRIBED: bool>(
    State(admin): Shared,
    caller: Caller,
    Path(destination): Path<String>,
    body: Result<Json<Subscription>, JsonRejection>,
) -> Answer {
    caller.require(ADMIN)?;
    let Json(subscription) = body?;
    required(subscription.reason.as_deref().unwrap_or_default())?;
    let changed = admin
        .database
        .set_subscribed(
            &destination,
            &subscription,
            SUBSCRIBED,
            Some(&caller.subject),
        )
        .await?;
    answer(json!({ "destination": destination, "changed": changed }))
}
