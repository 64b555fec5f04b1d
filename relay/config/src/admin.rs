//! The settings under `[admin]`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Secret;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admin {
    pub issuer: String,
    pub audience: String,
    /// Where a token names its audience, its rights and its person, if not in the usual claims.
    pub audience_claim: Option<String>,
    pub rights_claim: Option<String>,
    pub actor_claim: Option<String>,
    /// What the provider puts before each of our scopes.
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
    /// Asked for beside `openid`. Entra issues a token for our audience only if one of its scopes is named.
    pub scope: Option<String>,
    /// More fields for the authorization request, such as `resource` or `audience`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}
