//! The settings under `[admin]`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Secret;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admin {
    pub issuer: String,
    pub audience: String,
    /// The claims in which a token names its audience, the caller's rights and the caller.
    /// Providers differ in where they put these. `audience_claim` defaults to `aud` and
    /// `actor_claim` to `sub`. The admin API refuses to start without `rights_claim`.
    pub audience_claim: Option<String>,
    pub rights_claim: Option<String>,
    pub actor_claim: Option<String>,
    /// A prefix that the provider puts before each of the outbox's scopes, such as `outbox:read`.
    #[serde(default)]
    pub scope_prefix: String,
    pub database_url: Option<Secret>,
    pub console: Option<Console>,
}

/// The OAuth2 client as which the console signs people in.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Console {
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// More scopes to ask for at sign-in. Microsoft Entra issues a token for the relay's audience
    /// only if the request names a scope of that audience.
    pub scope: Option<String>,
    /// More fields for the authorization request, such as `resource` or `audience`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}
