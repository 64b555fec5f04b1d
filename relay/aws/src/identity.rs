//! Finds the credentials and the region as AWS's own tools do: in variables, files, or the role of
//! the pod, task or instance.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use tokio::sync::Mutex;

/// Credentials that expire sooner than this are fetched anew, so that no token is short-lived for
/// no reason. Those that do not expire are read each time, since their file may have changed.
const MARGIN: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(10);

static KNOWN: LazyLock<Mutex<Option<Credentials>>> = LazyLock::new(Mutex::default);

/// The region in a name such as `shop.c1.eu-west-1.rds.amazonaws.com` or
/// `b-1.shop.c2.kafka.eu-west-1.amazonaws.com`.
fn region_in(host: &str) -> Option<&str> {
    let (own, _) = host.split_once(".amazonaws.com")?;
    own.rsplit('.').find(|label| *label != "rds")
}

async fn load(region: Option<&str>) -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https();
    let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http);
    match region {
        Some(region) => loader.region(Region::new(region.to_owned())).load().await,
        None => loader.load().await,
    }
}

/// The credentials, and the region of the server with this name.
pub async fn find(host: &str) -> Result<(Credentials, String)> {
    let finding = async {
        let mut known = KNOWN.lock().await;
        known.take_if(|known| {
            known
                .expiry()
                .is_none_or(|at| at < SystemTime::now() + MARGIN)
        });
        if let (Some(credentials), Some(region)) = (&*known, region_in(host)) {
            return Ok((credentials.clone(), region.into()));
        }
        let config = load(region_in(host)).await;
        let region = config
            .region()
            .context("the host's name has no region; set AWS_REGION")?;
        let credentials = match known.clone() {
            Some(credentials) => credentials,
            None => {
                config
                    .credentials_provider()
                    .context("no provider")?
                    .provide_credentials()
                    .await?
            }
        };
        Ok((known.insert(credentials).clone(), region.to_string()))
    };
    let found: Result<_> = tokio::time::timeout(TIMEOUT, finding).await?;
    found.context("cannot get AWS credentials")
}
