//! The errors that callers can cause. `docs/reference/sql.md` lists their SQLSTATEs.

use pgrx::PgSqlErrorCode::{self, *};

pub fn raise(code: PgSqlErrorCode, message: String) -> ! {
    pgrx::ereport!(ERROR, code, message);
}

pub fn required<T>(argument: &str, value: Option<T>) -> T {
    value.unwrap_or_else(|| {
        raise(
            ERRCODE_NULL_VALUE_NOT_ALLOWED,
            format!("{argument} must not be NULL"),
        )
    })
}

pub fn invalid(message: String) -> ! {
    raise(ERRCODE_INVALID_PARAMETER_VALUE, message)
}

/// Raises the error for installed SQL objects that are not as this library expects them.
pub fn mismatch(what: String) -> ! {
    raise(
        ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("{what}; undo changes to the extension's tables"),
    )
}
