//! Reading and changing destinations and their subscriptions.

use anyhow::Result;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::Outbox;

/// Which entries a destination gets copies of, and why that changes.
#[derive(serde::Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    /// Only topics that match this, where * is any text
    #[arg(long, value_name = "PATTERN")]
    topic: Option<String>,
    /// Only types that match this
    #[arg(long = "type", value_name = "PATTERN")]
    #[serde(rename = "type")]
    kind: Option<String>,
    /// The destination whose entries are copied [default: default]
    #[arg(long, value_name = "DESTINATION")]
    source: Option<String>,
    /// First copy the retained entries, so that each key arrives whole and in order
    #[arg(long)]
    #[serde(default)]
    pub history: bool,
    /// Why, for the audit trail
    #[arg(long)]
    pub reason: Option<String>,
}

impl Outbox {
    pub async fn subscriptions(&self) -> Result<Vec<Value>> {
        self.objects(
            "SELECT * FROM outbox.subscriptions ORDER BY destination, source, topic, type",
            &[],
        )
        .await
    }

    /// Adds or removes the subscription. Returns whether anything changed.
    pub async fn set_subscribed(
        &self,
        destination: &str,
        subscription: &Subscription,
        subscribed: bool,
        actor: Option<&str>,
    ) -> Result<bool> {
        let function = match (subscribed, subscription.history) {
            (true, true) => "subscribe_with_history",
            (true, false) => "subscribe",
            (false, _) => "unsubscribe",
        };
        let Subscription {
            topic,
            kind,
            source,
            reason,
            ..
        } = subscription;
        let values = vec![
            Some(destination),
            topic.as_deref(),
            kind.as_deref(),
            source.as_deref(),
            reason.as_deref(),
            actor,
        ];
        let sql = format!("SELECT outbox.{function}($1[1], $1[2], $1[3], $1[4], $1[5], $1[6])");
        Ok(self.query(&sql, &[(&values, Type::TEXT_ARRAY)]).await?[0].try_get(0)?)
    }

    /// Copies the next part of every history. Returns whether there was anything to do.
    pub async fn advance_histories(&self) -> Result<bool> {
        Ok(self.query("SELECT outbox.housekeep() > 0", &[]).await?[0].try_get(0)?)
    }

    /// How far the destination's history has got, or `None` once it is copied.
    pub async fn history_summary(&self, destination: &str) -> Result<Option<String>> {
        let sql = "SELECT summary FROM outbox.stats WHERE destination = $1 AND state = 'history'";
        let rows = self.query(sql, &[(&destination, Type::TEXT)]).await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    /// A row for each destination, but one row for all endpoints together.
    pub async fn stats(&self) -> Result<Vec<Value>> {
        let age = "round(extract(epoch FROM oldest_pending_age), 3) AS oldest_pending_age_seconds";
        let sql = format!(
            "SELECT destination, pending, leased, blocked, {age}, paused, served_at, outage_since, outage_reason,
                    retrying, state, summary, expired
             FROM outbox.stats WHERE NOT is_endpoint
             UNION ALL
             SELECT $1, pending, leased, blocked, {age}, false, served_at, NULL, NULL,
                    retrying, state, summary, expired
             FROM outbox.endpoint_totals
             ORDER BY destination"
        );
        self.objects(&sql, &[(&crate::ALL_ENDPOINTS, Type::TEXT)])
            .await
    }

    pub async fn activity(&self, destination: Option<&str>) -> Result<Vec<Value>> {
        let sql = "SELECT * FROM outbox.activity WHERE $1 IS NULL OR destination = $1";
        self.objects(sql, &[(&destination, Type::TEXT)]).await
    }

    pub async fn set_paused(
        &self,
        destination: &str,
        paused: bool,
        reason: Option<&str>,
        actor: Option<&str>,
    ) -> Result<()> {
        let sql = "SELECT outbox.configure($1, paused => $2, reason => $3, actor => $4)";
        self.query(
            sql,
            &[
                (&destination, Type::TEXT),
                (&paused, Type::BOOL),
                (&reason, Type::TEXT),
                (&actor, Type::TEXT),
            ],
        )
        .await
        .map(drop)
    }
}
