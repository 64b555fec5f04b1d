//! The API's routes that change something.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, answer};
use super::caller::{ADMIN, Caller, READ, REPLAY};
use super::problem::Problem;
use super::{Admin, Shared};
use crate::sql::{
    Action, Amendment, Effect, Filter, Payload, Selected, Subscription, Verb, count_outcomes, id_in,
};

/// The most entries that one request may change, since each request is one transaction. The console
/// and the command line split a larger selection into parts.
const MOST_CHANGED: usize = 50_000;
const MOST_PREVIEWED: usize = 250_000;
/// How many of its entries a preview shows.
const SAMPLE: usize = 5;

pub(super) fn routes() -> Router<Arc<Admin>> {
    Router::new()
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

fn no_such_route() -> Problem {
    Problem(StatusCode::NOT_FOUND, "no such action".into())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    ids: Option<Vec<Value>>,
    revisions: Option<Vec<String>>,
    filter: Option<Filter>,
    reason: String,
    dry_run: bool,
    force: bool,
    restart_wait: bool,
    new_message_id: bool,
    to: String,
    any: bool,
    amendments: Vec<Amendment>,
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
    let Json(mut change) = change?;
    let fixed_fields = change
        .amendments
        .iter()
        .map(Amendment::fixed_fields)
        .collect();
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
        "backfill" => (
            Verb::Backfill {
                to: change.to,
                any: change.any,
            },
            ADMIN,
        ),
        "amend" => {
            let (ids, payloads) = read(change.amendments)?;
            change.ids = Some(ids);
            (Verb::Amend(payloads), ADMIN)
        }
        "set-aside" => (Verb::SetAside, ADMIN),
        _ => return Err(no_such_route()),
    };
    caller.require(scope)?;
    if matches!(verb, Verb::Amend(_)) {
        admin.database.refuse_other_changes(fixed_fields).await?;
    }
    let action = Action {
        verb: &verb,
        reason: required(&change.reason)?,
        actor: Some(&caller.subject),
        dry_run: change.dry_run,
    };
    let most = if change.dry_run {
        MOST_PREVIEWED
    } else {
        MOST_CHANGED
    };
    let mut entries = match (change.ids, change.filter) {
        (Some(ids), None) => named(&ids, change.revisions)?,
        (None, Some(filter)) if filter != Filter::default() && change.revisions.is_none() => {
            let filter = caller.restrict(filter)?;
            admin.database.select(&verb, filter, Some(most + 1)).await?
        }
        _ => {
            return Err(Problem::bad_request(
                "give either ids, with or without revisions, or a filter that is not empty",
            ));
        }
    };
    if entries.len() > most {
        return Err(Problem::bad_request(format!(
            "the entries are over the limit of {most}; select fewer, or use the command line"
        )));
    }
    if change.dry_run && entries.iter().all(|entry| entry.revision.is_none()) {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
        entries = admin.database.revisions(&ids).await?;
    }
    let Effect {
        mut outcomes,
        changes,
        risks,
    } = admin.database.act(&action, &entries).await?;
    if !change.dry_run {
        admin.backlog.outdate();
        return answer(
            json!({ "dry_run": false, "counts": count_outcomes(&outcomes), "outcomes": outcomes }),
        );
    }

    let revisions: HashMap<_, _> = entries
        .iter()
        .map(|entry| (Some(entry.id), &entry.revision))
        .collect();
    for outcome in &mut outcomes {
        outcome["revision"] = json!(revisions[&outcome["id"].as_i64()]);
    }
    let mut sample = verb.touched(&outcomes);
    sample.truncate(if caller.may(READ) { SAMPLE } else { 0 });
    let preview = json!({
        "dry_run": true,
        "counts": count_outcomes(&outcomes),
        "changes": changes,
        "risks": risks,
        "sample": admin.database.summaries(&sample).await?,
        "outcomes": outcomes,
    });
    admin.show_to(&caller, preview).await
}

/// The ids of the amendments, in their order, and the payloads.
fn read(amendments: Vec<Amendment>) -> Result<(Vec<Value>, HashMap<i64, Payload>), Problem> {
    let (mut ids, mut payloads) = (Vec::new(), HashMap::new());
    for (number, amendment) in (1..).zip(amendments) {
        let refuse = |error| Problem::bad_request(format!("amendment {number}: {error:#}"));
        let (id, payload) = amendment.read().map_err(refuse)?;
        ids.push(json!(id));
        payloads.insert(id, payload);
    }
    Ok((ids, payloads))
}

/// Pairs the ids of a request with their revisions, if it gave any.
fn named(ids: &[Value], revisions: Option<Vec<String>>) -> Result<Vec<Selected>, Problem> {
    if revisions
        .as_ref()
        .is_some_and(|revisions| revisions.len() != ids.len())
    {
        return Err(Problem::bad_request(
            "ids and revisions must be equally long",
        ));
    }
    let mut revisions = revisions.into_iter().flatten();
    let entry = |id: &Value| {
        let id = id_in(id)?;
        Some(Selected {
            id,
            revision: revisions.next(),
        })
    };
    let entries: Option<_> = ids.iter().map(entry).collect();
    entries
        .ok_or_else(|| Problem::bad_request("ids must be whole numbers, or strings that hold them"))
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
    admin.backlog.outdate();
    answer(json!({ "destination": destination, "paused": paused }))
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
