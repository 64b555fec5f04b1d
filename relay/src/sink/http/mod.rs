//! Delivering by HTTP POST.

mod client;
mod connector;
mod request;
mod statuses;
mod token;

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use hyper::StatusCode;
use hyper::header::AUTHORIZATION;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::{Entry, Failure, FailureKind};
use crate::config::Http;
use client::Client;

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
            client: Client::new(http)?,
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
        let url = self.template.url(entry).map_err(unsendable)?;

        let response = self.client.post(url, headers, entry.payload.clone().unwrap_or_default(), 2000).await?;
        let (status, retry_after) = (response.status(), statuses::retry_after(response.headers()));
        if let (StatusCode::UNAUTHORIZED, Some(token)) = (status, &token) {
            self.tokens.refused(token).await;
        }
        let Some(kind) = self.statuses.sort(status.as_u16()) else { return Ok(()) };
        let reason = match String::from_utf8_lossy(response.body()).trim() {
            "" => format!("HTTP {status}"),
            text => format!("HTTP {status}: {text}"),
        };
        Err(Failure { kind, reason, retry_after })
    }
}
