//! The sinks. Each sends entries and says what happened, and knows nothing of PostgreSQL.

#![deny(unsafe_code)]

mod cloud_event;
mod http;
pub mod kafka;

use anyhow::{Context, Result};
use outbox_config::{Destination, Target};
use outbox_delivery::{Reporter, Sink};

/// Checks the destination's settings. It needs a runtime, and connects in the background.
pub fn open(name: &str, config: &Destination, reporter: Reporter) -> Result<Box<dyn Sink>> {
    let source = config.cloudevents_source.clone();
    Ok(match config.target()? {
        Target::Kafka(kafka) => Box::new(
            kafka::KafkaSink::new(kafka, source, reporter)
                .context(format!("destinations.{name}.kafka"))?,
        ),
        Target::Http(http) => Box::new(
            http::HttpSink::new(http, source, reporter)
                .context(format!("destinations.{name}.http"))?,
        ),
    })
}
