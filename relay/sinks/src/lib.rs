//! The sinks. Each sends entries and says what happened, and knows nothing of PostgreSQL.

#![deny(unsafe_code)]

#[cfg(feature = "amqp")]
mod amqp;
mod cloud_event;
mod headers;
mod http;
pub mod kafka;
#[cfg(any(feature = "amqp", feature = "nats"))]
mod link;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "sqs")]
mod sqs;

use std::sync::Arc;

use anyhow::{Context, Result};
use outbox_config::{Destination, Http, Target, not_built};
use outbox_delivery::Sink;

fn section(name: &str, target: Target) -> String {
    let kind = match target {
        Target::Kafka(_) => "kafka",
        Target::Http(_) => "http",
        Target::Nats(_) => "nats",
        Target::Amqp(_) => "amqp",
        Target::Sqs(_) => "sqs",
        Target::Stdout => "stdout",
    };
    format!("destinations.{name}.{kind}")
}

/// Checks the destination's settings and opens its sink. This must be called inside a Tokio
/// runtime. It does not wait for a connection, since sinks connect in the background.
#[allow(
    unreachable_patterns,
    reason = "the last arm is for a build that lacks a sink"
)]
pub fn open(name: &str, config: &Destination) -> Result<Arc<dyn Sink>> {
    config
        .check()
        .with_context(|| format!("destinations.{name}"))?;
    let (source, target) = (config.cloudevents_source.clone(), config.target()?);
    let open = || -> Result<Arc<dyn Sink>> {
        Ok(match target {
            Target::Kafka(kafka) => Arc::new(kafka::KafkaSink::new(kafka, source)?),
            Target::Http(http) => Arc::new(http::HttpSink::new(http, source)?),
            #[cfg(feature = "nats")]
            Target::Nats(nats) => Arc::new(nats::NatsSink::new(nats, source)?),
            #[cfg(feature = "amqp")]
            Target::Amqp(amqp) => Arc::new(amqp::AmqpSink::new(amqp, source)?),
            #[cfg(feature = "sqs")]
            Target::Sqs(sqs) => Arc::new(sqs::SqsSink::new(sqs, source)?),
            _ => return Err(not_built("that sink")),
        })
    };
    open().context(section(name, target))
}

fn http_of_endpoint(config: &Destination) -> Result<&Http> {
    config.check()?;
    match config.target()? {
        Target::Http(http) => Ok(http),
        _ => unreachable!("an endpoint is an HTTP destination"),
    }
}

/// Like [`open`], for the settings of a customer's endpoint, which belong to no section of the file.
pub fn open_endpoint(config: &Destination) -> Result<Arc<dyn Sink>> {
    Ok(Arc::new(http::HttpSink::new(
        http_of_endpoint(config)?,
        None,
    )?))
}

/// Like [`check`], for those settings.
pub fn check_endpoint(config: &Destination) -> Result<()> {
    http::check(http_of_endpoint(config)?)
}

/// Makes those checks of [`open`] that need no secret, no other file and no network.
#[allow(unreachable_patterns, reason = "as above")]
pub fn check(name: &str, config: &Destination) -> Result<()> {
    config
        .check()
        .with_context(|| format!("destinations.{name}"))?;
    let target = config.target()?;
    let checked = match target {
        Target::Kafka(kafka) => kafka::check(kafka),
        Target::Http(http) => http::check(http),
        Target::Stdout => Ok(()),
        #[cfg(feature = "nats")]
        Target::Nats(nats) => nats::servers(&nats.url.or_stand_in("nats://stand-in")).map(drop),
        #[cfg(feature = "amqp")]
        Target::Amqp(amqp) => amqp::address(&amqp.url.or_stand_in("amqp://stand-in")).map(drop),
        #[cfg(feature = "sqs")]
        Target::Sqs(sqs) => sqs::address(sqs).map(drop),
        _ => Err(not_built("that sink")),
    };
    checked.context(section(name, target))
}

/// Checks that NATS, RabbitMQ or SQS is ready to take entries, without sending any. On success,
/// returns a description of what was found, for `doctor` to print.
#[allow(unused_variables, reason = "only NATS can be asked about topics")]
pub async fn examine(target: Target<'_>, topics: &[String]) -> Result<String> {
    match target {
        #[cfg(feature = "nats")]
        Target::Nats(nats) => nats::examine(nats, topics).await,
        #[cfg(feature = "amqp")]
        Target::Amqp(amqp) => amqp::examine(amqp).await,
        #[cfg(feature = "sqs")]
        Target::Sqs(sqs) => sqs::examine(sqs).await,
        _ => Err(not_built("that sink")),
    }
}
