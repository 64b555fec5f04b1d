//! Publishing to RabbitMQ, with publisher confirms and the `mandatory` flag. The routing key is the
//! topic.
//!
//! RabbitMQ returns an unroutable message and then acks it. lapin attaches the returned message to
//! the next confirm, which may belong to a different message. So each batch has a channel to
//! itself, and its confirms are evaluated together, once all the returned messages are known.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures_util::future::join_all;
use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{
    BasicProperties, Channel, Confirmation, ConnectionProperties, DefaultConnectionBuilder,
    ErrorKind,
};
use outbox_config::{Amqp, Secret};
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Sink, Ticket};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Broker, Link};

const MOST_CHANNELS: usize = 64;
const HEARTBEAT_SECONDS: u16 = 10;
const PERSISTENT: u8 = 2;

struct Server(Amqp);

struct Connection {
    connection: lapin::Connection,
    /// Channels that can be reused. Each is in confirm mode and has no unconfirmed messages.
    idle: Mutex<Vec<Channel>>,
    turns: Semaphore,
}

struct Message {
    routing_key: ShortString,
    properties: BasicProperties,
    payload: Bytes,
}

/// Parses the broker's URL. The parser's own error may quote the password, so it is replaced.
pub fn address(url: &Secret) -> Result<AMQPUri> {
    let url = url.reveal().context("url")?;
    url.trim().parse().map_err(|_| {
        anyhow!("url must be amqp://USER:PASSWORD@HOST:PORT/VHOST, or that with amqps")
    })
}

impl Server {
    fn builder(&self) -> Result<DefaultConnectionBuilder> {
        let read =
            |path| std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"));
        let mut tls = OwnedTLSConfig {
            cert_chain: self.0.ca_file.as_ref().map(read).transpose()?,
            ..Default::default()
        };
        if let (Some(certificate), Some(key)) = (&self.0.client_cert_file, &self.0.client_key_file)
        {
            tls.identity = Some(OwnedIdentity::PKCS8 {
                pem: read(certificate)?.into(),
                key: read(key)?.into(),
            });
        }
        let mut uri = address(&self.0.url)?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        let properties =
            ConnectionProperties::default().with_connection_name("outbox-relay".into());
        Ok(DefaultConnectionBuilder::new()?
            .with_uri(uri)
            .with_tls_config(tls)
            .with_properties(properties))
    }
}

impl Broker for Server {
    type Connection = Connection;
    const NAME: &str = "RabbitMQ";

    async fn connect(&self) -> Result<Connection> {
        let connection = self.builder()?.connect().await?;
        // RabbitMQ closes a channel that publishes to a missing exchange, which would happen to
        // every batch. So check here that the exchange exists.
        if !self.0.exchange.is_empty() {
            let only_look = ExchangeDeclareOptions {
                passive: true,
                ..Default::default()
            };
            let channel = connection.create_channel().await?;
            channel
                .exchange_declare(
                    self.0.exchange.as_str().into(),
                    Default::default(),
                    only_look,
                    Default::default(),
                )
                .await?;
        }
        Ok(Connection {
            connection,
            idle: Mutex::default(),
            turns: Semaphore::new(MOST_CHANNELS),
        })
    }

    fn is_open(connection: &Connection) -> bool {
        connection.connection.status().connected()
    }

    fn objection(connection: &Connection) -> Option<&'static str> {
        let alarm = "RabbitMQ: a memory or disk alarm has blocked publishing";
        connection.connection.status().blocked().then_some(alarm)
    }
}

fn message(entry: &Entry, cloudevents_source: Option<&str>) -> Result<Message> {
    let short = |text: &str| {
        ShortString::try_new(text).context("a header's name or the content type is over 255 bytes")
    };
    let mut headers = FieldTable::default();
    for (name, value) in crate::headers::with_key(entry, cloudevents_source, "cloudEvents_") {
        ensure!(
            name != "CC" && name != "BCC",
            "the header {name} would steer the routing"
        );
        headers.insert(short(&name)?, AMQPValue::LongString(value.into()));
    }
    let mut properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_message_id(entry.message_id.to_string().into())
        .with_headers(headers);
    if let Some(kind) = &entry.kind {
        properties = properties.with_type(short(kind)?);
    }
    if let Some(content_type) = &entry.content_type {
        properties = properties.with_content_type(short(content_type)?);
    }
    let payload = Bytes::copy_from_slice(entry.payload.as_deref().unwrap_or_default());
    Ok(Message {
        routing_key: short(&entry.topic)?,
        properties,
        payload,
    })
}

/// Why a message has no confirm.
#[derive(Clone)]
enum Trouble {
    Known(Failure),
    /// The broker closed the channel because of one message in the batch, which may not be this
    /// one.
    Closed(Failure),
}

impl From<lapin::Error> for Trouble {
    fn from(error: lapin::Error) -> Self {
        let because = |kind: FailureKind| kind.because(format!("RabbitMQ: {error}"));
        match error.kind() {
            ErrorKind::ProtocolError(refusal) => match refusal.kind() {
                // This mostly means that a message is too large.
                AMQPErrorKind::Soft(AMQPSoftError::PRECONDITIONFAILED) => {
                    Trouble::Closed(because(FailureKind::Block))
                }
                AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED) => {
                    Trouble::Closed(because(FailureKind::Ambiguous))
                }
                _ => Trouble::Known(because(FailureKind::Outage)),
            },
            ErrorKind::InvalidChannelState(..) => Trouble::Closed(because(FailureKind::Outage)),
            _ => Trouble::Known(because(FailureKind::Outage)),
        }
    }
}

impl Connection {
    async fn channel(&self) -> Result<Channel, lapin::Error> {
        let idle = self.idle.lock().unwrap().pop();
        if let Some(channel) = idle.filter(|channel| channel.status().connected()) {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(channel)
    }

    /// Publishes the messages on one channel, and returns a result for each, in the same order.
    async fn publish(
        &self,
        settings: &Amqp,
        messages: &[&Message],
        deadline: Instant,
    ) -> Vec<Result<(), Trouble>> {
        let late = || {
            Trouble::Known(match Server::objection(self) {
                Some(objection) => FailureKind::Outage.because(objection),
                None => FailureKind::Ambiguous.because("RabbitMQ: no confirm in time"),
            })
        };
        let opened = timeout_at(deadline, async {
            (self.turns.acquire().await, self.channel().await)
        })
        .await;
        let (_turn, channel) = match opened {
            Ok((turn, Ok(channel))) => (turn, channel),
            Ok((_, Err(error))) => return vec![Err(error.into()); messages.len()],
            Err(_) => return vec![Err(late()); messages.len()],
        };
        let options = BasicPublishOptions {
            mandatory: !settings.allow_unroutable,
            ..Default::default()
        };
        let mut sends = Vec::new();
        for Message {
            routing_key,
            properties,
            payload,
        } in messages
        {
            let sent = channel.basic_publish(
                settings.exchange.as_str().into(),
                routing_key.clone(),
                options,
                payload,
                properties.clone(),
            );
            sends.push(timeout_at(deadline, async { sent.await?.await }));
        }
        let mut returned = HashSet::new();
        let mut is_ack = |confirm: Confirmation| {
            let is_ack = confirm.is_ack();
            returned.extend(
                confirm
                    .take_message()
                    .map(|message| message.delivery.routing_key),
            );
            is_ack
        };
        let confirms = join_all(sends).await.into_iter();
        let acks: Vec<Result<bool, Trouble>> = confirms
            .map(|confirm| Ok(is_ack(confirm.map_err(|_| late())??)))
            .collect();
        if acks.iter().all(Result::is_ok) {
            self.idle.lock().unwrap().push(channel);
        }
        let judge = |(ack, Message { routing_key, .. }): (Result<bool, Trouble>, &Message)| {
            let (kind, what) = match ack? {
                // As with a missing Kafka topic, other routing keys may still work, so this is not
                // an outage.
                _ if returned.contains(routing_key) => {
                    (FailureKind::Retry, "no queue is bound to it")
                }
                // The broker nacked the message, but any other queues that are bound to the routing
                // key may have stored it.
                false => (FailureKind::Partial, "a queue is full or has failed"),
                true => return Ok(()),
            };
            Err(Trouble::Known(kind.because(format!(
                "RabbitMQ, routing key {routing_key}: {what}"
            ))))
        };
        acks.into_iter()
            .zip(messages.iter().copied())
            .map(judge)
            .collect()
    }
}

/// Publishes a batch and reports each outcome. One bad message makes the broker close the channel,
/// which fails every unconfirmed message on it. Those are then split in half and sent again, until
/// the message at fault is alone.
async fn deliver(link: Arc<Link<Server>>, batch: Vec<(Ticket, Message)>, reporter: Reporter) {
    let connection = match link.get().await {
        Ok(connection) => connection,
        Err(failure) => {
            return batch
                .iter()
                .for_each(|(ticket, _)| reporter.report(*ticket, Err(failure.clone())));
        }
    };
    let (mut parts, deadline) = (
        vec![batch.iter().collect::<Vec<_>>()],
        Instant::now() + link.timeout,
    );
    while let Some(part) = parts.pop() {
        let messages: Vec<_> = part.iter().map(|(_, message)| message).collect();
        let results = connection
            .publish(&link.broker.0, &messages, deadline)
            .await;
        let mut suspects = Vec::new();
        for (item, result) in part.into_iter().zip(results) {
            match result {
                Ok(()) => reporter.report(item.0, Ok(())),
                Err(Trouble::Closed(_)) if messages.len() > 1 => suspects.push(item),
                Err(Trouble::Closed(failure) | Trouble::Known(failure)) => {
                    reporter.report(item.0, Err(failure))
                }
            }
        }
        parts.extend(
            suspects
                .chunks(suspects.len().div_ceil(2).max(1))
                .map(Vec::from),
        );
    }
}

pub struct AmqpSink {
    link: Arc<Link<Server>>,
    cloudevents_source: Option<String>,
    _watch: AbortOnDropHandle<()>,
}

impl AmqpSink {
    pub fn new(settings: &Amqp, cloudevents_source: Option<String>) -> Result<Self> {
        let link = Link::new(Server(settings.clone()), settings.timeout);
        link.broker.builder()?;
        Ok(AmqpSink {
            _watch: link.watch(),
            link,
            cloudevents_source,
        })
    }
}

impl Sink for AmqpSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let mut messages = Vec::new();
        for (ticket, entry) in batch {
            match message(entry, self.cloudevents_source.as_deref()) {
                Ok(message) => messages.push((*ticket, message)),
                Err(error) => reporter.report(
                    *ticket,
                    Err(FailureKind::Block.because(format!("RabbitMQ: {error}"))),
                ),
            }
        }
        tokio::spawn(deliver(self.link.clone(), messages, reporter.clone()));
    }

    fn unreachable(&self) -> Option<String> {
        self.link.unreachable()
    }
}

pub async fn examine(settings: &Amqp) -> Result<String> {
    let link = Link::new(Server(settings.clone()), settings.timeout);
    link.get()
        .await
        .map_err(|failure| anyhow!(failure.reason))?;
    Ok("RabbitMQ answers and has the exchange; its bindings cannot be read over AMQP".into())
}
