//! Delivering by HTTP POST.

mod request;
mod statuses;
mod token;

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::AUTHORIZATION;
use reqwest::{Certificate, Client, Identity, Response, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::{Entry, Failure, FailureKind};
use crate::config::Http;

pub struct HttpSink {
    client: Client,
    template: request::Template,
    statuses: statuses::Statuses,
    tokens: token::Tokens,
    calls: Semaphore,
    spacing: Option<Duration>,
    next_call: Mutex<Instant>,
}

impl HttpSink {
    pub fn new(http: &Http, cloudevents_source: Option<String>) -> Result<Self> {
        Ok(HttpSink {
            client: client(http)?,
            template: request::Template::new(http, cloudevents_source)?,
            statuses: statuses::Statuses::new(http)?,
            tokens: token::Tokens::new(http)?,
            calls: Semaphore::new(http.concurrency),
            spacing: http.rate_limit.map(|rate| Duration::from_secs_f64(1.0 / rate)),
            next_call: Mutex::new(Instant::now()),
        })
    }

    /// Waits until `concurrency` and `rate_limit` allow a call.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let call = self.calls.acquire().await.ok();
        if let Some(spacing) = self.spacing {
            let turn = {
                let mut next = self.next_call.lock().unwrap();
                *next = Instant::now().max(*next + spacing);
                *next
            };
            tokio::time::sleep_until(turn).await;
        }
        call
    }

    pub async fn send(&self, entry: &Entry) -> Result<(), Failure> {
        let token = self.tokens.get(&self.client).await.map_err(|reason| FailureKind::Outage.because(reason))?;
        let unsendable = |error: anyhow::Error| FailureKind::Block.because(format!("{error:#}"));
        let mut headers = self.template.headers(entry).map_err(unsendable)?;
        headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));
        let request = self.client.post(self.template.url(entry).map_err(unsendable)?).headers(headers);

        let response = request.body(entry.payload.clone().unwrap_or_default()).send().await.map_err(|error| {
            let kind = match &error {
                error if error.is_connect() => FailureKind::Outage,
                error if error.is_builder() => FailureKind::Block,
                _ => FailureKind::Doubtful,
            };
            // The URL may hold a secret.
            kind.because(format!("HTTP: {:#}", anyhow::Error::from(error.without_url())))
        })?;

        let (status, retry_after) = (response.status(), statuses::retry_after(response.headers()));
        // Also after a success: a connection is reused only if its answer was read.
        let body = read_some(response, 2000).await;
        if let (StatusCode::UNAUTHORIZED, Some(token)) = (status, &token) {
            self.tokens.refused(token).await;
        }
        let Some(kind) = self.statuses.sort(status.as_u16()) else { return Ok(()) };
        let reason = match String::from_utf8_lossy(&body).trim() {
            "" => format!("HTTP {status}"),
            text => format!("HTTP {status}: {text}"),
        };
        Err(Failure { kind, reason, retry_after })
    }
}

/// The start of a body that may be huge, slow or endless.
async fn read_some(mut response: Response, most: usize) -> Vec<u8> {
    let mut body = Vec::new();
    _ = tokio::time::timeout(Duration::from_secs(1), async {
        while body.len() < most
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk[..chunk.len().min(most - body.len())]);
        }
    })
    .await;
    body
}

fn client(http: &Http) -> Result<Client> {
    let read =
        |path: &std::path::PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let mut builder = Client::builder()
        .user_agent(concat!("outbox-relay/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(http.timeout / 2)
        .timeout(http.timeout);
    if let Some(path) = &http.ca_file {
        let roots = Certificate::from_pem_bundle(&read(path)?).ok().filter(|roots| !roots.is_empty());
        let roots = roots.context("ca_file holds no PEM certificate")?;
        builder = roots
            .into_iter()
            .fold(builder.tls_built_in_root_certs(false), |builder, root| builder.add_root_certificate(root));
    }
    match (&http.client_cert_file, &http.client_key_file) {
        (Some(cert), Some(key)) => {
            let identity = Identity::from_pkcs8_pem(&read(cert)?, &read(key)?);
            builder = builder
                .identity(identity.context("client_cert_file and client_key_file must be PEM, the key in PKCS #8")?);
        }
        (None, None) => {}
        _ => bail!("client_cert_file and client_key_file go together"),
    }
    Ok(builder.build()?)
}
