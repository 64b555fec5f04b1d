//! The settings under `[destinations.NAME.http]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;

use super::Secret;

#[derive(Clone, PartialEq, Deserialize)]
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
    /// Set for a customer's endpoint, which may lead only to these networks and to public addresses.
    #[serde(skip)]
    pub allowed_networks: Option<Vec<IpNet>>,
}

impl Http {
    pub fn files(&self) -> Vec<&Path> {
        let secrets = self
            .url
            .iter()
            .chain(&self.bearer_token)
            .chain(self.headers.values())
            .chain(&self.signing_secrets);
        let secrets = secrets.chain(self.oauth2.as_ref().map(|oauth2| &oauth2.client_secret));
        let certificates = [&self.ca_file, &self.client_cert_file, &self.client_key_file];
        secrets
            .filter_map(Secret::file)
            .chain(certificates.into_iter().filter_map(Option::as_deref))
            .collect()
    }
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
            allowed_networks: None,
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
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
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    #[serde(alias = "client_secret_basic")]
    Basic,
    #[serde(alias = "client_secret_post")]
    Post,
}
