//! Serves the console's files, which are embedded in the binary, and its two routes for signing in.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Json, Router};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Value, json};

use super::AllDatabases;
use super::access::Gate;
use super::link::OneTimeLink;
use super::problem::Problem;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../console");

pub(super) fn routes() -> Router<Arc<AllDatabases>> {
    let routes = Router::new()
        .route("/", get(Redirect::to("outbox/console/")))
        .route("/console", get(Redirect::to("console/")))
        .route("/console/sign-in", post(sign_in))
        .route("/console/token", post(token));
    FILES.files().fold(routes, |routes, file| {
        let name = file.path().display().to_string();
        let content_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript",
        };
        routes.route(
            &format!("/console/{}", name.trim_end_matches("index.html")),
            get(([(CONTENT_TYPE, content_type)], file.contents())),
        )
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SignIn {
    redirect_uri: String,
    code: String,
    verifier: String,
    anew: bool,
}

async fn sign_in(
    State(all_databases): State<Arc<AllDatabases>>,
    Json(request): Json<SignIn>,
) -> Result<Json<Value>, Problem> {
    match &all_databases.gate {
        Gate::Provider(provider) => provider
            .sign_in()?
            .begin(&request.redirect_uri, request.anew)
            .await
            .map(Json),
        Gate::Link(_) => Err(OneTimeLink::ask_for_another()),
    }
}

async fn token(
    State(all_databases): State<Arc<AllDatabases>>,
    Json(request): Json<SignIn>,
) -> Result<Json<Value>, Problem> {
    let token = match &all_databases.gate {
        Gate::Provider(provider) => {
            provider
                .sign_in()?
                .finish(&request.code, &request.verifier, &request.redirect_uri)
                .await?
        }
        Gate::Link(link) => link.redeem(&request.code)?,
    };
    Ok(Json(json!({ "token": token })))
}
