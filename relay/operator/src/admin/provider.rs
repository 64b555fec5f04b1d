//! Validates access tokens from the OpenID provider.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use jsonwebtoken::{Algorithm, Validation};
use reqwest::Url;
use serde_json::Value;

use super::caller::Caller;
use super::claims::{self, Claims};
use super::issuer::Issuer;
use super::problem::Problem;
use super::sign_in::SignIn;
use outbox_config as config;

const CLOCK_SKEW_SECONDS: u64 = 5;

pub struct Provider {
    issuer: Arc<Issuer>,
    audience: String,
    audience_claim: String,
    claims: Claims,
    sign_in: Option<SignIn>,
}

/// Validates the `[admin]` settings without contacting the provider.
pub fn check(admin: &config::Admin) -> Result<()> {
    let issuer = Url::parse(&admin.issuer).context("issuer")?;
    let is_local = matches!(issuer.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    ensure!(
        issuer.scheme() == "https" || is_local,
        "issuer must be an https:// URL, since its keys are trusted"
    );
    ensure!(!admin.audience.is_empty(), "audience must not be empty");
    ensure!(
        admin
            .rights_claim
            .as_ref()
            .is_some_and(|name| !name.is_empty()),
        "rights_claim is missing. Name the claim that lists a person's roles or groups. Or name \"scope\", \
         but only if the provider gives each person no other scopes than theirs"
    );
    Ok(())
}

impl Provider {
    pub fn new(admin: &config::Admin) -> Result<Self> {
        check(admin)?;
        let issuer = Arc::new(Issuer::new(&admin.issuer)?);
        let claims = Claims::new(admin);
        let sign_in = admin
            .console
            .as_ref()
            .map(|console| SignIn::new(issuer.clone(), console, claims.wanted_scope()));
        Ok(Provider {
            sign_in: sign_in.transpose()?,
            issuer,
            audience: admin.audience.clone(),
            audience_claim: admin.audience_claim.clone().unwrap_or("aud".into()),
            claims,
        })
    }

    pub async fn check(&self, token: &str) -> Result<Caller, Problem> {
        let refuse = |why: &dyn std::fmt::Display| {
            Problem::unauthorized(format!("the token is not valid: {why}"))
        };
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| refuse(&"it is no signed JWT"))?;
        if matches!(
            header.alg,
            Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512
        ) {
            return Err(refuse(
                &"it must be signed with one of the issuer's public keys",
            ));
        }
        let is_its_key = |id: &Option<String>| header.kid.is_none() || *id == header.kid;
        let discovery = self
            .issuer
            .discovery(|discovery| discovery.keys.iter().any(|(id, _)| is_its_key(id)))
            .await?;
        let (_, key) = discovery
            .keys
            .iter()
            .find(|(id, _)| is_its_key(id))
            .ok_or_else(|| refuse(&"its key is unknown"))?;

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer.url]);
        validation.validate_aud = false;
        validation.set_required_spec_claims(&["exp", "iss", "sub"]);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        let claims = jsonwebtoken::decode::<Value>(token, key, &validation)
            .map_err(|error| refuse(&error))?
            .claims;
        if !claims::strings(&claims, &self.audience_claim).any(|audience| audience == self.audience)
        {
            return Err(refuse(&"InvalidAudience"));
        }
        Ok(self.claims.caller(&claims))
    }

    pub fn sign_in(&self) -> Result<&SignIn, Problem> {
        self.sign_in.as_ref().ok_or_else(|| {
            Problem(
                StatusCode::NOT_FOUND,
                "signing in is not set up: add [admin.console]".into(),
            )
        })
    }
}
