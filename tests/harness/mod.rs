//! Runs real servers for the tests, on loopback and in a temporary folder. The servers and the
//! folder are removed when this process ends for any reason.

#[cfg(feature = "all-sinks")]
pub mod brokers;
mod build;
mod certificates;
pub mod checker;
mod collector;
mod connect;
mod db;
mod endpoint;
mod engine;
mod installation;
mod kafka;
mod kafka_proxy;
mod pgbouncer;
mod postgres;
mod process;
mod proxy;
mod registry;
mod relay;
mod terminal;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use build::Build;
pub use certificates::Authority;
pub use collector::Collector;
pub use connect::Connect;
pub use db::{Db, Lease, Session};
pub use endpoint::{Call, Endpoint};
pub use engine::Engine;
pub use installation::Installation;
pub use kafka::{Kafka, KafkaOptions, Record, java};
pub use kafka_proxy::{KafkaFaults, KafkaProxy};
pub use pgbouncer::PgBouncer;
pub use postgres::Postgres;
pub use process::{Process, free_port, output, scratch};
pub use proxy::{Link, Proxy};
pub use registry::Registry;
pub use relay::{Relay, Run, cli, cli_of, relay_command};
pub use terminal::terminal_settings;

/// The timeout for every wait, longer than anything takes on a loaded machine. Tests wait for
/// conditions and never measure speed.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub const ISOLATION_LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(repository().join("target"), PathBuf::from)
}

/// Where `tests/setup` keeps its downloads.
pub fn cache() -> &'static Path {
    static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
        output(std::process::Command::new(repository().join("tests/setup")).arg("cache"))
            .trim()
            .into()
    });
    &CACHE
}

/// A command that runs a script under `tests`, with the packages that `tests/setup` has installed.
pub fn python(script: &str) -> std::process::Command {
    let mut command = std::process::Command::new(cache().join("python/bin/python"));
    command.arg(repository().join("tests").join(script));
    command
}

/// Polls until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        )
        .await;
    }
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, async || holds().then_some(())).await
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await
}

/// A name that nothing else in this process has.
pub fn unique(prefix: &str) -> String {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);
    format!(
        "{prefix}_{}",
        NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    )
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
