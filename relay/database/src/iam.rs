//! Signing in to Amazon RDS with IAM.

use anyhow::{Context, Result};
use tokio_postgres::config::SslMode;

use crate::servers::Server;

/// Gives the server a new token as its password. RDS checks a token only when a connection opens,
/// so nothing has to be renewed while it lasts.
pub async fn sign_in(server: &mut Server) -> Result<()> {
    let user = server
        .config
        .get_user()
        .context("AWS IAM needs a user in the database's URL")?;
    let token = token(&server.host, server.port, user).await?;
    server.config.password(token);
    // The token is sent as it is, so by default it must not travel unencrypted.
    if server.config.get_ssl_mode() == SslMode::Prefer {
        server.config.ssl_mode(SslMode::Require);
    }
    Ok(())
}

#[cfg(feature = "aws-iam")]
use outbox_aws::rds_token as token;

#[cfg(not(feature = "aws-iam"))]
async fn token(_: &str, _: u16, _: &str) -> Result<String> {
    Err(crate::Unusable(outbox_config::not_built("AWS IAM").to_string()).into())
}
