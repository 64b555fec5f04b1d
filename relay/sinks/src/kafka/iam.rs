//! Signing in to Amazon MSK with IAM.
//!
//! librdkafka asks for a new token when four fifths of the last one's life have passed. It then
//! signs in again on each connection whose session ends.

use std::error::Error;
use std::ffi::CString;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rdkafka::client::{Client, ClientContext, OAuthToken};
use rdkafka::{ClientConfig, bindings};

/// librdkafka hands this property's value to the callback that makes tokens.
const HINT: &str = "sasl.oauthbearer.config";
const BEFORE_BROKER: &str = "aws_iam ";
const PRINCIPAL: &str = "outbox-relay";

#[cfg(feature = "aws-iam")]
use outbox_aws::msk_token;

#[cfg(not(feature = "aws-iam"))]
fn msk_token(_: &str) -> Result<(String, SystemTime)> {
    Err(outbox_config::not_built("AWS IAM"))
}

pub fn configure(config: &mut ClientConfig, brokers: &str) -> Result<()> {
    ensure!(
        cfg!(feature = "aws-iam"),
        outbox_config::not_built("AWS IAM")
    );
    config
        .set("security.protocol", "SASL_SSL")
        .set("sasl.mechanisms", "OAUTHBEARER")
        .set(HINT, format!("{BEFORE_BROKER}{brokers}"));
    Ok(())
}

fn token(hint: Option<&str>) -> Result<OAuthToken> {
    let brokers = hint.and_then(|hint| hint.strip_prefix(BEFORE_BROKER));
    let brokers =
        brokers.context("OAUTHBEARER needs aws_iam, or sasl.oauthbearer.method = oidc")?;
    let (token, expires_at) = msk_token(brokers)?;
    Ok(OAuthToken {
        token,
        principal_name: PRINCIPAL.into(),
        lifetime_ms: expires_at
            .duration_since(SystemTime::UNIX_EPOCH)?
            .as_millis() as i64,
    })
}

/// For a producer's callback.
pub fn renew(hint: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
    token(hint).map_err(|error| format!("{error:#}").into())
}

/// For an admin client, whose callback the rdkafka crate never runs. This blocks the thread.
#[allow(unsafe_code)]
pub fn sign_in_once(client: &Client<impl ClientContext>, config: &ClientConfig) -> Result<()> {
    let hint = config.get(HINT);
    let made = std::thread::scope(|scope| scope.spawn(|| token(hint)).join());
    let made = made.expect("a panic ends the process")?;
    let (token, principal) = (
        CString::new(made.token)?,
        CString::new(made.principal_name)?,
    );
    let mut error = [0; 256];
    // SAFETY: the handle and the strings are alive, there are no extensions, and `error` has the
    // given length. librdkafka copies the strings.
    let result = unsafe {
        bindings::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            made.lifetime_ms,
            principal.as_ptr(),
            std::ptr::null_mut(),
            0,
            error.as_mut_ptr(),
            error.len(),
        )
    };
    ensure!(
        result as i32 == 0,
        "librdkafka has refused the token: {result:?}"
    );
    Ok(())
}
