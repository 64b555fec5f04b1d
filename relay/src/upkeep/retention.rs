//! Calls `outbox.housekeep`.

use std::time::Duration;

use outbox_database::Database;

use crate::metrics::DatabaseMetrics;

const MOST_ROWS: i32 = 5000;
const IDLE_HOUSEKEEPING: Duration = Duration::from_secs(10);

/// Removes old rows in steps of at most `MOST_ROWS`. A full step is followed by the next without a
/// pause, so the rate of removal is limited only by the database.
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
                // Large payloads can make a step exceed `statement_timeout`, so try a smaller one.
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
