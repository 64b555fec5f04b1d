//! The commands that change a destination.

use anyhow::Result;
use serde_json::json;

use super::output::Output;
use crate::Outbox;
use crate::sql::Subscription;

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
        let text = match (subscribed, changed) {
            (true, true) => "Subscribed. For the entries from before, run backfill.",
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
