//! Encodes keys and JSON payloads with the latest schemas of a registry, in Confluent's wire format:
//! a zero byte, the schema's id in four bytes, and the value.
//!
//! An application may use a new field the moment that it has registered the schema. So an entry
//! that does not fit a remembered schema is not blocked until the registry has been asked again.

mod avro;
mod json;
mod registry;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use outbox_config::{SchemaFormat, SchemaRegistry};
use outbox_delivery::{Entry, Failure, FailureKind};

use super::client::Client;
use super::record::Encoded;
use registry::Registry;

/// How long a topic's schemas and its number of partitions are used before they are fetched again.
const LIFE: Duration = Duration::from_secs(10);

/// Says what in a value does not fit a schema. It never quotes the value, since it is logged.
type Misfit = String;

enum Rules {
    Avro(Box<avro::Avro>),
    Json(Box<json::JsonSchema>),
}

struct Schema {
    id: u32,
    rules: Rules,
}

impl Schema {
    fn parse(format: SchemaFormat, id: u32, text: &str) -> Result<Self> {
        let rules = match format {
            SchemaFormat::Avro => Rules::Avro(avro::Avro::parse(text)?.into()),
            SchemaFormat::Json => Rules::Json(json::JsonSchema::parse(text)?.into()),
        };
        Ok(Schema { id, rules })
    }

    fn encode(&self, json: &[u8]) -> Result<Vec<u8>, Misfit> {
        let mut framed = [&[0][..], &self.id.to_be_bytes()].concat();
        match &self.rules {
            Rules::Avro(avro) => avro.encode(json, &mut framed)?,
            Rules::Json(schema) => {
                schema.validate(json)?;
                framed.extend(json);
            }
        }
        Ok(framed)
    }

    /// A key is text. If the schema takes no string, the text is read as JSON, such as `42`.
    fn encode_key(&self, key: &str) -> Result<Vec<u8>, Misfit> {
        let as_string = serde_json::Value::from(key).to_string();
        self.encode(as_string.as_bytes()).or_else(|misfit| {
            match serde_json::from_str::<serde::de::IgnoredAny>(key) {
                Ok(_) => self.encode(key.as_bytes()),
                Err(_) => Err(misfit),
            }
        })
    }
}

/// A subject's schema, if it has one, or the reason why the relay cannot use it.
type Subject<T> = Result<Option<T>, Failure>;

struct Topic {
    value: Subject<Schema>,
    /// With the topic's number of partitions.
    key: Subject<(Schema, i32)>,
}

impl Topic {
    fn encode(&self, entry: &Entry) -> Result<Encoded, Failure> {
        let misfit = |part: &str, schema: &Schema, misfit: Misfit| {
            FailureKind::Block.because(format!(
                "the {part} does not fit schema {}: {misfit}",
                schema.id
            ))
        };
        let mut encoded = Encoded::default();
        // Bytes and tombstones need no schema, so they also go to a topic that uses Protobuf.
        if let (Some(payload), true) = (&entry.payload, entry.is_jsonb) {
            self.key.as_ref().map_err(Failure::clone)?;
            let missing = || format!("schema registry: there is no subject {}-value", entry.topic);
            let schema = self
                .value
                .as_ref()
                .map_err(Failure::clone)?
                .as_ref()
                .ok_or_else(|| FailureKind::Retry.because(missing()))?;
            encoded.payload = Some(
                schema
                    .encode(payload)
                    .map_err(|why| misfit("payload", schema, why))?,
            );
        }
        if let (Some(key), Ok(Some((schema, partitions)))) = (&entry.key, &self.key) {
            let bytes = schema
                .encode_key(key)
                .map_err(|why| misfit("key", schema, why))?;
            encoded.key = Some((bytes, super::partitioner::of_key(key, *partitions)));
        }
        Ok(encoded)
    }
}

/// The result of the latest fetch, and when that fetch began.
type Fetched = Option<(Instant, Result<Topic, Failure>)>;

pub struct Schemas {
    registry: Registry,
    /// A topic's lock is held while it is fetched, so that one fetch serves all who wait.
    topics: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Fetched>>>>,
}

impl Schemas {
    pub fn new(settings: &SchemaRegistry, timeout: Duration) -> Result<Self> {
        Ok(Schemas {
            registry: Registry::new(settings, timeout)?,
            topics: Mutex::default(),
        })
    }

    /// Encodes the entry if it fits schemas that were fetched lately.
    pub fn try_encode(&self, entry: &Entry) -> Option<Encoded> {
        let topics = self.topics.lock().unwrap();
        let fetched = topics.get(&*entry.topic)?.try_lock().ok()?;
        let (at, topic) = fetched.as_ref()?;
        topic
            .as_ref()
            .ok()
            .filter(|_| at.elapsed() < LIFE)?
            .encode(entry)
            .ok()
    }

    /// Encodes the entry with schemas that were fetched at `since` or later.
    pub async fn encode(
        &self,
        entry: &Entry,
        since: Instant,
        client: &Client,
    ) -> Result<Encoded, Failure> {
        let known = self
            .topics
            .lock()
            .unwrap()
            .entry(entry.topic.to_string())
            .or_default()
            .clone();
        let mut fetched = known.lock().await;
        let current = match fetched.take().filter(|(at, _)| *at >= since) {
            Some(current) => current,
            None => (Instant::now(), self.fetch(&entry.topic, client).await),
        };
        let (_, topic) = fetched.insert(current);
        topic.as_ref().map_err(Failure::clone)?.encode(entry)
    }

    async fn fetch(&self, topic: &str, client: &Client) -> Result<Topic, Failure> {
        let (value, key) = tokio::try_join!(
            self.registry.latest(format!("{topic}-value")),
            self.registry.latest(format!("{topic}-key")),
        )?;
        let key = match key {
            Ok(Some(schema)) => Ok(Some((schema, client.partitions(topic).await?))),
            Ok(None) => Ok(None),
            Err(unusable) => Err(unusable),
        };
        Ok(Topic { value, key })
    }
}
