//! Changing entries.

use std::collections::BTreeMap;

use anyhow::Result;
use outbox_database::Parameters;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::{Filter, Outbox, as_json};

#[derive(Clone, PartialEq)]
pub enum Verb {
    Reopen { force: bool, restart_wait: bool },
    Retry,
    Discard,
    Replay { new_message_id: bool },
    Backfill { to: String },
    Erase,
    Purge,
}

impl Verb {
    /// The outcome of an entry that the action changed.
    pub fn success(&self) -> &'static str {
        match self {
            Verb::Reopen { .. } => "reopened",
            Verb::Retry => "retried",
            Verb::Discard => "discarded",
            Verb::Replay { .. } => "replayed",
            Verb::Backfill { .. } => "backfilled",
            Verb::Erase => "erased",
            Verb::Purge => "purged",
        }
    }

    /// What a filter selects when it names no status.
    fn usual_status(&self) -> Option<&'static str> {
        match self {
            Verb::Reopen { .. } | Verb::Discard => Some("blocked"),
            Verb::Retry => Some("retrying"),
            Verb::Replay { .. } => Some("done"),
            Verb::Backfill { .. } | Verb::Erase | Verb::Purge => None,
        }
    }
}

pub struct Action<'a> {
    pub verb: &'a Verb,
    pub reason: &'a str,
    pub actor: Option<&'a str>,
    pub dry_run: bool,
}

/// How many entries had each outcome.
pub fn count_outcomes(outcomes: &[Value]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    outcomes.iter().for_each(|row| {
        *counts
            .entry(row["outcome"].as_str().unwrap_or_default())
            .or_default() += 1
    });
    counts
}

impl Outbox {
    /// Oldest first, which keeps each key's order when they are acted on in parts.
    pub async fn ids(&self, verb: &Verb, mut filter: Filter) -> Result<Vec<i64>> {
        filter.status = filter.status.or(verb.usual_status().map(String::from));
        let clause = filter.clause()?;
        let sql = format!("SELECT ARRAY(SELECT id {clause} ORDER BY id)");
        Ok(self.query(&sql, &[clause.parameter()]).await?[0].try_get(0)?)
    }

    /// An outcome for each id. A dry run is the real call, rolled back.
    pub async fn act(&self, action: &Action<'_>, ids: &[i64]) -> Result<Vec<Value>> {
        let sql = as_json(&match action.verb {
            Verb::Reopen {
                force,
                restart_wait,
            } => {
                format!("SELECT * FROM outbox.reopen($1, $2, {restart_wait}, {force}, $3)")
            }
            Verb::Retry => "SELECT * FROM outbox.retry_now($1, $2, $3)".into(),
            Verb::Discard => "SELECT * FROM outbox.discard($1, $2, $3)".into(),
            Verb::Replay { new_message_id } => {
                format!("SELECT * FROM outbox.replay($1, $2, {new_message_id}, $3)")
            }
            Verb::Erase => "SELECT * FROM outbox.erase($1, $2, $3)".into(),
            Verb::Purge => "SELECT * FROM outbox.purge($1, $2, $3)".into(),
            Verb::Backfill { .. } => "SELECT * FROM outbox.backfill($1, $4, $2, $3)".into(),
        });
        let to = if let Verb::Backfill { to } = action.verb {
            Some(to)
        } else {
            None
        };
        let parameters: &Parameters = &[
            (&ids, Type::INT8_ARRAY),
            (&action.reason, Type::TEXT),
            (&action.actor, Type::TEXT),
            (&to, Type::TEXT),
        ];
        let rows = if action.dry_run {
            self.rehearse(&sql, parameters).await?
        } else {
            self.query(&sql, parameters).await?
        };
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}
