//! Fetches and caches what the OpenID provider publishes: its signing keys and endpoints.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde_json::Value;

use super::problem::Problem;

/// How long the keys are cached, and so the longest that a key is trusted after the provider has
/// revoked it.
const KEYS_LIFE: Duration = Duration::from_secs(300);
/// The least time between two fetches. A token with an unknown key id causes a fetch, so without
/// this limit made-up tokens could make the relay flood the provider.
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
        // The key set may include kinds of key that the relay cannot use. Those are skipped.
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

    /// Returns the provider's keys and endpoints. They are fetched again if the cached copy has
    /// expired or `suffices` rejects it, but no more often than `BETWEEN_FETCHES` allows.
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
