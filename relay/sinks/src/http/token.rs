//! The bearer token of a call: a fixed one, or one from OAuth2's client credentials grant.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::client::{Client, basic};
use super::tls;
use outbox_config::{ClientAuth, Http, OAuth2};

/// The error codes of RFC 6749. Only these are quoted from the provider's response, because the
/// error is logged and any other text could echo the client secret.
const ERRORS: [&str; 6] = [
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

pub enum Tokens {
    None,
    Fixed(HeaderValue),
    Granted(Box<Grant>),
}

pub struct Grant {
    client: Client,
    url: Url,
    headers: HeaderMap,
    form: String,
    /// The latest token or error, and the time until which it is cached. An error is cached
    /// briefly, because each request that was waiting for a token would otherwise ask the provider
    /// again.
    latest: Mutex<Option<(Result<HeaderValue, String>, Instant)>>,
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))
        .context("the token cannot be sent in a header")?;
    value.set_sensitive(true);
    Ok(value)
}

impl Tokens {
    pub fn new(http: &Http) -> Result<Self> {
        match (&http.bearer_token, &http.oauth2) {
            (None, None) => Ok(Tokens::None),
            (Some(token), None) => token
                .reveal()
                .and_then(|token| bearer(&token))
                .map(Tokens::Fixed)
                .context("bearer_token"),
            (None, Some(oauth2)) => Ok(Tokens::Granted(Box::new(
                Grant::new(oauth2, http).context("oauth2")?,
            ))),
            _ => Err(anyhow!("set either bearer_token or oauth2, not both")),
        }
    }

    /// The value of the `Authorization` header.
    pub async fn get(&self) -> Result<Option<HeaderValue>, String> {
        let grant = match self {
            Tokens::None => return Ok(None),
            Tokens::Fixed(token) => return Ok(Some(token.clone())),
            Tokens::Granted(grant) => grant,
        };
        let mut latest = grant.latest.lock().await;
        let current = match latest.take().filter(|(_, until)| *until > Instant::now()) {
            Some(current) => current,
            None => match grant.fetch().await {
                Ok((token, life)) => (Ok(token), Instant::now() + life),
                Err(error) => (
                    Err(format!("cannot get an OAuth2 token: {error:#}")),
                    Instant::now() + Duration::from_millis(500),
                ),
            },
        };
        latest.insert(current).0.clone().map(Some)
    }

    /// Drops a token that the destination refused, so that the next request fetches a new one. If
    /// another request has already replaced the token, the newer one is kept.
    pub async fn refused(&self, token: &HeaderValue) {
        if let Tokens::Granted(grant) = self {
            grant
                .latest
                .lock()
                .await
                .take_if(|(latest, _)| latest.as_ref() == Ok(token));
        }
    }
}

impl Grant {
    fn new(config: &OAuth2, http: &Http) -> Result<Self> {
        let mut form = config.parameters.clone();
        form.insert("grant_type".into(), "client_credentials".into());
        form.extend(config.scope.clone().map(|scope| ("scope".into(), scope)));
        // RFC 6749 requires the client id and secret to be form-encoded in the Basic header.
        let encode = |text: &str| {
            utf8_percent_encode(
                text,
                const { &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_') },
            )
            .to_string()
        };
        let secret = config.client_secret.reveal().context("client_secret")?;
        let mut headers = HeaderMap::from_iter([(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-www-form-urlencoded"),
        )]);
        match config.client_auth {
            ClientAuth::Basic => {
                let credentials = format!("{}:{}", encode(&config.client_id), encode(&secret));
                headers.insert(AUTHORIZATION, basic(credentials.as_bytes()));
            }
            ClientAuth::Post => form.extend([
                ("client_id".into(), config.client_id.clone()),
                ("client_secret".into(), secret),
            ]),
        }
        Ok(Grant {
            client: Client::new(
                tls::connector(http, tls::Peer::TokenProvider)?,
                http.timeout,
                None,
            ),
            url: config.token_url.parse().context("token_url")?,
            headers,
            form: form_urlencoded::Serializer::new(String::new())
                .extend_pairs(form)
                .finish(),
            latest: Mutex::default(),
        })
    }

    async fn fetch(&self) -> Result<(HeaderValue, Duration)> {
        let response = self
            .client
            .post(
                self.url.clone(),
                &mut self.headers.clone(),
                self.form.clone().into(),
                1 << 16,
            )
            .await;
        let response = response.map_err(|failure| anyhow!(failure.reason))?;
        let status = response.status();
        let answer: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let error = ERRORS.into_iter().find(|error| answer["error"] == *error);
        ensure!(
            status.is_success(),
            "HTTP {status} {}",
            error.unwrap_or_default()
        );
        let token = bearer(
            answer["access_token"]
                .as_str()
                .context("the answer has no access_token")?,
        )?;
        Ok((
            token,
            Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(300).min(86_400))
                .mul_f64(0.8),
        ))
    }
}
