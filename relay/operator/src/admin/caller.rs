//! Who is calling, and what they may do.

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::problem::Problem;
use crate::sql::Filter;

pub const READ: &str = "outbox:read";
pub const PAYLOADS: &str = "outbox:payloads";
pub const REPLAY: &str = "outbox:replay";
pub const ADMIN: &str = "outbox:admin";
pub const SCOPES: [&str; 4] = [READ, PAYLOADS, REPLAY, ADMIN];

pub struct Caller {
    pub subject: String,
    pub scopes: Vec<String>,
}

impl Caller {
    pub fn may(&self, scope: &str) -> bool {
        self.scopes
            .iter()
            .any(|held| held == scope || held == ADMIN || (held == PAYLOADS && scope == READ))
    }

    /// Keeps a caller without `outbox:payloads` from learning hidden text by searching for it. Such
    /// a caller may not filter by header. A search in failure reasons ignores the sink's response,
    /// which may echo the payload.
    pub fn restrict(&self, mut filter: Filter) -> Result<Filter, Problem> {
        if filter.header.is_some() {
            self.require(PAYLOADS)?;
        }
        filter.hides_answers = !self.may(PAYLOADS);
        Ok(filter)
    }

    pub fn require(&self, scope: &str) -> Result<(), Problem> {
        self.may(scope).then_some(()).ok_or_else(|| {
            Problem(
                StatusCode::FORBIDDEN,
                format!("this needs the scope {scope}"),
            )
        })
    }
}

pub fn random_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}
