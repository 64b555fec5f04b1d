//! Who is calling, and what they may do.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::Admin;
use super::local::OneTimeLink;
use super::problem::Problem;
use super::provider::Provider;

pub const READ: &str = "outbox:read";
pub const PAYLOADS: &str = "outbox:payloads";
pub const REPLAY: &str = "outbox:replay";
pub const ADMIN: &str = "outbox:admin";
pub const SCOPES: [&str; 4] = [READ, PAYLOADS, REPLAY, ADMIN];

pub enum Gate {
    Provider(Box<Provider>),
    Link(OneTimeLink),
}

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

    pub fn require(&self, scope: &str) -> Result<(), Problem> {
        self.may(scope).then_some(()).ok_or_else(|| {
            Problem(
                StatusCode::FORBIDDEN,
                format!("this needs the scope {scope}"),
            )
        })
    }
}

impl FromRequestParts<Arc<Admin>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Problem> {
        let header = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Problem::unauthorized("a bearer token is needed"));
        };
        match &admin.gate {
            Gate::Provider(provider) => provider.check(token).await,
            Gate::Link(link) => link.check(token),
        }
    }
}

pub fn random_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}
