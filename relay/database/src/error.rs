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

/// Converts a driver error. For an error that the server sent, it keeps the server's message, and
/// the SQLSTATE for [`sql_state`].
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

/// Whether the role lacks a right.
pub fn is_not_allowed(error: &anyhow::Error) -> bool {
    sql_state(error) == Some(&SqlState::INSUFFICIENT_PRIVILEGE)
}

/// Whether only the statement failed, so that the connection can be used again. That is not so
/// after a connection error (08), a shutdown or the like (57P), or once the server has become
/// read-only (25006).
pub fn is_statement_error(error: &anyhow::Error) -> bool {
    sql_state(error).is_some_and(|state| {
        !["08", "57P", "25006"]
            .iter()
            .any(|class| state.code().starts_with(class))
    })
}
