//! Fetches a subject's latest schema through Confluent's API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outbox_config::{SchemaFormat, SchemaRegistry, Secret};
use outbox_delivery::{Failure, FailureKind};
use reqwest::{Certificate, StatusCode};
use serde::Deserialize;
use url::Url;

use super::{Schema, Subject};

/// The registry's codes for an unknown subject and an unknown version. A 404 without one of them
/// comes from something else, and must not be taken to mean that keys have no schema.
const NOT_REGISTERED: [u32; 2] = [40401, 40402];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    id: Option<u32>,
    schema: Option<String>,
    references: Option<Vec<serde::de::IgnoredAny>>,
    error_code: u32,
}

pub struct Registry {
    client: reqwest::Client,
    url: Url,
    format: SchemaFormat,
    username: Option<String>,
    password: Option<String>,
}

impl Registry {
    pub fn new(settings: &SchemaRegistry, timeout: Duration) -> Result<Self> {
        let url = Url::parse(&settings.url.reveal().context("url")?).context("url")?;
        ensure!(
            ["http", "https"].contains(&url.scheme()),
            "url must start with http:// or https://"
        );
        let mut client = reqwest::Client::builder().timeout(timeout);
        if let Some(path) = &settings.ca_file {
            let pem = outbox_config::read_text(path)?;
            client = client
                .tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes()).context("ca_file")?);
        }
        let reveal = |secret: &Option<Secret>| secret.as_ref().map(Secret::reveal).transpose();
        Ok(Registry {
            client: client.build()?,
            url,
            format: settings.format,
            username: reveal(&settings.username).context("username")?,
            password: reveal(&settings.password).context("password")?,
        })
    }

    /// Fails if the registry does not tell what the subject has.
    pub async fn latest(&self, subject: String) -> Result<Subject<Schema>, Failure> {
        let because =
            |kind: FailureKind, reason: String| kind.because(format!("schema registry: {reason}"));
        let (status, answer) = self.get(&subject).await.map_err(|error| {
            because(
                FailureKind::Outage,
                format!("{:#}", anyhow::Error::from(error.without_url())),
            )
        })?;
        match (answer.id, answer.schema) {
            _ if NOT_REGISTERED.contains(&answer.error_code) => Ok(Ok(None)),
            _ if answer.references.is_some_and(|others| !others.is_empty()) => Ok(Err(because(
                FailureKind::Retry,
                format!("{subject} refers to other subjects, which the relay does not follow"),
            ))),
            (Some(id), Some(text)) => {
                Ok(Schema::parse(self.format, id, &text)
                    .map(Some)
                    .map_err(|error| {
                        because(
                            FailureKind::Retry,
                            format!("{subject} has no schema of this format: {error}"),
                        )
                    }))
            }
            // The relay may lack the right to this subject alone.
            _ if status == StatusCode::FORBIDDEN => Err(because(
                FailureKind::Ambiguous,
                format!("{status} for {subject}"),
            )),
            _ => Err(because(
                FailureKind::Outage,
                format!("{status}, with no schema, for {subject}"),
            )),
        }
    }

    async fn get(&self, subject: &str) -> reqwest::Result<(StatusCode, Answer)> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["subjects", subject, "versions", "latest"]);
        let mut request = self.client.get(url);
        if let Some(username) = &self.username {
            request = request.basic_auth(username, self.password.as_ref());
        }
        let response = request.send().await?;
        let (status, body) = (response.status(), response.bytes().await?);
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}
