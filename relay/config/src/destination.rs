//! The settings under `[destinations.NAME]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use toml::{Table, Value};

use super::{Secret, check_duration};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Destination {
    batch_size: Option<usize>,
    pub max_in_flight_bytes: ByteSize,
    pub cloudevents_source: Option<String>,
    pub(crate) kafka: Option<Kafka>,
    http: Option<Http>,
}

impl Default for Destination {
    fn default() -> Self {
        Destination {
            batch_size: None,
            max_in_flight_bytes: ByteSize::mib(16),
            cloudevents_source: None,
            kafka: None,
            http: None,
        }
    }
}

pub enum Target<'a> {
    Kafka(&'a Kafka),
    Http(&'a Http),
}

impl Destination {
    pub fn target(&self) -> Result<Target<'_>> {
        match (&self.kafka, &self.http) {
            (Some(kafka), None) => Ok(Target::Kafka(kafka)),
            (None, Some(http)) => Ok(Target::Http(http)),
            _ => bail!("needs either a kafka or an http section, and only one of them"),
        }
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size
            .unwrap_or(if self.kafka.is_some() { 1000 } else { 100 })
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            (1..=100_000).contains(&self.batch_size()),
            "batch_size must be between 1 and 100000"
        );
        let range = ByteSize::kib(64)..=ByteSize::gib(4);
        ensure!(
            range.contains(&self.max_in_flight_bytes),
            "max_in_flight_bytes must be between 64 KiB and 4 GiB"
        );
        ensure!(
            self.cloudevents_source.as_deref() != Some(""),
            "cloudevents_source must not be empty"
        );
        match self.target()? {
            Target::Kafka(kafka) => {
                ensure!(!kafka.brokers.trim().is_empty(), "kafka.brokers is missing");
                check_duration("kafka.timeout", kafka.timeout)
            }
            Target::Http(http) => {
                ensure!(
                    (1..=10_000).contains(&http.concurrency),
                    "http.concurrency must be between 1 and 10000"
                );
                ensure!(
                    http.rate_limit.is_none_or(|rate| rate >= 0.001),
                    "http.rate_limit must be at least 0.001 a second"
                );
                check_duration("http.timeout", http.timeout)
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Kafka {
    pub brokers: String,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub timestamp: Timestamp,
    pub properties: Properties,
}

/// Where a record's timestamp comes from.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timestamp {
    #[default]
    Sent,
    Enqueued,
    Header(String),
}

impl Default for Kafka {
    fn default() -> Self {
        Kafka {
            brokers: String::new(),
            timeout: Duration::from_secs(10),
            timestamp: Timestamp::default(),
            properties: Properties::default(),
        }
    }
}

/// librdkafka's properties. TOML reads an unquoted `linger.ms = 5` as nested tables; both spellings work.
#[derive(Default, Deserialize)]
#[serde(try_from = "Table")]
pub struct Properties(pub BTreeMap<String, Secret>);

impl TryFrom<Table> for Properties {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let mut properties = BTreeMap::new();
        let mut todo: Vec<(String, Value)> = table.into_iter().collect();
        while let Some((name, value)) = todo.pop() {
            match (Secret::try_from(value.clone()), value) {
                (Ok(secret), _) => _ = properties.insert(name, secret),
                (_, Value::Table(table)) => todo.extend(
                    table
                        .into_iter()
                        .map(|(key, value)| (format!("{name}.{key}"), value)),
                ),
                (_, Value::Array(_)) => {
                    return Err(format!(
                        "{name} must be a string, with commas between its items"
                    ));
                }
                (_, scalar) => _ = properties.insert(name, Secret::Plain(scalar.to_string())),
            }
        }
        Ok(Properties(properties))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Http {
    pub url: Option<Secret>,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub concurrency: usize,
    pub rate_limit: Option<f64>,
    pub headers: BTreeMap<String, Secret>,
    pub bearer_token: Option<Secret>,
    pub oauth2: Option<OAuth2>,
    #[serde(deserialize_with = "Secret::one_or_more")]
    pub signing_secrets: Vec<Secret>,
    pub ca_file: Option<PathBuf>,
    pub client_cert_file: Option<PathBuf>,
    pub client_key_file: Option<PathBuf>,
    pub quote_responses: bool,
    pub done_statuses: Vec<u16>,
    pub not_yet_statuses: Vec<u16>,
    pub retry_statuses: Vec<u16>,
    pub block_statuses: Vec<u16>,
    pub outage_statuses: Vec<u16>,
}

impl Default for Http {
    fn default() -> Self {
        Http {
            url: None,
            timeout: Duration::from_secs(10),
            concurrency: 32,
            rate_limit: None,
            headers: BTreeMap::new(),
            bearer_token: None,
            oauth2: None,
            signing_secrets: Vec::new(),
            ca_file: None,
            client_cert_file: None,
            client_key_file: None,
            quote_responses: true,
            done_statuses: Vec::new(),
            not_yet_statuses: Vec::new(),
            retry_statuses: Vec::new(),
            block_statuses: Vec::new(),
            outage_statuses: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Secret,
    #[serde(default)]
    pub client_auth: ClientAuth,
    pub scope: Option<String>,
    /// More fields for the token request, such as `audience`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}

/// Where the client's id and secret go in a token request.
#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    #[serde(alias = "client_secret_basic")]
    Basic,
    #[serde(alias = "client_secret_post")]
    Post,
}
