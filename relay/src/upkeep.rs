//! The relay's chores: calling retention, reporting outages, and logging blocks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use outbox_database::Database;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::metrics::DatabaseMetrics;

const MOST_ROWS: i32 = 5000;
const IDLE_HOUSEKEEPING: Duration = Duration::from_secs(10);
/// The longest wait for a block that this relay did not cause, such as one by expired leases.
const IDLE_REPORTING: Duration = Duration::from_secs(5);
const OUTAGE_LOOK: Duration = Duration::from_millis(500);
/// A third of the time that the database believes a report.
const OUTAGE_RENEWAL: Duration = Duration::from_secs(5);

/// Step after step while there is more to remove, so it keeps up with any load that it can outrun.
pub async fn housekeep(database: &Database, metrics: &DatabaseMetrics) {
    let mut step = MOST_ROWS;
    loop {
        let pause = match database.housekeep(step).await {
            Ok(removed) => {
                metrics.housekept(removed);
                let pause = match removed {
                    0 => IDLE_HOUSEKEEPING,
                    _ if removed < step => Duration::from_secs(1),
                    _ => Duration::ZERO,
                };
                step = MOST_ROWS.min(step + step / 4 + 1);
                pause
            }
            Err(error) => {
                // Large payloads can push a step past statement_timeout.
                step = (step / 4).max(1);
                tracing::warn!(
                    error = format!("{error:#}"),
                    "housekeeping failed; trying again"
                );
                Duration::from_secs(5)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Writes nothing while every destination is up.
pub async fn report_outages(
    database: &Database,
    worker: &str,
    outages: impl Fn() -> BTreeMap<String, String>,
) {
    let (mut reported, mut reported_at) = (BTreeMap::<String, String>::new(), Instant::now());
    loop {
        tokio::time::sleep(OUTAGE_LOOK).await;
        let outages = outages();
        if outages.keys().eq(reported.keys())
            && (outages.is_empty() || reported_at.elapsed() < OUTAGE_RENEWAL)
        {
            continue;
        }
        let ended = reported
            .keys()
            .filter(|name| !outages.contains_key(*name))
            .map(|name| (name.as_str(), None));
        let report: Vec<_> = outages
            .iter()
            .map(|(name, reason)| (name.as_str(), Some(reason.as_str())))
            .chain(ended)
            .collect();
        match database.report_outages(worker, &report).await {
            Ok(()) => (reported, reported_at) = (outages, Instant::now()),
            Err(error) => tracing::debug!(
                error = format!("{error:#}"),
                "cannot report an outage; trying again"
            ),
        }
    }
}

pub struct BlockLog<'a> {
    pub database: &'a Database,
    pub metrics: &'a DatabaseMetrics,
    pub runbook: &'a str,
}

impl BlockLog<'_> {
    pub async fn keep_up(
        &self,
        destinations: impl Fn() -> Vec<String>,
        blocked: &Notify,
        stopping: &CancellationToken,
    ) {
        while stopping
            .run_until_cancelled(tokio::time::timeout(IDLE_REPORTING, blocked.notified()))
            .await
            .is_some()
        {
            self.catch_up(&destinations()).await;
        }
    }

    pub async fn catch_up(&self, destinations: &[String]) {
        // What cannot be read now stays unreported until the next round.
        while let Ok(blocks) = self.database.report_blocks(destinations).await
            && !blocks.is_empty()
        {
            for block in blocks {
                self.metrics.blocked(&block.destination, &block.cause);
                tracing::error!(
                    id = block.id,
                    destination = block.destination,
                    topic = block.topic,
                    key = block.key,
                    r#type = block.kind,
                    cause = block.cause,
                    reason = block.reason,
                    runbook = %self.runbook,
                    "an entry is blocked and waits for an operator"
                );
            }
        }
    }
}
