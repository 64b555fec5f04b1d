//! The relay's settings. Flags override `OUTBOX_*` variables, which override the file.

#![forbid(unsafe_code)]

mod admin;
mod brokers;
mod database;
mod destination;
mod endpoints;
mod file;
mod flags;
mod http;
mod kafka;
mod secret;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

pub use admin::{Admin, Console};
pub use brokers::{Amqp, Nats, Sqs};
pub use database::Database;
pub use destination::{Destination, Target};
pub use endpoints::Endpoints;
pub use file::{parse, read_text, stamp};
pub use flags::{CommonFlags, KafkaFlags, LogFormat, RunFlags};
pub use http::{ClientAuth, Http, OAuth2};
pub use kafka::{Kafka, SchemaFormat, SchemaRegistry, Timestamp};
pub use secret::Secret;

/// The destination that flags can serve without a file.
pub const DEFAULT_DESTINATION: &str = "default";

/// The flags of `run --stdout`.
#[derive(Clone, Copy, PartialEq)]
pub struct Printing {
    pub force: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    database_url: Option<Secret>,
    database_password: Option<Secret>,
    database_aws_iam: bool,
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
    pub endpoints: Option<Endpoints>,
    #[serde(skip)]
    pub printing: Option<Printing>,
    /// The names of the file's settings that a flag or an environment variable has overridden.
    #[serde(skip)]
    overridden: Vec<&'static str>,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            database_url: None,
            database_password: None,
            database_aws_iam: false,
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
            endpoints: None,
            printing: None,
            overridden: Vec::new(),
        }
    }
}

impl Config {
    pub fn load(common: CommonFlags, run: RunFlags) -> Result<Self> {
        let mut config: Config = common
            .config
            .as_deref()
            .map(file::read)
            .transpose()?
            .unwrap_or_default();
        let url = common.database_url.filter(|url| !url.is_empty());
        let changes = [
            prefer(url.map(Secret::Plain), &mut config.database_url).then_some("database_url"),
            prefer(
                common.database_password_file.map(Secret::File),
                &mut config.database_password,
            )
            .then_some("database_password"),
            prefer(run.listen, &mut config.listen).then_some("listen"),
            prefer(run.worker, &mut config.worker).then_some("worker"),
        ];
        config.overridden.extend(changes.into_iter().flatten());
        config.database_aws_iam |= common.database_aws_iam;
        config.log_format = run.log_format.unwrap_or(config.log_format);
        config.log_level = run.log_level.unwrap_or(config.log_level);
        config.apply_kafka_flags(run.kafka)?;
        config.choose_database(common.database)?;
        if run.stdout {
            config.print_only(Printing { force: run.force })?;
        }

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
        Ok(config)
    }

    /// Like `load`, but prints the warnings to stderr. For one-off commands, which have no log.
    pub fn load_and_warn(common: CommonFlags, run: RunFlags) -> Result<Self> {
        let config = Self::load(common, run)?;
        config
            .warnings()
            .for_each(|warning| eprintln!("warning: {warning}"));
        Ok(config)
    }

    /// One warning for each overridden setting. A variable that was left exported by mistake can
    /// send one database's entries to the sink of another database.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let warning = |name| format!("a flag or an OUTBOX_ variable overrides the file's {name}");
        self.overridden.iter().map(warning)
    }

    /// Validates `[databases]`. If `--database` gave a name, drops all the other databases.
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

    /// The databases to use, of which there is always at least one. Without a `[databases]`
    /// section, the top-level settings describe a single database that has no name.
    pub fn databases(&self) -> Vec<Database> {
        if self.databases.is_empty() {
            return vec![Database {
                name: None,
                url: self.database_url.clone(),
                password: self.database_password.clone(),
                aws_iam: Some(self.database_aws_iam),
                admin_url: self
                    .admin
                    .as_ref()
                    .and_then(|admin| admin.database_url.clone()),
            }];
        }
        let named = |(name, database): (&String, &Database)| Database {
            name: Some(name.clone()),
            password: database.password.clone().or(self.database_password.clone()),
            aws_iam: database.aws_iam.or(Some(self.database_aws_iam)),
            ..database.clone()
        };
        self.databases.iter().map(named).collect()
    }

    /// The database of a command that works on only one.
    pub fn only_database(&self) -> Result<Database> {
        let mut databases = self.databases();
        ensure!(
            databases.len() == 1,
            "the settings have several databases; name one with --database"
        );
        Ok(databases.remove(0))
    }

    /// Replaces all that the file would serve, so that a relay which prints sends nothing anywhere.
    fn print_only(&mut self, printing: Printing) -> Result<()> {
        self.only_database()?;
        if !self.destinations.is_empty() || self.endpoints.is_some() {
            self.overridden.push("destinations and endpoints");
        }
        let printed = Destination {
            stdout: true,
            ..Destination::default()
        };
        self.destinations = [(DEFAULT_DESTINATION.into(), printed)].into();
        self.endpoints = None;
        self.printing = Some(printing);
        Ok(())
    }

    /// Applies the `--kafka-*` flags to the destination `default`, and adds that destination if the
    /// file has none.
    fn apply_kafka_flags(&mut self, flags: KafkaFlags) -> Result<()> {
        if flags.kafka_brokers.is_none() && flags.kafka_property.is_empty() {
            return Ok(());
        }
        let kafka = self
            .destinations
            .entry(DEFAULT_DESTINATION.into())
            .or_default()
            .kafka
            .get_or_insert_default();
        if let Some(brokers) = flags.kafka_brokers {
            if !kafka.brokers.is_empty() && kafka.brokers != brokers {
                self.overridden.push("destinations.default.kafka.brokers");
            }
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

/// Overrides the file's `setting` with the value of a flag or variable, if one was `given`. Returns
/// whether the file had a different value.
fn prefer<T: PartialEq>(given: Option<T>, setting: &mut Option<T>) -> bool {
    let differs = given.is_some() && setting.is_some() && given != *setting;
    *setting = given.or(setting.take());
    differs
}

fn check_duration(name: &str, duration: Duration) -> Result<()> {
    ensure!(
        (Duration::from_millis(10)..=Duration::from_secs(3600)).contains(&duration),
        "{name} must be between 10ms and 1h"
    );
    Ok(())
}

/// The error for a setting that needs a feature which this build lacks.
pub fn not_built(feature: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "this relay was built without {feature}; use a package, or build with --features full"
    )
}
