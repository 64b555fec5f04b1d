//! The commands that change entries.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::output::{Output, cell, table};
use crate::Outbox;
use crate::sql::{Action, Filter, Selected, Verb, count_outcomes};

/// How many entries one transaction changes. A part stays committed even if a later part fails.
const PART: usize = 1000;
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Selection {
    /// The entries' ids; or give a filter, or --all
    #[arg(value_delimiter = ',', conflicts_with_all = ["Filter", "all"], required_unless_present_any = ["Filter", "all"])]
    ids: Vec<i64>,
    /// Every entry that the command applies to
    #[arg(long)]
    all: bool,
    /// Why, for the audit trail
    #[arg(long)]
    reason: String,
    /// Who, for the audit trail
    #[arg(long, env = "USER")]
    actor: Option<String>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Selection {
    pub async fn act(mut self, database: &Outbox, out: Output, verb: Verb) -> Result<bool> {
        self.ids.sort_unstable();
        self.ids.dedup();
        let entries = match self.ids.is_empty() {
            true => database.select(&verb, self.filter, None).await?,
            // The person has named the entries, so they are acted on whatever has changed.
            false => (database.revisions(&self.ids).await?.into_iter())
                .map(|entry| Selected {
                    revision: None,
                    ..entry
                })
                .collect(),
        };
        let action = Action {
            verb: &verb,
            reason: &self.reason,
            actor: self.actor.as_deref(),
            dry_run: self.dry_run,
        };
        let mut outcomes = Vec::new();
        // A dry run is not split into parts, because each part is rolled back. A later part would
        // not see that an earlier part has reopened an entry's twin (an entry with the same
        // idempotency key).
        for part in entries.chunks(if self.dry_run { usize::MAX } else { PART }) {
            let stopped = || {
                format!(
                    "stopped after {} of {} entries",
                    outcomes.len(),
                    entries.len()
                )
            };
            let done = database.act(&action, part).await.with_context(stopped)?;
            outcomes.extend(done);
            if entries.len() > PART && !self.dry_run {
                eprintln!("{} of {}", outcomes.len(), entries.len());
            }
        }

        let counts = count_outcomes(&outcomes);
        let passed_over: Vec<Value> = outcomes
            .iter()
            .filter(|row| row["outcome"] != verb.success())
            .cloned()
            .collect();
        let risks = match self.dry_run {
            true => database.risks(&verb, &outcomes).await?,
            false => Vec::new(),
        };
        out.print(
            &json!({ "dry_run": self.dry_run, "counts": counts, "outcomes": outcomes, "risks": risks }),
            || totals(&counts, self.dry_run.then_some(&verb)) + &warnings(&risks) + &details(&passed_over),
        );
        Ok(passed_over.is_empty())
    }
}

fn totals(counts: &BTreeMap<&str, usize>, rehearsed: Option<&Verb>) -> String {
    let mut text = String::from(rehearsed.map_or("", |_| "Dry run: nothing was changed.\n"));
    for (outcome, count) in counts {
        text += &match rehearsed.filter(|verb| verb.success() == *outcome) {
            Some(verb) => format!("would {}: {count}\n", verb.function().replace('_', " ")),
            None => format!("{outcome}: {count}\n"),
        };
    }
    if counts.is_empty() {
        text += "No entry matches.\n";
    }
    text
}

fn warnings(risks: &[Value]) -> String {
    let line = |risk: &Value| {
        format!(
            "Risk for {}: {}.\n",
            risk["entries"],
            cell("", &risk["meaning"])
        )
    };
    risks.iter().map(line).collect()
}

fn details(passed_over: &[Value]) -> String {
    let mut text = String::new();
    if !passed_over.is_empty() {
        text += &format!(
            "\nPassed over:\n{}\n",
            table(
                &passed_over[..passed_over.len().min(MOST_LISTED)],
                &["id", "outcome"]
            )
        );
    }
    if passed_over.len() > MOST_LISTED {
        text += &format!(
            "and {} more; --json lists them all\n",
            passed_over.len() - MOST_LISTED
        );
    }
    if passed_over.iter().any(|row| row["outcome"] == "has_twin") {
        text += "\nA twin is a later try of the same operation. Discard these, or send them as well with --force.\n";
    }
    if passed_over
        .iter()
        .any(|row| row["outcome"] == "tombstone_waits")
    {
        text += "\nA tombstone must still reach its destination. It loses its headers now, and its key once it has left.\n";
    }
    text
}
