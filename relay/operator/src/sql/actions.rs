//! The actions that change entries: selecting the entries, and acting on them.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use outbox_database::Parameters;
use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::amendment::{self, Payload};
use super::{Filter, Outbox, as_json, objects_of};

#[derive(Clone, PartialEq)]
pub enum Verb {
    Reopen {
        force: bool,
        restart_wait: bool,
    },
    Retry,
    Discard,
    Replay {
        new_message_id: bool,
    },
    /// With `any`, also entries that no subscription of the destination matches.
    Backfill {
        to: String,
        any: bool,
    },
    SetAside,
    /// The new payloads, by the entries' ids.
    Amend(HashMap<i64, Payload>),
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
            Verb::SetAside => "blocked",
            Verb::Amend(_) => "amended",
            Verb::Erase => "erased",
            Verb::Purge => "purged",
        }
    }

    /// The ids of the entries that the action changed.
    pub fn touched(&self, outcomes: &[Value]) -> Vec<i64> {
        let successes = outcomes
            .iter()
            .filter(|row| row["outcome"] == self.success());
        successes.filter_map(|row| row["id"].as_i64()).collect()
    }

    pub fn function(&self) -> &'static str {
        match self {
            Verb::Reopen { .. } => "reopen",
            Verb::Retry => "retry_now",
            Verb::Discard => "discard",
            Verb::Replay { .. } => "replay",
            Verb::Backfill { .. } => "backfill",
            Verb::SetAside => "set_aside",
            Verb::Amend(_) => "amend",
            Verb::Erase => "erase",
            Verb::Purge => "purge",
        }
    }

    /// The query that acts on the `wanted` ids. `Outbox::act` supplies the parameters.
    fn call(&self, wanted: &str) -> String {
        let arguments = match self {
            Verb::Reopen {
                force,
                restart_wait,
            } => format!("$3, {restart_wait}, {force}"),
            Verb::Replay { new_message_id } => format!("$3, {new_message_id}"),
            Verb::Backfill { .. } => "$5, $3".into(),
            Verb::Amend(_) => return amendment::call(wanted),
            _ => "$3".into(),
        };
        let function = match self {
            Verb::Backfill { any: true, .. } => "backfill_any",
            _ => self.function(),
        };
        format!("SELECT * FROM outbox.{function}({wanted}, {arguments}, $4)")
    }

    /// The status that the action selects when the filter names none.
    fn usual_status(&self) -> Option<&'static str> {
        match self {
            Verb::Reopen { .. } | Verb::Discard => Some("blocked"),
            Verb::Retry => Some("retrying"),
            Verb::SetAside => Some("open"),
            Verb::Replay { .. } => Some("done"),
            Verb::Amend(_) | Verb::Backfill { .. } | Verb::Erase | Verb::Purge => None,
        }
    }
}

pub struct Action<'a> {
    pub verb: &'a Verb,
    pub reason: &'a str,
    pub actor: Option<&'a str>,
    pub dry_run: bool,
}

/// An entry to act on. If a revision is given, the entry is skipped when it has changed since that
/// revision was read.
pub struct Selected {
    pub id: i64,
    pub revision: Option<String>,
}

/// What an action did, or in a dry run would have done.
#[derive(Default)]
pub struct Effect {
    /// One for each selected entry.
    pub outcomes: Vec<Value>,
    /// In a dry run, how many entries change in each destination, whether selected or not.
    pub changes: BTreeMap<String, usize>,
    /// In a dry run, the warnings of `outbox.risks` for all of those entries.
    pub risks: Vec<Value>,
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
    /// The entries that match the filter, at most `most` of them. They come in the order of
    /// delivery, so that acting on them in parts keeps each key's order.
    pub async fn select(
        &self,
        verb: &Verb,
        mut filter: Filter,
        most: Option<usize>,
    ) -> Result<Vec<Selected>> {
        filter.status = filter.status.or(verb.usual_status().map(String::from));
        let mut clause = filter.clause()?;
        if matches!(verb, Verb::Replay { .. }) && !filter.fits_failing() {
            // Leave out a copy from an earlier replay while its original still exists, or the same
            // message would be replayed twice.
            clause.require(
                "(copied_by IS DISTINCT FROM 'replay' \
                  OR NOT EXISTS (SELECT FROM outbox.entries original WHERE original.id = e.copy_of OFFSET 0))"
                    .into(),
            );
        }
        let most = most.map_or("ALL".into(), |most| most.to_string());
        let sql = format!(
            "SELECT id, revision FROM outbox.entries WHERE id = ANY (ARRAY(SELECT id {clause} LIMIT {most})) ORDER BY position"
        );
        Ok(self
            .query(&sql, &[clause.parameter()])
            .await?
            .iter()
            .map(selected)
            .collect())
    }

    /// These entries with their current revisions, in the order of delivery. An unknown id has no
    /// revision.
    pub async fn revisions(&self, ids: &[i64]) -> Result<Vec<Selected>> {
        let sql = "SELECT id, revision FROM unnest($1) AS id
                   LEFT JOIN (SELECT id, revision, position FROM outbox.entries WHERE id = ANY ($1)) e USING (id)
                   ORDER BY coalesce(position, id)";
        Ok(self
            .query(sql, &[(&ids, Type::INT8_ARRAY)])
            .await?
            .iter()
            .map(selected)
            .collect())
    }

    /// Runs the action and returns an outcome for each entry. An entry whose revision no longer
    /// matches gets the outcome `changed`. A dry run makes the real call and rolls it back.
    pub async fn act(&self, action: &Action<'_>, entries: &[Selected]) -> Result<Effect> {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
        let revisions: Option<Vec<_>> = entries
            .iter()
            .map(|entry| entry.revision.as_ref())
            .collect();
        let wanted = match revisions {
            Some(_) => "outbox.unchanged($1, $2)",
            None => "$1",
        };
        let to = match action.verb {
            Verb::Backfill { to, .. } => Some(to),
            _ => None,
        };
        let (texts, bytes) = match action.verb {
            Verb::Amend(payloads) => amendment::as_arrays(payloads, &ids),
            _ => Default::default(),
        };
        let sql = as_json(&action.verb.call(wanted));
        let parameters: &Parameters = &[
            (&ids, Type::INT8_ARRAY),
            (&revisions, Type::TEXT_ARRAY),
            (&action.reason, Type::TEXT),
            (&action.actor, Type::TEXT),
            (&to, Type::TEXT),
            (&texts, Type::TEXT_ARRAY),
            (&bytes, Type::BYTEA_ARRAY),
        ];
        // A discarded entry no longer shows its twin, so the twins are read first.
        let twins = self.twins(action.verb, &ids).await?;
        let mut effect = match action.dry_run {
            true => self.preview(action, &sql, parameters).await?,
            false => Effect {
                outcomes: objects_of(&self.query(&sql, parameters).await?),
                ..Effect::default()
            },
        };
        let mut answered = HashSet::new();
        for outcome in &mut effect.outcomes {
            let id = outcome["id"].as_i64().unwrap_or_default();
            answered.insert(id);
            if let Some(twin_id) = twins.get(&id) {
                outcome["twin_id"] = json!(twin_id);
            }
        }
        let changed = ids.into_iter().filter(|id| answered.insert(*id));
        (effect.outcomes).extend(changed.map(|id| json!({ "id": id, "outcome": "changed" })));
        Ok(effect)
    }

    /// The twin of each of these entries that has one, if twins matter to the action.
    async fn twins(&self, verb: &Verb, ids: &[i64]) -> Result<HashMap<i64, i64>> {
        if !matches!(verb, Verb::Reopen { .. } | Verb::Discard) {
            return Ok(HashMap::new());
        }
        let sql =
            "SELECT id, twin_id FROM outbox.blocked WHERE id = ANY ($1) AND twin_id IS NOT NULL";
        let rows = self.query(sql, &[(&ids, Type::INT8_ARRAY)]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}

fn selected(row: &Row) -> Selected {
    Selected {
        id: row.get(0),
        revision: row.get(1),
    }
}
