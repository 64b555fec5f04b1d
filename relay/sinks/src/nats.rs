//! Publishing to NATS JetStream. The subject is the topic.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use async_nats::connection::State;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{ConnectOptions, HeaderMap, HeaderName, HeaderValue, ServerAddr};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use outbox_config::{Nats, Secret};
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Sink, Ticket};
use percent_encoding::percent_decode_str;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::headers;
use crate::link::{Broker, Link};

/// The interval between pings. The client disconnects from a server that has been silent for two to
/// three intervals.
const PING: Duration = Duration::from_secs(5);

struct Server {
    settings: Nats,
    cloudevents_source: Option<String>,
}

pub fn servers(url: &Secret) -> Result<Vec<ServerAddr>> {
    let parse = |url: &str| {
        url.trim().parse().map_err(|_| {
            anyhow!("url must be nats://HOST:PORT or tls://HOST:PORT, with commas between several")
        })
    };
    url.reveal().context("url")?.split(',').map(parse).collect()
}

impl Server {
    fn options(&self) -> Result<(ConnectOptions, Vec<ServerAddr>)> {
        let (settings, servers) = (&self.settings, servers(&self.settings.url)?);
        let mut options = ConnectOptions::new()
            .name("outbox-relay")
            .ping_interval(PING)
            .max_reconnects(1);
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if let Some((user, password)) = servers[0].username().zip(servers[0].password()) {
            options = options.user_and_password(decode(user), decode(password));
        }
        if let Some(token) = &settings.token {
            options = options.token(token.reveal().context("token")?);
        }
        if let Some(credentials) = &settings.credentials {
            options = options
                .credentials(&credentials.reveal().context("credentials")?)
                .context("credentials")?;
        }
        if let Some(path) = &settings.ca_file {
            options = options
                .add_root_certificates(path.clone())
                .require_tls(true);
        }
        if let (Some(certificate), Some(key)) =
            (&settings.client_cert_file, &settings.client_key_file)
        {
            options = options.add_client_certificate(certificate.clone(), key.clone());
        }
        Ok((options, servers))
    }

    fn headers(&self, entry: &Entry) -> Result<HeaderMap> {
        let is_token =
            |token: &str| !["", "*", ">"].contains(&token) && !token.contains(char::is_whitespace);
        ensure!(
            entry.topic.split('.').all(is_token),
            "the topic is no subject that can be published to"
        );
        // Such subjects address the server's own APIs, so a message could, for example, delete a
        // stream.
        ensure!(
            !entry.topic.starts_with('$'),
            "a subject that begins with $ is the server's own"
        );
        let mut headers = HeaderMap::new();
        for (name, value) in headers::with_key(entry, self.cloudevents_source.as_deref(), "ce-") {
            ensure!(
                !name.to_ascii_lowercase().starts_with("nats-"),
                "the header {name:?} would steer the server"
            );
            let unsendable = || format!("the header {name:?} cannot be sent");
            headers.insert(
                name.parse::<HeaderName>().with_context(unsendable)?,
                value.parse::<HeaderValue>().with_context(unsendable)?,
            );
        }
        Ok(headers)
    }

    async fn publish(&self, stream: &jetstream::Context, entry: Entry) -> Result<(), Failure> {
        let because = |kind: FailureKind, what: &str| {
            kind.because(format!("NATS, subject {}: {what}", entry.topic))
        };
        let headers = self
            .headers(&entry)
            .map_err(|error| because(FailureKind::Block, &format!("{error:#}")))?;
        // Only a sequence number proves that the stream has the message.
        let is_stored_as = async |id: &str| {
            let mut headers = headers.clone();
            headers.insert(async_nats::header::NATS_MESSAGE_ID, id);
            let payload = entry.payload.clone().unwrap_or_default();
            let sent = stream.publish_with_headers(entry.topic.to_string(), headers, payload);
            match async { sent.await?.await }.await {
                Ok(ack) => Ok(ack.sequence > 0),
                Err(error) => Err(because(sort(&error), &describe(&error))),
            }
        };
        // Some servers remember the id of a message that they refused, and answer a retry with
        // "duplicate" and no sequence number. In that case, publish again under a new id, so that
        // the server either stores the message or gives its real reason for refusing it.
        let id = headers::deduplication_id(&entry);
        if is_stored_as(&id).await? || is_stored_as(&format!("{id}.{}", Uuid::new_v4())).await? {
            return Ok(());
        }
        Err(because(
            FailureKind::Ambiguous,
            "the answer has no sequence number",
        ))
    }
}

/// Describes a publish error. Any subscriber to the subject can send the reply. If the reply is not
/// a JetStream ack, the parse error may quote its contents, so a fixed text is used instead.
fn describe(error: &PublishError) -> String {
    match error.source() {
        Some(source) if source.is::<serde_json::Error>() => "the answer is not JetStream's".into(),
        _ => error.to_string(),
    }
}

/// Most errors are ambiguous. A missing stream looks the same as one that is restarting, and a
/// forbidden subject looks the same as a slow server.
fn sort(error: &PublishError) -> FailureKind {
    let refusal = error
        .source()
        .and_then(|source| source.downcast_ref::<jetstream::Error>());
    match (error.kind(), refusal.map(jetstream::Error::error_code)) {
        (PublishErrorKind::MaxPayloadExceeded, _)
        | (
            _,
            Some(
                ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM
                | ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM,
            ),
        ) => FailureKind::Block,
        (PublishErrorKind::BrokenPipe, _) => FailureKind::Outage,
        _ => FailureKind::Ambiguous,
    }
}

impl Broker for Server {
    type Connection = jetstream::Context;
    const NAME: &str = "NATS";

    async fn connect(&self) -> Result<jetstream::Context> {
        let (options, servers) = self.options()?;
        let mut context = jetstream::new(options.connect(servers).await?);
        context.set_timeout(self.settings.timeout);
        Ok(context)
    }

    fn is_open(context: &jetstream::Context) -> bool {
        context.client().connection_state() == State::Connected
    }
}

pub struct NatsSink {
    link: Arc<Link<Server>>,
    _watch: AbortOnDropHandle<()>,
}

fn link(settings: &Nats, cloudevents_source: Option<String>) -> Result<Arc<Link<Server>>> {
    let server = Server {
        settings: settings.clone(),
        cloudevents_source,
    };
    server.options()?;
    Ok(Link::new(server, settings.timeout))
}

impl NatsSink {
    pub fn new(settings: &Nats, cloudevents_source: Option<String>) -> Result<Self> {
        let link = link(settings, cloudevents_source)?;
        Ok(NatsSink {
            _watch: link.watch(),
            link,
        })
    }
}

impl Sink for NatsSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let (link, reporter) = (self.link.clone(), reporter.clone());
        let batch: Vec<_> = batch
            .iter()
            .map(|(ticket, entry)| (*ticket, entry.detached()))
            .collect();
        tokio::spawn(async move {
            let (stream, link, reporter) = (&link.get().await, &link, &reporter);
            let mut sends = FuturesUnordered::new();
            for (ticket, entry) in batch {
                sends.push(async move {
                    let result = match stream {
                        Ok(stream) => link.broker.publish(stream, entry).await,
                        Err(failure) => Err(failure.clone()),
                    };
                    reporter.report(ticket, result)
                });
            }
            while sends.next().await.is_some() {}
        });
    }

    fn unreachable(&self) -> Option<String> {
        self.link.unreachable()
    }
}

pub async fn examine(settings: &Nats, topics: &[String]) -> Result<String> {
    let context = link(settings, None)?
        .get()
        .await
        .map_err(|failure| anyhow!(failure.reason))?;
    // Parse the reply as untyped JSON, because the client's own type for it does not fit every
    // version of the server.
    let account: serde_json::Value = context
        .request("INFO", &())
        .await
        .context("JetStream does not answer")?;
    ensure!(
        account["error"].is_null(),
        "JetStream: {}",
        account["error"]["description"]
    );
    for topic in topics {
        context
            .stream_by_subject(topic)
            .await
            .with_context(|| format!("no stream takes the subject {topic}"))?;
    }
    Ok(format!(
        "JetStream answers, with a stream for each of {} recent subject(s)",
        topics.len()
    ))
}
