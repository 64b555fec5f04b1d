//! `outbox-relay run`: start everything, follow the settings as they change, and stop cleanly.

use std::time::Duration;

use anyhow::Result;
use outbox_config::Config;
use tokio::signal::unix::{SignalKind, signal};

use crate::check;
use crate::listen::listen;
use crate::supervisor::Supervisor;

/// At shutdown, the extra time after `shutdown_timeout` in which leases can still be settled.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);
/// How often secrets and certificates are read again.
const REFRESH: Duration = Duration::from_secs(5);

pub async fn run(load: impl Fn() -> Result<Config>) -> Result<()> {
    let (mut terminate, mut interrupt, mut hang_up) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
        signal(SignalKind::hangup())?,
    );
    let (mut config, mut supervisor) = (load()?, Supervisor::default());
    check::runnable(&config)?;
    let _log = crate::log::start(&config, supervisor.metrics.dropped_log_lines.clone())?;
    let _traces = crate::traces::start();
    supervisor.apply(&config)?;
    supervisor.metrics.last_reload_successful.set(1);
    config
        .listen
        .map(|address| listen(address, &supervisor))
        .transpose()?;

    let (mut refresh, mut stale) = (tokio::time::interval(REFRESH), Vec::new());
    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            Some(ended) = supervisor.running.join_next() => ended??,
            _ = hang_up.recv() => {
                let reloaded = reload(&mut supervisor, &config, &load);
                supervisor.metrics.last_reload_successful.set(reloaded.is_ok().into());
                match reloaded {
                    Ok(new) => config = new,
                    Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot reload; nothing was changed"),
                }
            }
            _ = refresh.tick() => {
                let errors = supervisor.refresh(&config);
                for error in errors.iter().filter(|error| !stale.contains(*error)) {
                    tracing::warn!(error, "cannot use a changed file; going on as before");
                }
                stale = errors;
            }
        }
    }

    tracing::info!("stopping: finishing what is being sent, and handing back the rest");
    supervisor.stopping.cancel();
    match tokio::time::timeout(
        config.shutdown_timeout + TIME_TO_SETTLE,
        supervisor.running.join_all(),
    )
    .await
    {
        Ok(_) => tracing::info!("stopped"),
        Err(_) => tracing::warn!("stopped without settling; the leases will expire"),
    }
    Ok(())
}

fn reload(
    supervisor: &mut Supervisor,
    former: &Config,
    load: impl Fn() -> Result<Config>,
) -> Result<Config> {
    let mut config = load()?;
    check::runnable(&config)?;
    supervisor.apply(&config)?;
    let fixed = |config: &Config| (config.listen, config.log_format, config.log_level.clone());
    if fixed(&config) != fixed(former) {
        tracing::warn!("listen, log_format and log_level change only at a restart");
        // The next reload must compare with what is running.
        (config.listen, config.log_format, config.log_level) = fixed(former);
    }
    tracing::info!("reloaded");
    Ok(config)
}
