//! Signing people in to the console through the OpenID provider.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Url;
use serde_json::{Value, json};

use super::caller::random_token;
use super::issuer::{Issuer, unavailable};
use super::problem::Problem;
use outbox_config as config;

pub struct SignIn {
    issuer: Arc<Issuer>,
    client_id: String,
    secret: Option<config::Secret>,
    scope: String,
    parameters: BTreeMap<String, String>,
}

impl SignIn {
    pub fn new(issuer: Arc<Issuer>, console: &config::Console, scope: String) -> Result<Self> {
        if let Some(secret) = &console.client_secret {
            secret.reveal().context("console.client_secret")?;
        }
        Ok(SignIn {
            issuer,
            client_id: console.client_id.clone(),
            secret: console.client_secret.clone(),
            scope: console
                .scope
                .iter()
                .fold(scope, |all, more| format!("{all} {more}")),
            parameters: console.parameters.clone(),
        })
    }

    /// Starts the authorization code flow with PKCE. The browser keeps `state` and `verifier`, so
    /// any relay can finish the flow.
    pub async fn begin(&self, redirect_uri: &str, anew: bool) -> Result<Value, Problem> {
        let discovery = self.issuer.discovery(|_| true).await?;
        let (state, verifier) = (random_token(), random_token());
        let mut parameters = BTreeMap::from([
            ("response_type", "code".into()),
            ("client_id", self.client_id.clone()),
            ("redirect_uri", redirect_uri.into()),
            ("scope", self.scope.clone()),
            ("state", state.clone()),
            (
                "code_challenge",
                BASE64_URL_SAFE_NO_PAD.encode(openssl::sha::sha256(verifier.as_bytes())),
            ),
            ("code_challenge_method", "S256".into()),
        ]);
        parameters.extend(
            self.parameters
                .iter()
                .map(|(name, value)| (name.as_str(), value.clone())),
        );
        // After a sign-out, make the provider ask for a login. Its own session would otherwise sign
        // the same person straight back in.
        parameters.extend(anew.then(|| ("prompt", "login".into())));
        let endpoint = discovery
            .authorization_endpoint
            .as_deref()
            .ok_or_else(unavailable)?;
        let url = Url::parse_with_params(endpoint, parameters).map_err(|_| unavailable())?;
        Ok(json!({ "url": url.as_str(), "state": state, "verifier": verifier }))
    }

    /// Trades the code for an access token.
    pub async fn finish(
        &self,
        code: &str,
        verifier: &str,
        redirect_uri: &str,
    ) -> Result<String, Problem> {
        let discovery = self.issuer.discovery(|_| true).await?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("client_id", &self.client_id),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ];
        // The secret is read at each sign-in, so that it can be rotated without a restart.
        let secret = self
            .secret
            .as_ref()
            .map(config::Secret::reveal)
            .transpose()?;
        form.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
        form.extend(
            self.parameters
                .get("resource")
                .map(|resource| ("resource", resource.as_str())),
        );
        let request = self
            .issuer
            .http
            .post(
                discovery
                    .token_endpoint
                    .as_deref()
                    .ok_or_else(unavailable)?,
            )
            .form(&form);
        let answer: Value = async { request.send().await?.json().await }
            .await
            .map_err(|_| unavailable())?;
        let refused = || {
            Problem::unauthorized(format!(
                "the identity provider refused the sign-in: {}",
                answer["error"]
            ))
        };
        answer["access_token"]
            .as_str()
            .map(String::from)
            .ok_or_else(refused)
    }
}
