//! Calls `outbox.housekeep`.

use std::time::Duration;

use outbox_database::Database;

use crate::metrics::DatabaseMetrics;

const MOST_ROWS: i32 = 5000;
const IDLE_HOUSEKEEPING: Duration = Duration::from_secs(10);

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
