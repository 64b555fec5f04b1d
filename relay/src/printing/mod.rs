//! `run --stdout`. `sql/printing` decides whether a relay may print.

mod sink;

use std::time::Duration;

use anyhow::{Error, anyhow};
use outbox_config::{DEFAULT_DESTINATION, Printing};
use outbox_database::Database;
use outbox_delivery::pause_after;

pub use sink::StdoutSink;

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);
const TRIES: u32 = 3;

/// Tells the database that this relay still prints, and returns the reason once it must stop.
pub async fn keep_printing(
    database: &Database,
    printing: Printing,
    why_broken: impl Fn() -> Option<String>,
) -> Error {
    loop {
        tokio::time::sleep(BETWEEN_REPORTS).await;
        if let Some(reason) = why_broken() {
            return anyhow!(reason);
        }
        // The dispatcher logs it if the database is down.
        let may_go_on = database.keep_printing(DEFAULT_DESTINATION).await;
        if matches!(may_go_on, Ok(false)) && !printing.force {
            return anyhow!(
                "a relay with a real sink has started, or the outbox was emptied; printing has stopped"
            );
        }
    }
}

/// Stops any relay that prints, as one that was left running in another terminal would take half of
/// the entries.
pub async fn end_printing(database: &Database) {
    // The role may lack the right, as after the restore of an older dump. That must not keep the
    // relay from delivering, so it gives up.
    for failures in 1..=TRIES {
        let Err(error) = database.end_printing(DEFAULT_DESTINATION).await else {
            return;
        };
        tracing::debug!(
            error = format!("{error:#}"),
            "cannot stop a relay that prints"
        );
        tokio::time::sleep(pause_after(failures)).await;
    }
}
