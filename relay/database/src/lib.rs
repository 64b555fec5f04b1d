//! The relay's side of PostgreSQL: connecting, and the calls that a worker makes.

#![forbid(unsafe_code)]

mod connect;
mod conninfo;
mod endpoints;
mod error;
mod iam;
mod idle;
mod installed;
mod packed;
mod passfile;
mod pool;
mod printing;
mod queue;
mod servers;
mod tls;
mod waiter;
mod worker;

use anyhow::{Context, Result};

pub use connect::{Connector, check_url};
pub use endpoints::{Calls, Endpoint, EndpointChange, Revision};
pub use error::{Unusable, explain, is_not_allowed, sql_state};
pub use idle::Keep;
pub use installed::{Engine, Installed};
use outbox_config::Config;
pub use pool::{Database, Parameters};
pub use queue::DestinationQueue;
pub use waiter::Waiter;
pub use worker::{Block, CAUSES, Login};

pub fn connector(config: &Config, database: &outbox_config::Database) -> Result<Connector> {
    let (url, password) = (database.url.as_ref(), database.password.as_ref());
    let connector = match database.name {
        // A named database is one of many. A mistake in its settings must not stop the others.
        Some(_) => Connector::unchecked(url, password, config.database_timeout),
        None => {
            Connector::new(url, password, config.database_timeout).context(database.setting())?
        }
    };
    Ok(connector.with_aws_iam(database.aws_iam == Some(true)))
}

/// Advice for an error message: how to make a role a `writer`, `worker`, `operator` or `monitor`.
pub fn access_advice(access: &str) -> String {
    format!("outbox.allow(its name, '{access}') from the outbox's owner")
}
