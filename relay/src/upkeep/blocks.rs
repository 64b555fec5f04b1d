//! Logs and counts each blocked entry.

use std::time::Duration;

use outbox_database::Database;
use outbox_operator::ALL_ENDPOINTS;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::metrics::DatabaseMetrics;

/// How often to poll for blocked entries. The relay is notified of the blocks that its own nacks
/// cause, but not of others, such as an entry whose lease expired too often.
const IDLE_REPORTING: Duration = Duration::from_secs(5);

pub struct BlockLog<'a> {
    pub database: &'a Database,
    pub metrics: &'a DatabaseMetrics,
    pub runbook: &'a str,
    /// A block at a customer's endpoint is that customer's matter, so it is only a warning.
    pub is_for_endpoints: bool,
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
        // If the call fails, the blocks stay marked as unreported, and the next round picks them
        // up.
        while !destinations.is_empty()
            && let Ok(blocks) = self.database.report_blocks(destinations).await
            && !blocks.is_empty()
        {
            for block in blocks {
                if self.is_for_endpoints {
                    self.metrics.blocked(ALL_ENDPOINTS, &block.cause);
                    tracing::warn!(
                        id = block.id,
                        destination = block.destination,
                        cause = block.cause,
                        reason = block.reason,
                        "an entry for an endpoint is blocked"
                    );
                    continue;
                }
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
