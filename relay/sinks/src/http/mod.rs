//! Delivering by HTTP POST.

mod addresses;
mod client;
mod connector;
mod request;
mod secrets;
mod statuses;
mod tls;
mod token;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use hyper::StatusCode;
use hyper::header::AUTHORIZATION;

use client::Client;
use outbox_config::Http;
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Sink, Ticket};

const SUSPICIOUS_STREAK: usize = 20;

pub struct HttpSink {
    caller: Arc<Caller>,
}

struct Caller {
    client: Client,
    template: request::Template,
    statuses: statuses::Statuses,
    tokens: token::Tokens,
    secrets: secrets::Secrets,
    quotes_responses: bool,
    /// The receiver is a customer's, and shares its lists of statuses with all others.
    is_endpoint: bool,
    /// The status of the latest response, and how many responses in a row have had it.
    streak: Mutex<(StatusCode, usize)>,
}

impl HttpSink {
    pub fn new(http: &Http, cloudevents_source: Option<String>) -> Result<Self> {
        let caller = Caller {
            client: Client::new(
                tls::connector(http, tls::Peer::Receiver)?,
                http.timeout,
                http.allowed_networks.as_deref(),
            ),
            template: request::Template::new(http, cloudevents_source)?,
            statuses: statuses::Statuses::new(http)?,
            tokens: token::Tokens::new(http)?,
            secrets: secrets::Secrets::new(http)?,
            quotes_responses: http.quote_responses,
            is_endpoint: http.allowed_networks.is_some(),
            streak: Mutex::default(),
        };
        Ok(HttpSink {
            caller: Arc::new(caller),
        })
    }
}

pub fn check(http: &Http) -> Result<()> {
    let mut http = Http {
        ca_file: None,
        client_cert_file: None,
        client_key_file: None,
        ..http.clone()
    };
    http.url = http.url.map(|url| url.or_stand_in("http://stand-in"));
    let secrets = http
        .bearer_token
        .iter_mut()
        .chain(http.headers.values_mut())
        .chain(&mut http.signing_secrets);
    for secret in secrets.chain(http.oauth2.as_mut().map(|oauth2| &mut oauth2.client_secret)) {
        *secret = secret.or_stand_in("c3RhbmQtaW4=");
    }
    HttpSink::new(&http, None).map(drop)
}

impl Sink for HttpSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        for (ticket, entry) in batch {
            let (caller, reporter) = (self.caller.clone(), reporter.clone());
            let (ticket, entry) = (*ticket, entry.detached());
            tokio::spawn(async move { reporter.report(ticket, caller.call(&entry).await) });
        }
    }
}

impl Caller {
    fn watch_for_streak(&self, entry: &Entry, status: StatusCode, kind: Option<FailureKind>) {
        let mut streak = self.streak.lock().unwrap();
        *streak = (status, if streak.0 == status { streak.1 + 1 } else { 1 });
        if streak.1 == SUSPICIOUS_STREAK && kind == Some(FailureKind::Block) && !self.is_endpoint {
            tracing::warn!(
                id = entry.id,
                "{SUSPICIOUS_STREAK} calls in a row got {status}, and their entries are blocked; if a gateway answers \
                 so while the receiver is away, add it to outage_statuses"
            );
        }
    }

    async fn call(&self, entry: &Entry) -> Result<(), Failure> {
        let token = self
            .tokens
            .get()
            .await
            .map_err(|reason| FailureKind::Outage.because(reason))?;
        let unsendable = |error: anyhow::Error| FailureKind::Block.because(format!("{error:#}"));
        let mut headers = self.template.headers(entry).map_err(unsendable)?;
        headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));
        let url = self.template.url(entry).map_err(unsendable)?;

        let response = self
            .client
            .post(
                url,
                &mut headers,
                entry.payload.clone().unwrap_or_default(),
                2000,
            )
            .await?;
        let (status, retry_after) = (response.status(), statuses::retry_after(response.headers()));
        if let (StatusCode::UNAUTHORIZED, Some(token)) = (status, &token) {
            self.tokens.refused(token).await;
        }
        let kind = self.statuses.sort(status.as_u16());
        self.watch_for_streak(entry, status, kind);
        let Some(kind) = kind else {
            return Ok(());
        };
        let answer = self.secrets.blank(response.body(), &headers);
        Err(Failure {
            answer: Some(answer).filter(|answer| self.quotes_responses && !answer.is_empty()),
            retry_after,
            is_gone: status == StatusCode::GONE && kind == FailureKind::Outage,
            ..kind.because(format!("HTTP {status}"))
        })
    }
}
