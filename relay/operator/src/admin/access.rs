//! Authentication: identifies the caller of a request by its bearer token.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::caller::Caller;
use super::link::OneTimeLink;
use super::problem::Problem;
use super::provider::Provider;
use super::{Admin, AllDatabases};

/// How tokens are checked: against an OpenID provider in a running relay, or against the one-time
/// link of `outbox-relay console`.
pub enum Gate {
    Provider(Box<Provider>),
    Link(OneTimeLink),
}

impl FromRequestParts<Arc<Admin>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Problem> {
        Self::from_request_parts(request, &admin.all_databases).await
    }
}

impl FromRequestParts<Arc<AllDatabases>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        all_databases: &Arc<AllDatabases>,
    ) -> Result<Self, Problem> {
        let header = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Problem::unauthorized("a bearer token is needed"));
        };
        match &all_databases.gate {
            Gate::Provider(provider) => provider.check(token).await,
            Gate::Link(link) => link.check(token),
        }
    }
}
