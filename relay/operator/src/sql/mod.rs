//! The operator's SQL, shared by the command line and the admin API. Rows come back as JSON
//! objects.

mod actions;
mod amendment;
mod audit;
mod clause;
mod commits;
mod destinations;
mod endpoints;
mod entries;
mod failures;
mod filter;
mod preview;
mod time;

use std::time::Duration;

use anyhow::Result;
use outbox_database::{Connector, Database, Parameters};
use serde_json::Value;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

pub use actions::{Action, Effect, Selected, Verb, count_outcomes};
pub use amendment::{Amendment, Payload, id_in};
pub use commits::Commits;
pub use destinations::Subscription;
pub use filter::Filter;

/// An error in the user's input. The admin API answers it with status 400.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

fn as_json(sql: &str) -> String {
    format!("SELECT row_to_json(r) FROM ({sql}) r")
}

/// The rows of a query that `as_json` has wrapped.
fn objects_of(rows: &[Row]) -> Vec<Value> {
    rows.iter().map(|row| row.get(0)).collect()
}

/// The database as an operator uses it.
pub struct Outbox(pub Database);

impl std::ops::Deref for Outbox {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0
    }
}

impl Outbox {
    pub fn new(connector: Connector, connections: usize, timeout: Duration) -> Self {
        Outbox(Database::new(connector, connections, timeout))
    }

    /// Runs a query. If PostgreSQL cannot parse a time or an id that the user typed, the error is
    /// replaced by one that explains the expected format.
    pub async fn query(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        self.0.query(sql, parameters).await.map_err(|error| {
            let (said, state) = (error.to_string(), outbox_database::sql_state(&error));
            let typed = said
                .find('"')
                .zip(said.rfind('"'))
                .map_or("that", |(start, end)| &said[start..=end]);
            match state.map(SqlState::code) {
                Some("22007" | "22008") => {
                    Invalid(format!("{typed} is no time; {}", time::ADVICE)).into()
                }
                Some("22P02" | "22003") => Invalid(format!(
                    "{typed} is no id; an entry's is a number, and a message id is a UUID"
                ))
                .into(),
                _ => error,
            }
        })
    }

    pub async fn objects(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Value>> {
        Ok(objects_of(&self.query(&as_json(sql), parameters).await?))
    }
}
