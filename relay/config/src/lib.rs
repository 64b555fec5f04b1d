//! The relay's settings. Flags override `OUTBOX_*` variables, which override the file.

#![forbid(unsafe_code)]

mod admin;
mod brokers;
mod database;
mod destination;
mod file;
mod http;
mod kafka;
mod secret;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

pub use admin::{Admin, Console};
pub use brokers::{Amqp, Nats, Sqs};
pub use database::Database;
pub use destination::{Destination, Target};
pub use file::stamp;
pub use http::{ClientAuth, Http, OAuth2};
pub use kafka::{Kafka, Timestamp};
pub use secret::Secret;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    database_url: Option<Secret>,
    database_password: Option<Secret>,
    databases: BTreeMap<String, Database>,
    #[serde(with = "humantime_serde")]
    pub database_timeout: Duration,
    pub database_connections: usize,
    pub listen: Option<SocketAddr>,
    pub worker: Option<String>,
    #[serde(with = "humantime_serde")]
    pub shutdown_timeout: Duration,
    pub log_format: LogFormat,
    pub log_level: String,
    pub runbook: String,
    pub admin: Option<Admin>,
    pub destinations: BTreeMap<String, Destination>,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            database_url: None,
            database_password: None,
            databases: BTreeMap::new(),
            database_timeout: Duration::from_secs(10),
            database_connections: 4,
            listen: None,
            worker: None,
            shutdown_timeout: Duration::from_secs(5),
            log_format: LogFormat::Text,
            log_level: "info".into(),
            runbook: "docs/blocked-entries.md".into(),
            admin: None,
            destinations: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

/// The flags that every command takes.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct CommonFlags {
    /// A TOML file with the settings
    #[arg(long, env = "OUTBOX_CONFIG", global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A URL or key=value string as psql takes it; the PG* variables fill the gaps
    #[arg(
        long,
        env = "OUTBOX_DATABASE_URL",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    database_url: Option<String>,
    /// Only this one of the file's [databases]
    #[arg(long, env = "OUTBOX_DATABASE", global = true, value_name = "NAME")]
    database: Option<String>,
    /// A file that holds the database password
    #[arg(
        long,
        env = "OUTBOX_DATABASE_PASSWORD_FILE",
        global = true,
        value_name = "FILE"
    )]
    database_password_file: Option<PathBuf>,
}

/// Serve the destination 'default' without a file.
#[derive(Clone, Default, clap::Args)]
pub struct KafkaFlags {
    /// Deliver the destination 'default' to these brokers
    #[arg(long, env = "OUTBOX_KAFKA_BROKERS", value_name = "HOST:PORT,...")]
    kafka_brokers: Option<String>,
    /// A librdkafka property for 'default'; repeat for more
    #[arg(long, value_name = "NAME=VALUE")]
    kafka_property: Vec<String>,
}

#[derive(Clone, Default, clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub kafka: KafkaFlags,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, env = "OUTBOX_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    /// The name on this relay's leases [default: host and process id]
    #[arg(long, env = "OUTBOX_WORKER", value_name = "NAME")]
    pub worker: Option<String>,
    /// How log lines are written [default: text]
    #[arg(long, env = "OUTBOX_LOG_FORMAT")]
    pub log_format: Option<LogFormat>,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "OUTBOX_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<String>,
}

impl Config {
    pub fn load(common: CommonFlags, run: RunFlags) -> Result<Self> {
        let mut config: Config = common
            .config
            .as_deref()
            .map(file::read)
            .transpose()?
            .unwrap_or_default();
        config.database_url = common
            .database_url
            .filter(|url| !url.is_empty())
            .map(Secret::Plain)
            .or(config.database_url);
        config.database_password = common
            .database_password_file
            .map(Secret::File)
            .or(config.database_password);
        config.listen = run.listen.or(config.listen);
        config.worker = run.worker.or(config.worker);
        config.log_format = run.log_format.unwrap_or(config.log_format);
        config.log_level = run.log_level.unwrap_or(config.log_level);
        config.apply(run.kafka)?;
        config.choose_database(common.database)?;

        ensure!(
            (1..=100).contains(&config.database_connections),
            "database_connections must be between 1 and 100"
        );
        check_duration("database_timeout", config.database_timeout)?;
        check_duration("shutdown_timeout", config.shutdown_timeout)?;
        ensure!(
            config.worker.as_ref().is_none_or(|name| name.len() <= 255),
            "worker must be at most 255 bytes"
        );
        for (name, destination) in &config.destinations {
            destination
                .check()
                .with_context(|| format!("destinations.{name}"))?;
        }
        Ok(config)
    }

    fn choose_database(&mut self, only: Option<String>) -> Result<()> {
        let has_admin_url = self
            .admin
            .as_ref()
            .is_some_and(|admin| admin.database_url.is_some());
        ensure!(
            self.databases.is_empty() || (self.database_url.is_none() && !has_admin_url),
            "[databases] takes the place of database_url, admin.database_url and OUTBOX_DATABASE_URL; set only one kind"
        );
        for (name, database) in &self.databases {
            ensure!(
                !name.is_empty()
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
                "databases.{name:?}: a name may have only letters, digits, - and _"
            );
            ensure!(database.url.is_some(), "databases.{name}.url is missing");
        }
        if let Some(only) = only {
            ensure!(
                self.databases.contains_key(&only),
                "--database: the settings have no [databases.{only}]"
            );
            self.databases.retain(|name, _| *name == only);
        }
        Ok(())
    }

    /// At least one.
    pub fn databases(&self) -> Vec<Database> {
        if self.databases.is_empty() {
            return vec![Database {
                name: None,
                url: self.database_url.clone(),
                password: self.database_password.clone(),
                admin_url: self
                    .admin
                    .as_ref()
                    .and_then(|admin| admin.database_url.clone()),
            }];
        }
        let named = |(name, database): (&String, &Database)| Database {
            name: Some(name.clone()),
            password: database.password.clone().or(self.database_password.clone()),
            ..database.clone()
        };
        self.databases.iter().map(named).collect()
    }

    fn apply(&mut self, flags: KafkaFlags) -> Result<()> {
        if flags.kafka_brokers.is_none() && flags.kafka_property.is_empty() {
            return Ok(());
        }
        let kafka = self
            .destinations
            .entry("default".into())
            .or_default()
            .kafka
            .get_or_insert_default();
        if let Some(brokers) = flags.kafka_brokers {
            kafka.brokers = brokers;
        }
        for property in flags.kafka_property {
            let (name, value) = property
                .split_once('=')
                .context("--kafka-property must be NAME=VALUE")?;
            kafka
                .properties
                .0
                .insert(name.trim().into(), Secret::Plain(value.into()));
        }
        Ok(())
    }
}

fn check_duration(name: &str, duration: Duration) -> Result<()> {
    ensure!(
        (Duration::from_millis(10)..=Duration::from_secs(3600)).contains(&duration),
        "{name} must be between 10ms and 1h"
    );
    Ok(())
}
