//! The commands that change a destination.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::output::Output;
use crate::sql::Subscription;
use crate::{Outbox, printable};

#[derive(clap::Args)]
pub struct Pausing {
    /// The destination's name
    #[arg(default_value = "default")]
    destination: String,
    /// Why, for the audit trail
    #[arg(long)]
    reason: Option<String>,
    /// Who, for the audit trail
    #[arg(long, env = "USER")]
    actor: Option<String>,
}

impl Pausing {
    pub async fn set(self, database: &Outbox, out: Output, paused: bool) -> Result<bool> {
        database
            .set_paused(
                &self.destination,
                paused,
                self.reason.as_deref(),
                self.actor.as_deref(),
            )
            .await?;
        let state = if paused { "paused" } else { "resumed" };
        out.print(
            &json!({ "destination": self.destination, "paused": paused }),
            || format!("{} is {state}.", self.destination),
        );
        Ok(true)
    }
}

#[derive(clap::Args)]
pub struct Subscribing {
    /// The destination that gets the copies
    destination: String,
    #[command(flatten)]
    subscription: Subscription,
    /// Who, for the audit trail
    #[arg(long, env = "USER")]
    actor: Option<String>,
}

impl Subscribing {
    pub async fn set(self, database: &Outbox, out: Output, subscribed: bool) -> Result<bool> {
        let changed = database
            .set_subscribed(
                &self.destination,
                &self.subscription,
                subscribed,
                self.actor.as_deref(),
            )
            .await?;
        let has_history = subscribed && self.subscription.history;
        if has_history {
            follow_history(database, &self.destination).await?;
        }
        let text = match (subscribed, changed) {
            _ if has_history => {
                "Subscribed. The history is copied, and goes out before the live entries."
            }
            (true, true) => "Subscribed, for what is enqueued from now on.",
            (true, false) => "That subscription exists already.",
            (false, true) => "Unsubscribed. The copies made so far are still delivered.",
            (false, false) => {
                "There is no such subscription; the command subscriptions lists them."
            }
        };
        out.print(
            &json!({ "destination": self.destination, "changed": changed }),
            || text.into(),
        );
        Ok(subscribed || changed)
    }
}

/// Copies the history, and reports on it until it is complete. The relays' housekeeping does the
/// same work, so interrupting this loses nothing.
async fn follow_history(database: &Outbox, destination: &str) -> Result<()> {
    // A report counts the whole backlog, so it is made only this often while there is work.
    const BETWEEN_REPORTS: Duration = Duration::from_secs(5);
    let mut reported = String::new();
    loop {
        let started = Instant::now();
        while started.elapsed() < BETWEEN_REPORTS && database.advance_histories().await? {}
        let Some(summary) = database.history_summary(destination).await? else {
            return Ok(());
        };
        if summary != reported {
            eprintln!("{}", printable::line(&summary));
            reported = summary;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}
