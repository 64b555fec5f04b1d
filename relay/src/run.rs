//! `outbox-relay run`: check the settings, start everything, and stop cleanly.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use outbox_config::{Config, Destination, LogFormat, Target};
use outbox_database::{self as database, Database, DestinationQueue, Unusable, Waiter};
use outbox_delivery::{Limits, Sink, deliver, pause_after};
use outbox_operator::Outbox;
use outbox_operator::backlog::Backlog;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::observe::metrics::Metrics;
use crate::observe::{self, Observed, Served};
use crate::upkeep::{self, BlockLog};

/// After `shutdown_timeout`, how long settling may take.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn run(config: Config) -> Result<()> {
    start_logging(&config)?;
    ensure!(
        !config.destinations.is_empty(),
        "no destination to serve; pass --kafka-brokers, or --config with [destinations.NAME]"
    );
    ensure!(
        config.admin.is_none() || config.listen.is_some(),
        "[admin] needs listen, the address to serve it on"
    );
    let connector = database::connector(&config)?.writable();
    let database = Arc::new(
        Database::new(
            connector,
            config.database_connections,
            config.database_timeout,
        )
        .yielding()
        .keeping(database::Keep::One),
    );
    let (metrics, stopping) = (Arc::<Metrics>::default(), stop_on_signal()?);
    let (mut served, mut all_reports) = (Vec::new(), Vec::new());
    for (name, destination) in &config.destinations {
        let (reporter, reports) = outbox_delivery::reports();
        let sink: Arc<dyn Sink> = outbox_sinks::open(name, destination, reporter)?.into();
        served.push(Served {
            name: name.clone(),
            sink,
            metrics: metrics.destination(name),
        });
        all_reports.push(reports);
    }
    listen(&config, &database, &metrics, &served, &stopping)?;

    let names: Vec<String> = config.destinations.keys().cloned().collect();
    let Some(version) = stopping
        .run_until_cancelled(first_contact(&database, &names))
        .await
        .transpose()?
    else {
        return Ok(());
    };
    let worker = config.worker.clone().unwrap_or_else(default_worker);
    tracing::info!(relay = env!("CARGO_PKG_VERSION"), extension = version, worker, destinations = ?names, "started");
    let (waiter, blocked) = (Arc::new(Waiter::start(&database)), Arc::<Notify>::default());
    tokio::spawn(upkeep::report_outages(
        database.clone(),
        served.clone(),
        worker.clone(),
    ));
    let mut couriers = Vec::new();
    for (
        Served {
            name,
            sink,
            metrics,
        },
        reports,
    ) in served.into_iter().zip(all_reports)
    {
        let limits = limits(&config.destinations[&name], config.shutdown_timeout)?;
        let queue = Arc::new(DestinationQueue {
            destination: name.clone(),
            worker: worker.clone(),
            database: database.clone(),
            waiter: waiter.clone(),
            blocked: blocked.clone(),
        });
        let stopping = stopping.clone();
        couriers.push(tokio::spawn(async move {
            deliver(&name, queue, &*sink, reports, limits, metrics, stopping).await
        }));
    }
    tokio::spawn(upkeep::housekeep(database.clone(), metrics.clone()));
    let log = BlockLog {
        database: &database,
        metrics: &metrics,
        destinations: &names,
        runbook: &config.runbook,
    };
    let drained = async {
        tokio::join!(join_all(couriers), log.keep_up(&blocked, &stopping));
        log.catch_up().await;
    };
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(config.shutdown_timeout + LAST_WORDS).await;
    };
    tokio::select! {
        () = drained => tracing::info!("stopped"),
        () = out_of_time => tracing::warn!("stopped without settling; the leases will expire"),
    }
    Ok(())
}

fn limits(destination: &Destination, shutdown_timeout: Duration) -> Result<Limits> {
    let batch_size = destination.batch_size();
    let (keys, concurrency, rate_limit) = match destination.target()? {
        Target::Kafka(_) => (2 * batch_size + 16, usize::MAX, None),
        Target::Http(http) => (2 * http.concurrency, http.concurrency, http.rate_limit),
    };
    let in_waves = matches!(destination.target()?, Target::Kafka(_));
    let spacing = rate_limit.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
    let bytes = destination.max_in_flight_bytes.as_u64() as usize;
    Ok(Limits {
        batch_size,
        keys,
        bytes,
        concurrency,
        spacing,
        in_waves,
        shutdown_timeout,
    })
}

/// Serves the probes, the metrics and the admin API, which share neither a thread nor a connection with delivery.
fn listen(
    config: &Config,
    database: &Arc<Database>,
    metrics: &Arc<Metrics>,
    served: &[Served],
    stopping: &CancellationToken,
) -> Result<()> {
    let Some(address) = config.listen else {
        return Ok(());
    };
    let counting = Database::new(
        database::connector(config)?.writable(),
        1,
        Duration::from_secs(60),
    )
    .yielding()
    .keeping(database::Keep::None);
    let mut routes = observe::routes(Observed {
        database: database.clone(),
        metrics: metrics.clone(),
        served: served.to_vec(),
        backlog: Arc::new(Backlog::for_scrapes(Outbox(counting))),
        stopping: stopping.clone(),
    });
    if let Some(admin) = &config.admin {
        routes = routes.merge(outbox_operator::admin::routes(config, admin)?);
    }
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    crate::threads::run_apart(async {
        let listener =
            tokio::net::TcpListener::from_std(listener).expect("a runtime can watch a socket");
        outbox_operator::listener::serve(listener, routes).await
    })
}

/// Waits for a database that is down, but gives up on one that refuses us: that is a wrong setting.
async fn first_contact(database: &Database, destinations: &[String]) -> Result<String> {
    let advice = || {
        format!(
            "the relay's role needs {}",
            database::access_advice("worker")
        )
    };
    let mut failures = 0u32;
    loop {
        let checked = async {
            let version = database.installed().await?.version;
            database
                .require_destinations(destinations)
                .await
                .with_context(advice)?;
            database
                .wait(destinations, Duration::ZERO)
                .await
                .with_context(advice)?;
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
        if database::sql_state(&error)
            .is_some_and(|state| ["28", "3D", "42"].contains(&&state.code()[..2]))
        {
            return Err(error);
        }
        failures += 1;
        if failures.is_power_of_two() || failures.is_multiple_of(32) {
            tracing::warn!(
                error = format!("{error:#}"),
                "cannot use the database; trying again"
            );
        }
        tokio::time::sleep(pause_after(failures)).await;
    }
}

fn start_logging(config: &Config) -> Result<()> {
    let level: tracing::Level = config
        .log_level
        .parse()
        .ok()
        .context("log_level must be error, warn, info or debug")?;
    // Libraries log queries and requests at their lower levels, and those hold secrets.
    let filter = format!("outbox={level},{}", level.min(tracing::Level::WARN));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match config.log_format {
        LogFormat::Text => logs
            .with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr()))
            .init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}

fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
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
    let host =
        std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "relay".into());
    format!("{}:{}", host.trim(), std::process::id())
}
