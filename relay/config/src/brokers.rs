//! The settings under a destination's `nats`, `amqp` and `sqs`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Secret, check_duration};

fn ten_seconds() -> Duration {
    Duration::from_secs(10)
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    pub url: Secret,
    #[serde(with = "humantime_serde", default = "ten_seconds")]
    pub timeout: Duration,
    pub token: Option<Secret>,
    /// The contents of a NATS `.creds` file.
    pub credentials: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    pub client_cert_file: Option<PathBuf>,
    pub client_key_file: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Amqp {
    pub url: Secret,
    #[serde(default)]
    pub exchange: String,
    /// If true, an entry that the exchange routes to no queue counts as delivered.
    #[serde(default)]
    pub allow_unroutable: bool,
    #[serde(with = "humantime_serde", default = "ten_seconds")]
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
    pub client_cert_file: Option<PathBuf>,
    pub client_key_file: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sqs {
    pub queue_url: String,
    #[serde(with = "humantime_serde", default = "ten_seconds")]
    pub timeout: Duration,
    pub region: Option<String>,
    pub access_key_id: Option<Secret>,
    pub secret_access_key: Option<Secret>,
}

impl Nats {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.client_cert_file.is_some() == self.client_key_file.is_some(),
            "nats.client_cert_file and client_key_file go together"
        );
        check_duration("nats.timeout", self.timeout)
    }

    pub(crate) fn files(&self) -> Vec<&Path> {
        let secrets = [&self.url]
            .into_iter()
            .chain(&self.token)
            .chain(&self.credentials);
        let certificates = [&self.ca_file, &self.client_cert_file, &self.client_key_file];
        secrets
            .filter_map(Secret::file)
            .chain(certificates.into_iter().filter_map(Option::as_deref))
            .collect()
    }
}

impl Amqp {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.exchange.len() <= 255,
            "amqp.exchange must be at most 255 bytes"
        );
        ensure!(
            self.client_cert_file.is_some() == self.client_key_file.is_some(),
            "amqp.client_cert_file and client_key_file go together"
        );
        check_duration("amqp.timeout", self.timeout)
    }

    pub(crate) fn files(&self) -> Vec<&Path> {
        let certificates = [&self.ca_file, &self.client_cert_file, &self.client_key_file];
        self.url
            .file()
            .into_iter()
            .chain(certificates.into_iter().filter_map(Option::as_deref))
            .collect()
    }
}

impl Sqs {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.access_key_id.is_some() == self.secret_access_key.is_some(),
            "sqs.access_key_id and secret_access_key go together"
        );
        check_duration("sqs.timeout", self.timeout)
    }

    pub(crate) fn files(&self) -> Vec<&Path> {
        self.access_key_id
            .iter()
            .chain(&self.secret_access_key)
            .filter_map(Secret::file)
            .collect()
    }
}
