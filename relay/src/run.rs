//! `outbox-relay run`: check the settings, start everything, and stop cleanly.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, LogFormat};
use crate::database::{self, Database, Unusable};
use crate::delivery::{Courier, Relay, Waiter, pause_after, upkeep};
use crate::observe::backlog::Backlog;
use crate::observe::{self, Observed};

/// After `shutdown_timeout`, how long settling may take.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn run(config: Config) -> Result<()> {
    start_logging(&config)?;
    ensure!(
        !config.destinations.is_empty(),
        "no destination to serve; pass --kafka-brokers, or --config with [destinations.NAME]"
    );
    ensure!(config.admin.is_none() || config.listen.is_some(), "[admin] needs listen, the address to serve it on");
    let connector = database::connector(&config)?.writable();
    let database = Database::new(connector.clone(), config.database_connections, config.database_timeout).yielding();
    let relay = Arc::new(Relay {
        waiter: Waiter::start(&database),
        database,
        metrics: Default::default(),
        worker: config.worker.clone().unwrap_or_else(default_worker),
        blocked: Default::default(),
        stopping: stop_on_signal()?,
        shutdown_timeout: config.shutdown_timeout,
    });
    let couriers =
        config.destinations.iter().map(|(name, destination)| Courier::new(&relay, name, destination).map(Arc::new));
    let couriers = couriers.collect::<Result<Vec<_>>>()?;
    let names: Vec<String> = config.destinations.keys().cloned().collect();

    if let Some(address) = config.listen {
        let backlog = Arc::new(Backlog::new(Database::new(connector, 1, Duration::from_secs(60)).yielding()));
        let mut routes = observe::routes(Observed { relay: relay.clone(), couriers: couriers.clone(), backlog });
        if let Some(admin) = &config.admin {
            routes = routes.merge(crate::admin::routes(&config, admin)?);
        }
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(address = %listener.local_addr()?, "listening");
        tokio::spawn(crate::listener::serve(listener, routes));
    }

    let Some(version) = relay.stopping.run_until_cancelled(first_contact(&relay.database, &names)).await.transpose()?
    else {
        return Ok(());
    };
    tracing::info!(relay = env!("CARGO_PKG_VERSION"), extension = version, worker = relay.worker, destinations = ?names, "started");
    tokio::spawn(upkeep::housekeep(relay.clone()));
    let logging = tokio::spawn(upkeep::keep_logging_blocks(relay.clone(), names.clone(), config.runbook.clone()));
    let delivering: JoinSet<_> = couriers.into_iter().map(Courier::run).collect();
    let drained = async {
        delivering.join_all().await;
        _ = logging.await;
        upkeep::log_blocks(&relay, &names, &config.runbook).await;
    };
    let out_of_time = async {
        relay.stopping.cancelled().await;
        tokio::time::sleep(config.shutdown_timeout + LAST_WORDS).await;
    };
    tokio::select! {
        () = drained => tracing::info!("stopped"),
        () = out_of_time => tracing::warn!("stopped without settling; the leases will expire"),
    }
    Ok(())
}

/// Waits for a database that is down, but gives up on one that refuses us: that is a wrong setting.
async fn first_contact(database: &Database, destinations: &[String]) -> Result<String> {
    let mut failures = 0u32;
    loop {
        let checked = async {
            let version = database.extension_version().await?;
            for destination in destinations {
                database.lease_length(destination).await.context("the relay's role needs GRANT outbox_worker")?;
            }
            database.wait(destinations, Duration::ZERO).await.context("the relay's role needs GRANT outbox_worker")?;
            Ok::<_, anyhow::Error>(version)
        };
        let error = match checked.await {
            Ok(version) => return Ok(version),
            Err(error) => error,
        };
        if let Some(unusable) = error.downcast_ref::<Unusable>() {
            anyhow::bail!("{unusable}");
        }
        // Failed authentication, no such database, no permission.
        if database::sql_state(&error).is_some_and(|state| ["28", "3D", "42"].contains(&&state.code()[..2])) {
            return Err(error);
        }
        failures += 1;
        if failures.is_power_of_two() || failures.is_multiple_of(32) {
            tracing::warn!(error = format!("{error:#}"), "cannot use the database; trying again");
        }
        tokio::time::sleep(pause_after(failures)).await;
    }
}

fn start_logging(config: &Config) -> Result<()> {
    let level: tracing::Level =
        config.log_level.parse().ok().context("log_level must be error, warn, info or debug")?;
    // Libraries log queries and requests at their lower levels, and those hold secrets.
    let filter = format!("outbox_relay={level},{}", level.min(tracing::Level::WARN));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match config.log_format {
        LogFormat::Text => logs.with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr())).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}

fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = CancellationToken::new();
    let stop = stopping.clone();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping: finishing what is being sent, and handing back the rest");
        stop.cancel();
    });
    Ok(stopping)
}

fn default_worker() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "relay".into());
    format!("{}:{}", host.trim(), std::process::id())
}
