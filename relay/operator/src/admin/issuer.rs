//! What the OpenID provider publishes: its keys and endpoints.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde_json::Value;

use super::problem::Problem;

/// A withdrawn key is trusted this much longer at most.
const KEYS_LIFE: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids must not turn us against the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
pub struct Discovery {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    #[serde(skip)]
    pub keys: Vec<(Option<String>, DecodingKey)>,
}

#[derive(Default)]
struct Known {
    discovery: Option<(Arc<Discovery>, Instant)>,
    asked: Option<Instant>,
}

pub struct Issuer {
    pub url: String,
    pub http: reqwest::Client,
    known: tokio::sync::Mutex<Known>,
}

pub fn unavailable() -> Problem {
    Problem(
        StatusCode::SERVICE_UNAVAILABLE,
        "the identity provider cannot be used; see the relay's log".into(),
    )
}

impl Issuer {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Issuer {
            url: url.into(),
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
            self.url.trim_end_matches('/')
        );
        let mut discovery: Discovery = serde_json::from_value(get(&url).await?)?;
        ensure!(
            discovery.issuer == self.url,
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
    pub async fn discovery(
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
}
