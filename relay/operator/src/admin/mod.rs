//! The admin API and the console, under `/admin/outbox`. They have their own database connections,
//! separate from those that deliver entries.
//!
//! Requests authenticate with a bearer token and never with a cookie, so another site cannot forge
//! a request.

mod access;
mod all_databases;
mod answer;
mod api;
mod caller;
mod changes;
mod claims;
mod console;
mod issuer;
mod link;
pub mod local;
mod problem;
mod provider;
mod sign_in;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::HeaderValue;
use axum::response::Response;

use crate::Outbox;
use crate::backlog::Backlog;
use outbox_config::{self as config, Config};
use outbox_database::{Connector, Database, Keep};

const ROOT: &str = "/admin/outbox";

/// One database, as the API serves it.
struct Admin {
    database: Outbox,
    backlog: Arc<Backlog>,
    all_databases: Arc<AllDatabases>,
}

impl Admin {
    /// Builds the response for rows that may contain failure reasons. A reason may quote the sink's
    /// response, which may echo the payload. So the sink's response is removed unless the caller
    /// may read payloads.
    async fn show_to(
        &self,
        caller: &caller::Caller,
        mut rows: serde_json::Value,
    ) -> answer::Answer {
        if !caller.may(caller::PAYLOADS) {
            self.database.remove_answers(&mut rows).await?;
        }
        answer::answer(rows)
    }
}

/// What all databases share.
struct AllDatabases {
    gate: access::Gate,
    /// The cached backlog of each named database. Empty if the one database has no name.
    backlogs: BTreeMap<String, Arc<Backlog>>,
}

type Shared = axum::extract::State<Arc<Admin>>;

pub use provider::check;

/// The routes for a relay, protected by an OpenID provider.
pub fn routes(config: &Config, admin: &config::Admin) -> Result<Router> {
    let mut connectors = Vec::new();
    for database in config.databases() {
        let connector = match &database.admin_url {
            Some(url) => Connector::new(Some(url), None, config.database_timeout)
                .context("the admin API's database URL")?
                .with_aws_iam(database.aws_iam == Some(true)),
            None => outbox_database::connector(config, &database)?,
        };
        connectors.push((database.name, connector.writable()));
    }
    let provider = provider::Provider::new(admin).context("admin")?;
    Ok(protected(
        connectors,
        access::Gate::Provider(Box::new(provider)),
    ))
}

/// All routes of the API and the console, with `gate` to check the callers' tokens.
fn protected(connectors: Vec<(Option<String>, Connector)>, gate: access::Gate) -> Router {
    let open = |connector: &Connector, connections| {
        Database::new(connector.clone(), connections, crate::STATEMENT_TIMEOUT)
    };
    let backlog = |connector| {
        Arc::new(Backlog::for_people(Outbox(
            open(connector, 1).keeping(Keep::None),
        )))
    };
    let named = connectors
        .iter()
        .filter_map(|(name, connector)| Some((name.clone()?, backlog(connector))));
    let all_databases = Arc::new(AllDatabases {
        gate,
        backlogs: named.collect(),
    });

    let mut routes = all_databases::routes()
        .merge(console::routes())
        .with_state(all_databases.clone());
    for (name, connector) in &connectors {
        let admin = Admin {
            database: Outbox(open(connector, 4)),
            backlog: name.as_ref().map_or_else(
                || backlog(connector),
                |name| all_databases.backlogs[name].clone(),
            ),
            all_databases: all_databases.clone(),
        };
        let own = api::routes()
            .merge(changes::routes())
            .with_state(Arc::new(admin));
        routes = match name {
            Some(name) => routes.nest(&format!("/databases/{name}"), own),
            None => routes.merge(own),
        };
    }
    let routes = routes
        .fallback(all_databases::no_such_route)
        .layer(axum::middleware::map_response(harden));
    Router::new().nest(ROOT, routes)
}

/// Adds the headers that restrict what a browser may load, frame and cache.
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
