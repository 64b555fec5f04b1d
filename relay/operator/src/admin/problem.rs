//! Turns errors into HTTP responses: a status and `{"error": "..."}`.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};

pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Problem(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Problem(StatusCode::UNAUTHORIZED, message.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::FORBIDDEN => {
                Some([(WWW_AUTHENTICATE, r#"Bearer error="insufficient_scope""#)])
            }
            _ => None,
        };
        (
            self.0,
            challenge,
            Json(serde_json::json!({ "error": self.1 })),
        )
            .into_response()
    }
}

/// The database validates the arguments, so the SQLSTATE tells whether the caller or the server is
/// at fault.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let status = match outbox_database::sql_state(&error).map(|state| state.code()) {
            None if error.is::<crate::sql::Invalid>() => StatusCode::BAD_REQUEST,
            Some("42501") => StatusCode::FORBIDDEN,
            Some("42704") => StatusCode::NOT_FOUND,
            Some(code) if code.starts_with("22") || code.starts_with("54") => {
                StatusCode::BAD_REQUEST
            }
            Some(code) if code.starts_with("55") || code.starts_with("40") => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let text = format!("{error:#}");
        // For the caller's own mistake, the HTTP status says all that the SQLSTATE would.
        match text.rsplit_once(" (SQLSTATE ") {
            Some((message, _)) if status.is_client_error() => Problem(status, message.into()),
            _ => Problem(status, text),
        }
    }
}

macro_rules! from_rejection {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                // The first words say which Rust type could not be filled, which helps nobody.
                let text = rejection.body_text();
                let cause = text.strip_prefix("Failed to ").and_then(|rest| rest.split_once(": "));
                Problem(rejection.status(), cause.map_or(text.as_str(), |(_, cause)| cause).into())
            }
        }
    )*};
}
from_rejection!(JsonRejection, PathRejection, QueryRejection);
