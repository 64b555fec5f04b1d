//! The settings under `[endpoints]`, which apply to each customer's endpoint.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer};

use super::{Destination, Http, Secret};

/// Smaller than a destination's usual limit, because hundreds of endpoints are served at once.
const IN_FLIGHT: ByteSize = ByteSize::kib(256);
const CREDENTIALS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];
const GONE: u16 = 410;

/// It has the keys of [`Http`], but for the URL and the credentials.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Endpoints {
    #[serde(deserialize_with = "networks")]
    allowed_networks: Vec<IpNet>,
    #[serde(with = "humantime_serde")]
    pub disable_after: Duration,
    pub max_active: usize,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    concurrency: usize,
    rate_limit: Option<f64>,
    headers: BTreeMap<String, String>,
    ca_file: Option<PathBuf>,
    quote_responses: bool,
    done_statuses: Vec<u16>,
    not_yet_statuses: Vec<u16>,
    retry_statuses: Vec<u16>,
    block_statuses: Vec<u16>,
    outage_statuses: Vec<u16>,
}

impl Default for Endpoints {
    fn default() -> Self {
        let http = Http::default();
        Endpoints {
            allowed_networks: Vec::new(),
            disable_after: Duration::from_secs(3 * 24 * 3600),
            max_active: 256,
            timeout: http.timeout,
            concurrency: 8,
            rate_limit: None,
            headers: BTreeMap::new(),
            ca_file: None,
            quote_responses: http.quote_responses,
            done_statuses: Vec::new(),
            not_yet_statuses: Vec::new(),
            retry_statuses: Vec::new(),
            block_statuses: Vec::new(),
            outage_statuses: Vec::new(),
        }
    }
}

fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let parse = |text: String| {
        text.parse().map_err(|_| {
            serde::de::Error::custom(format!(
                "{text} is no network; write one as 10.2.0.0/16, or one address as 10.2.0.7/32"
            ))
        })
    };
    let texts = Vec::<String>::deserialize(deserializer)?;
    texts.into_iter().map(parse).collect()
}

impl Endpoints {
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=10_000).contains(&self.max_active),
            "max_active must be between 1 and 10000"
        );
        let hundred_years = Duration::from_secs(100 * 365 * 24 * 3600);
        ensure!(
            (Duration::from_secs(1)..=hundred_years).contains(&self.disable_after),
            "disable_after must be between a second and 99 years"
        );
        for name in self.headers.keys() {
            ensure!(
                !CREDENTIALS.contains(&&*name.to_lowercase()),
                "headers.{name} would go to every customer; give it to outbox.set_endpoint instead"
            );
        }
        Ok(())
    }

    /// The settings of one endpoint. Its own headers win over those of the section.
    pub fn destination(
        &self,
        url: &str,
        signing_secrets: &[String],
        headers: &BTreeMap<String, String>,
    ) -> Destination {
        let plain = |text: &String| Secret::Plain(text.clone());
        let headers = self.headers.iter().chain(headers);
        let mut http = Http {
            url: Some(Secret::Plain(url.into())),
            signing_secrets: signing_secrets.iter().map(plain).collect(),
            headers: headers
                .map(|(name, value)| (name.to_lowercase(), plain(value)))
                .collect(),
            allowed_networks: Some(self.allowed_networks.clone()),
            timeout: self.timeout,
            concurrency: self.concurrency,
            rate_limit: self.rate_limit,
            ca_file: self.ca_file.clone(),
            quote_responses: self.quote_responses,
            done_statuses: self.done_statuses.clone(),
            not_yet_statuses: self.not_yet_statuses.clone(),
            retry_statuses: self.retry_statuses.clone(),
            block_statuses: self.block_statuses.clone(),
            outage_statuses: self.outage_statuses.clone(),
            ..Http::default()
        };
        // A 410 is about the endpoint, so its entry waits for the resume and is not blocked.
        let others = [
            &http.done_statuses,
            &http.not_yet_statuses,
            &http.retry_statuses,
            &http.block_statuses,
        ];
        if !others.iter().any(|statuses| statuses.contains(&GONE)) {
            http.outage_statuses.push(GONE);
        }
        Destination {
            http: Some(http),
            max_in_flight_bytes: IN_FLIGHT,
            ..Destination::default()
        }
    }
}
