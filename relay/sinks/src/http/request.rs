//! Builds the URL and headers of the request for one entry. The entry's fields come from the
//! application, so they are escaped or filtered to keep them from redirecting the request or
//! controlling the connection.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use outbox_config::Http;
use outbox_delivery::Entry;

use crate::headers::{AMENDMENT, encoded, is_relays};

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const PLACEHOLDERS: [&str; 3] = ["{topic}", "{key}", "{type}"];

const STEERING: [&str; 10] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "expect",
    "keep-alive",
    "proxy-authorization",
];

/// Whether an entry may set this header. It may not set one that controls the connection, or one
/// that the receiver trusts to come from the relay.
fn entry_may_set(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !(STEERING.contains(&name.as_str()) || is_relays(&name) || name.starts_with("webhook-"))
}

pub struct Template {
    url: String,
    headers: HeaderMap,
    signing_keys: Vec<PKey<Private>>,
    cloudevents_source: Option<String>,
}

impl Template {
    pub fn new(http: &Http, cloudevents_source: Option<String>) -> Result<Self> {
        let url = http
            .url
            .as_ref()
            .context("url is missing")?
            .reveal()
            .context("url")?;
        let filled = |with| {
            PLACEHOLDERS.iter().fold(url.clone(), |url, placeholder| {
                url.replace(placeholder, with)
            })
        };
        ensure!(
            !filled("a").contains(['{', '}']),
            "url may hold only the placeholders {}",
            PLACEHOLDERS.join(", ")
        );
        let (one, other) = (
            Url::parse(&filled("1")).context("url")?,
            Url::parse(&filled("2")).context("url")?,
        );
        ensure!(
            ["http", "https"].contains(&one.scheme()),
            "url must start with http:// or https://"
        );
        ensure!(
            one.authority() == other.authority(),
            "url may hold placeholders only after the host"
        );

        let mut headers = HeaderMap::new();
        for (name, value) in &http.headers {
            let context = || format!("headers.{name}");
            let mut value = HeaderValue::try_from(value.reveal().with_context(context)?)
                .with_context(context)?;
            let is_public =
                ["accept", "content-type", "user-agent"].contains(&&*name.to_lowercase());
            value.set_sensitive(!is_public);
            headers.insert(HeaderName::try_from(name).with_context(context)?, value);
        }
        let signing_keys = http.signing_secrets.iter().map(|secret| {
            let key = BASE64_STANDARD
                .decode(secret.reveal()?.trim_start_matches("whsec_"))
                .ok()
                .filter(|key| !key.is_empty());
            Ok(PKey::hmac(&key.context(
                "a secret must be base64, after an optional whsec_",
            )?)?)
        });
        let signing_keys = signing_keys
            .collect::<Result<_>>()
            .context("signing_secrets")?;
        Ok(Template {
            url,
            headers,
            signing_keys,
            cloudevents_source,
        })
    }

    pub fn url(&self, entry: &Entry) -> Result<Url> {
        let mut url = self.url.clone();
        for (placeholder, value) in
            PLACEHOLDERS
                .iter()
                .zip([Some(&entry.topic), entry.key.as_ref(), entry.kind.as_ref()])
        {
            if url.contains(placeholder) {
                let value = value.with_context(|| {
                    format!("the URL needs {placeholder}, and the entry has none")
                })?;
                // These values would change which path is requested, and percent-encoding cannot
                // prevent that.
                ensure!(
                    !["", ".", ".."].contains(&&**value),
                    "{value:?} cannot stand for {placeholder} in a URL"
                );
                url = url.replace(placeholder, &utf8_percent_encode(value, IN_URL).to_string());
            }
        }
        Ok(Url::parse(&url)?)
    }

    pub fn headers(&self, entry: &Entry) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str| -> Result<()> {
            let context = || format!("the header {name:?} cannot be sent over HTTP");
            let (name, value) = (
                HeaderName::try_from(name).with_context(context)?,
                HeaderValue::from_bytes(value.as_bytes()).with_context(context)?,
            );
            headers
                .try_insert(name, value)
                .map(drop)
                .context("the entry has too many headers for HTTP")
        };

        // When two headers have the same name, the later one wins. The order is the CloudEvents
        // attributes, the entry's own headers, the relay's headers, and those from the settings.
        for (name, value) in self
            .cloudevents_source
            .iter()
            .flat_map(|source| crate::cloud_event::attributes(entry, source))
        {
            set(&format!("ce-{name}"), &encoded(&value))?;
        }
        for (name, value) in &entry.headers {
            if entry_may_set(name) {
                set(name, value)?;
            }
        }
        // A receiver that has stored its refusal under the message id would replay that refusal.
        let id = match entry.headers.iter().find(|(name, _)| name == AMENDMENT) {
            Some((_, number)) => format!("{}-{}", entry.message_id, encoded(number)),
            None => entry.message_id.to_string(),
        };
        for (name, value) in [
            ("idempotency-key", Some(id.clone())),
            (
                "content-type",
                entry.content_type.as_deref().map(String::from),
            ),
            ("outbox-topic", Some(encoded(&entry.topic))),
            ("outbox-key", entry.key.as_deref().map(encoded)),
            ("outbox-type", entry.kind.as_deref().map(encoded)),
            (
                "outbox-sequence-no",
                entry.sequence_no.map(|number| number.to_string()),
            ),
            ("outbox-attempt", Some(entry.attempt.to_string())),
            (
                "outbox-tombstone",
                entry.payload.is_none().then(|| "true".into()),
            ),
            (
                "content-length",
                entry
                    .payload
                    .as_ref()
                    .is_none_or(|payload| payload.is_empty())
                    .then(|| "0".into()),
            ),
        ] {
            value.map(|value| set(name, &value)).transpose()?;
        }
        if !self.signing_keys.is_empty() {
            let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_secs().to_string();
            set(
                "webhook-signature",
                &self.signatures(
                    &id,
                    &timestamp,
                    entry.payload.as_deref().unwrap_or_default(),
                )?,
            )?;
            set("webhook-timestamp", &timestamp)?;
            set("webhook-id", &id)?;
        }
        headers.extend(self.headers.clone());
        Ok(headers)
    }

    /// Signs the request as the Standard Webhooks specification says. There is one signature for
    /// each secret, so that during a rotation the receiver can verify with either the old or the
    /// new one.
    fn signatures(&self, id: &str, timestamp: &str, body: &[u8]) -> Result<String> {
        let sign = |key| {
            let mut signer = openssl::sign::Signer::new(MessageDigest::sha256(), key)?;
            signer.update(format!("{id}.{timestamp}.").as_bytes())?;
            signer.update(body)?;
            Ok(format!(
                "v1,{}",
                BASE64_STANDARD.encode(signer.sign_to_vec()?)
            ))
        };
        Ok(self
            .signing_keys
            .iter()
            .map(|key| sign(key))
            .collect::<Result<Vec<_>>>()?
            .join(" "))
    }
}
