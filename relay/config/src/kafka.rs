//! The settings under `[destinations.NAME.kafka]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::{Table, Value};

use super::Secret;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Kafka {
    pub brokers: String,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub timestamp: Timestamp,
    /// Sign in to Amazon MSK with IAM.
    pub aws_iam: bool,
    pub schema_registry: Option<SchemaRegistry>,
    pub properties: Properties,
}

impl Kafka {
    pub fn files(&self) -> Vec<&Path> {
        let mut files = Vec::new();
        for (name, value) in &self.properties.0 {
            files.extend(match value {
                Secret::Plain(path) if name.ends_with(".location") => Some(Path::new(path)),
                secret => secret.file(),
            });
        }
        if let Some(registry) = &self.schema_registry {
            let secrets = [
                Some(&registry.url),
                registry.username.as_ref(),
                registry.password.as_ref(),
            ];
            files.extend(secrets.into_iter().flatten().filter_map(Secret::file));
            files.extend(registry.ca_file.as_deref());
        }
        files
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SchemaRegistry {
    pub url: Secret,
    pub format: SchemaFormat,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SchemaFormat {
    Avro,
    Json,
}

/// Where a record's timestamp comes from.
#[derive(Clone, Default, PartialEq, Deserialize)]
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
            aws_iam: false,
            schema_registry: None,
            properties: Properties::default(),
        }
    }
}

/// librdkafka's properties, by their dotted names. TOML reads an unquoted `linger.ms = 5` as nested
/// tables. Those are flattened again, so the name works with or without quotes.
#[derive(Clone, Default, PartialEq, Deserialize)]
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
