//! What PostgreSQL refused, and what that means for the connection.

use anyhow::anyhow;
use tokio_postgres::error::SqlState;

/// The database answers, but only a person can make it usable.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(pub String);

/// An error that the server sent.
#[derive(Debug, thiserror::Error)]
#[error("{message} (SQLSTATE {})", .state.code())]
struct Refusal {
    state: SqlState,
    message: String,
}

/// Keeps the server's own words, and its SQLSTATE for [`sql_state`].
pub fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    match error.as_db_error() {
        Some(refusal) => anyhow!(Refusal {
            state: refusal.code().clone(),
            message: refusal.message().into()
        }),
        None => error.into(),
    }
}

pub fn sql_state(error: &anyhow::Error) -> Option<&SqlState> {
    error
        .downcast_ref::<Refusal>()
        .map(|refusal| &refusal.state)
}

/// Whether the connection is still good. A server that has turned read-only is no use to us.
pub fn is_statement_error(error: &anyhow::Error) -> bool {
    sql_state(error).is_some_and(|state| {
        !["08", "57P", "25006"]
            .iter()
            .any(|class| state.code().starts_with(class))
    })
}
