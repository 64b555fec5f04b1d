//! Tokens for signing in to Amazon RDS and MSK with IAM. A token is a presigned URL, so making one
//! takes no call to AWS.

#![forbid(unsafe_code)]

mod identity;

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::{Builder, Runtime};

const LIFE: Duration = Duration::from_secs(900);
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Looking for credentials reads files and certificates, which must not hold up delivery. And
/// librdkafka asks for tokens on threads that have no runtime.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    runtime.expect("cannot start a thread")
});

/// A password that is good for opening a connection within the next minutes.
pub async fn rds_token(host: &str, port: u16, user: &str) -> Result<String> {
    let name = host.to_owned();
    let (credentials, region) = RUNTIME
        .spawn(async move { identity::find(&name).await })
        .await??;
    let user = utf8_percent_encode(user, IN_QUERY);
    let url = format!("https://{host}:{port}/?Action=connect&DBUser={user}");
    Ok(presign(url, "rds-db", &region, credentials)?.split_off("https://".len()))
}

/// A token for SASL's OAUTHBEARER, and when it expires. This blocks the thread.
pub fn msk_token(broker: &str) -> Result<(String, SystemTime)> {
    let (credentials, region) = RUNTIME.block_on(identity::find(broker))?;
    // A token ends with the credentials that have signed it.
    let longest = SystemTime::now() + LIFE;
    let expires_at = credentials.expiry().map_or(longest, |at| at.min(longest));
    let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let url = presign(url, "kafka-cluster", &region, credentials)?;
    let agent = concat!("&User-Agent=outbox-relay%2F", env!("CARGO_PKG_VERSION"));
    Ok((BASE64_URL_SAFE_NO_PAD.encode(url + agent), expires_at))
}

fn presign(
    mut url: String,
    service: &str,
    region: &str,
    credentials: Credentials,
) -> Result<String> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(LIFE);
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;
    let request = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::empty())?;
    let (instructions, _) = sign(request, &parameters.into())?.into_parts();
    // With the signature last, a token is equal to that of AWS's own library for Python.
    let mut added = instructions.params().to_vec();
    added.sort_by_key(|(name, _)| *name == "X-Amz-Signature");
    for (name, value) in added {
        url += &format!("&{name}={}", utf8_percent_encode(&value, IN_QUERY));
    }
    Ok(url)
}
