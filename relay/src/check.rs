//! `outbox-relay check`: validates the settings as far as is possible without reading secrets or
//! using the network.

use anyhow::{Context, Result, ensure};
use outbox_config::Config;

pub fn log_level(config: &Config) -> Result<tracing::Level> {
    config
        .log_level
        .parse()
        .ok()
        .context("log_level must be error, warn, info or debug")
}

/// Checks the requirements that `run` has of the settings, and that other commands do not have.
pub fn runnable(config: &Config) -> Result<()> {
    log_level(config)?;
    ensure!(
        !config.destinations.is_empty() || config.endpoints.is_some(),
        "no destination to serve; pass --stdout, --kafka-brokers, or --config with [destinations.NAME] or [endpoints]"
    );
    if let Some(endpoints) = &config.endpoints {
        let any = endpoints.destination("http://stand-in", &[], &Default::default());
        endpoints.check().context("endpoints")?;
        outbox_sinks::check_endpoint(&any).context("endpoints")?;
    }
    ensure!(
        config.admin.is_none() || config.listen.is_some(),
        "[admin] needs listen, the address to serve it on"
    );
    Ok(())
}

pub fn all(config: &Config) -> Result<()> {
    runnable(config)?;
    for database in config.databases() {
        outbox_database::check_url(database.url.as_ref()).context(database.setting())?;
        outbox_database::check_url(database.admin_url.as_ref())
            .context("the admin API's database URL")?;
    }
    for (name, destination) in &config.destinations {
        outbox_sinks::check(name, destination)?;
    }
    config
        .admin
        .iter()
        .try_for_each(outbox_operator::admin::check)
        .context("admin")
}
