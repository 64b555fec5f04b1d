//! Stands in for the rest of this folder in a build without the feature `schema-registry`.

use std::time::{Duration, Instant};

use outbox_config::SchemaRegistry;
use outbox_delivery::{Entry, Failure};

use super::client::Client;
use super::record::Encoded;

pub enum Schemas {}

impl Schemas {
    pub fn new(_: &SchemaRegistry, _: Duration) -> anyhow::Result<Self> {
        Err(outbox_config::not_built("a schema registry"))
    }

    pub fn try_encode(&self, _: &Entry) -> Option<Encoded> {
        match *self {}
    }

    pub async fn encode(&self, _: &Entry, _: Instant, _: &Client) -> Result<Encoded, Failure> {
        match *self {}
    }
}
