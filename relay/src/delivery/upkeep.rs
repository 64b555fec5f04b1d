//! The relay's two chores: calling retention, and logging blocks.

use std::sync::Arc;
use std::time::Duration;

use super::Relay;

const MOST_ROWS: i32 = 5000;
const IDLE_HOUSEKEEPING: Duration = Duration::from_secs(10);
/// The longest wait for a block that this relay did not cause, such as one by expired leases.
const IDLE_REPORTING: Duration = Duration::from_secs(5);

/// Step after step while there is more to remove, so it keeps up with any load that it can outrun.
pub async fn housekeep(relay: Arc<Relay>) {
    let mut step = MOST_ROWS;
    loop {
        let pause = match relay.database.housekeep(step).await {
            Ok(removed) => {
                relay.metrics.housekept(removed);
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
                tracing::warn!(error = format!("{error:#}"), "housekeeping failed; trying again");
                Duration::from_secs(5)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

pub async fn keep_logging_blocks(relay: Arc<Relay>, destinations: Vec<String>, runbook: String) {
    loop {
        let woken = tokio::time::timeout(IDLE_REPORTING, relay.blocked.notified());
        let stopping = relay.stopping.run_until_cancelled(woken).await.is_none();
        if stopping {
            return;
        }
        log_blocks(&relay, &destinations, &runbook).await;
    }
}

pub async fn log_blocks(relay: &Relay, destinations: &[String], runbook: &str) {
    // What cannot be read now stays unreported until the next round.
    while let Ok(blocks) = relay.database.report_blocks(destinations).await
        && !blocks.is_empty()
    {
        for block in blocks {
            let text = |column| block.get::<_, Option<&str>>(column).unwrap_or_default();
            relay.metrics.blocked(text("destination"), text("blocked_cause"));
            tracing::error!(
                id = block.get::<_, i64>("id"),
                destination = text("destination"),
                topic = text("topic"),
                key = text("key"),
                r#type = text("type"),
                cause = text("blocked_cause"),
                reason = text("last_failure"),
                runbook = %runbook,
                "an entry is blocked and waits for an operator"
            );
        }
    }
}
