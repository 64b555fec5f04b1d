//! The OpenID provider: checking its access tokens, and signing people in through it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::caller::{Caller, random_token};
use super::claims::{self, Claims};
use super::problem::Problem;
use outbox_config as config;

/// A withdrawn key is trusted this much longer at most.
const KEYS_LIFE: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids must not turn us against the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
    authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    #[serde(skip)]
    keys: Vec<(Option<String>, DecodingKey)>,
}

#[derive(Default)]
struct Known {
    discovery: Option<(Arc<Discovery>, Instant)>,
    asked: Option<Instant>,
}

struct Client {
    id: String,
    secret: Option<config::Secret>,
    parameters: BTreeMap<String, String>,
}

pub struct Provider {
    issuer: String,
    audience: String,
    audience_claim: String,
    claims: Claims,
    client: Option<Client>,
    http: reqwest::Client,
    known: tokio::sync::Mutex<Known>,
}

fn unavailable() -> Problem {
    Problem(
        StatusCode::SERVICE_UNAVAILABLE,
        "the identity provider cannot be used; see the relay's log".into(),
    )
}

pub fn check(admin: &config::Admin) -> Result<()> {
    let issuer = Url::parse(&admin.issuer).context("issuer")?;
    let is_local = matches!(issuer.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    ensure!(
        issuer.scheme() == "https" || is_local,
        "issuer must be an https:// URL, since its keys are trusted"
    );
    ensure!(!admin.audience.is_empty(), "audience must not be empty");
    Ok(())
}

impl Provider {
    pub fn new(admin: &config::Admin) -> Result<Self> {
        check(admin)?;
        let client = admin.console.as_ref().map(|console| {
            console
                .client_secret
                .as_ref()
                .map(config::Secret::reveal)
                .transpose()
                .context("console.client_secret")?;
            Ok::<_, anyhow::Error>(Client {
                id: console.client_id.clone(),
                secret: console.client_secret.clone(),
                parameters: console.parameters.clone(),
            })
        });
        Ok(Provider {
            issuer: admin.issuer.clone(),
            audience: admin.audience.clone(),
            audience_claim: admin.audience_claim.clone().unwrap_or("aud".into()),
            claims: Claims::new(admin),
            client: client.transpose()?,
            http: reqwest::Client::builder()
                .timeout(Duration::from_secs(5))
                .build()?,
            known: Default::default(),
        })
    }

    async fn fetch(&self) -> Result<Discovery> {
        let get = async |url: &str| {
            self.http
                .get(url)
                .send()
                .await?
                .error_for_status()?
                .json::<Value>()
                .await
        };
        let url = format!(
            "{}/.well-known/openid-configuration",
            self.issuer.trim_end_matches('/')
        );
        let mut discovery: Discovery = serde_json::from_value(get(&url).await?)?;
        ensure!(
            discovery.issuer == self.issuer,
            "the provider calls itself {:?}; set issuer to exactly that",
            discovery.issuer
        );
        // A set may also hold keys of kinds that we have no use for.
        let keys = get(&discovery.jwks_uri).await?["keys"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let keys = keys
            .into_iter()
            .filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        discovery.keys = keys
            .filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)))
            .collect();
        Ok(discovery)
    }

    /// What the provider publishes; fetched again if it is old or does not `suffice`.
    async fn discovery(
        &self,
        suffices: impl Fn(&Discovery) -> bool,
    ) -> Result<Arc<Discovery>, Problem> {
        let mut known = self.known.lock().await;
        known
            .discovery
            .take_if(|(_, fetched)| fetched.elapsed() > KEYS_LIFE);
        let wanted = known
            .discovery
            .as_ref()
            .is_none_or(|(discovery, _)| !suffices(discovery));
        if wanted
            && known
                .asked
                .is_none_or(|asked| asked.elapsed() > BETWEEN_FETCHES)
        {
            match self.fetch().await {
                Ok(discovery) => known.discovery = Some((Arc::new(discovery), Instant::now())),
                Err(error) => tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot get the identity provider's keys"
                ),
            }
            known.asked = Some(Instant::now());
        }
        known
            .discovery
            .as_ref()
            .map(|(discovery, _)| discovery.clone())
            .ok_or_else(unavailable)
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
            .discovery(|discovery| discovery.keys.iter().any(|(id, _)| is_its_key(id)))
            .await?;
        let (_, key) = discovery
            .keys
            .iter()
            .find(|(id, _)| is_its_key(id))
            .ok_or_else(|| refuse(&"its key is unknown"))?;

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);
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

    fn client(&self) -> Result<&Client, Problem> {
        self.client.as_ref().ok_or_else(|| {
            Problem(
                StatusCode::NOT_FOUND,
                "signing in is not set up: add [admin.console]".into(),
            )
        })
    }

    /// Starts the authorization code flow with PKCE. The browser keeps `state` and `verifier`, so any relay can finish it.
    pub async fn begin_sign_in(&self, redirect_uri: &str, anew: bool) -> Result<Value, Problem> {
        let (client, discovery) = (self.client()?, self.discovery(|_| true).await?);
        let (state, verifier) = (random_token(), random_token());
        let mut parameters = BTreeMap::from([
            ("response_type", "code".into()),
            ("client_id", client.id.clone()),
            ("redirect_uri", redirect_uri.into()),
            ("scope", self.claims.wanted_scope()),
            ("state", state.clone()),
            (
                "code_challenge",
                BASE64_URL_SAFE_NO_PAD.encode(openssl::sha::sha256(verifier.as_bytes())),
            ),
            ("code_challenge_method", "S256".into()),
        ]);
        parameters.extend(
            client
                .parameters
                .iter()
                .map(|(name, value)| (name.as_str(), value.clone())),
        );
        // After a sign-out, the provider's own session would bring the same person back.
        parameters.extend(anew.then(|| ("prompt", "login".into())));
        let endpoint = discovery
            .authorization_endpoint
            .as_deref()
            .ok_or_else(unavailable)?;
        let url = Url::parse_with_params(endpoint, parameters).map_err(|_| unavailable())?;
        Ok(json!({ "url": url.as_str(), "state": state, "verifier": verifier }))
    }

    /// Trades the code for an access token.
    pub async fn finish_sign_in(
        &self,
        code: &str,
        verifier: &str,
        redirect_uri: &str,
    ) -> Result<String, Problem> {
        let (client, discovery) = (self.client()?, self.discovery(|_| true).await?);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("client_id", &client.id),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ];
        // Read each time, so that it can be rotated.
        let secret = client
            .secret
            .as_ref()
            .map(config::Secret::reveal)
            .transpose()?;
        form.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
        form.extend(
            client
                .parameters
                .get("resource")
                .map(|resource| ("resource", resource.as_str())),
        );
        let request = self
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
