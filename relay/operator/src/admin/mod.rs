//! The admin API and the console, under `/admin/outbox`. Apart from delivery, on connections of their own.
//!
//! Every request carries a bearer token and no cookie is used, so another site cannot forge one.

mod access;
mod answer;
mod api;
mod caller;
mod changes;
mod claims;
mod console;
mod link;
pub mod local;
mod problem;
mod provider;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::HeaderValue;
use axum::response::Response;

use crate::Outbox;
use crate::backlog::Backlog;
use outbox_config::{self as config, Config};
use outbox_database::Connector;

const ROOT: &str = "/admin/outbox";

struct Admin {
    database: Outbox,
    backlog: Arc<Backlog>,
    gate: access::Gate,
}

type Shared = axum::extract::State<Arc<Admin>>;

/// The routes for a relay, protected by an OpenID provider.
pub fn routes(config: &Config, admin: &config::Admin) -> Result<Router> {
    let connector = match &admin.database_url {
        Some(url) => Connector::new(Some(url), None, config.database_timeout)
            .context("admin.database_url")?,
        None => outbox_database::connector(config)?,
    };
    let provider = provider::Provider::new(admin).context("admin")?;
    Ok(protected(
        connector.writable(),
        access::Gate::Provider(Box::new(provider)),
    ))
}

fn protected(connector: Connector, gate: access::Gate) -> Router {
    let database =
        |connections| Outbox::new(connector.clone(), connections, Duration::from_secs(60));
    let admin = Admin {
        database: database(4),
        backlog: Arc::new(Backlog::for_people(database(1))),
        gate,
    };
    let routes = api::routes()
        .merge(changes::routes())
        .merge(console::routes())
        .layer(axum::middleware::map_response(harden));
    Router::new().nest(ROOT, routes.with_state(Arc::new(admin)))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (
            "content-security-policy",
            "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        ),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
