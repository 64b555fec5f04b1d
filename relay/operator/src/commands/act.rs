//! The commands that change entries.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::output::{Output, cell, table};
use crate::Outbox;
use crate::sql::{Action, Effect, Filter, Selected, Verb, count_outcomes};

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
        // A dry run is not split into parts, because each part is rolled back. A later part would
        // not see that an earlier part has reopened an entry's twin (an entry with the same
        // idempotency key).
        let effect = match self.dry_run {
            true => database.act(&action, &entries).await?,
            false => act_in_parts(database, &action, &entries).await?,
        };
        Ok(report(out, &action, &effect))
    }
}

async fn act_in_parts(
    database: &Outbox,
    action: &Action<'_>,
    entries: &[Selected],
) -> Result<Effect> {
    let (mut effect, total) = (Effect::default(), entries.len());
    for part in entries.chunks(PART) {
        let stopped = || format!("stopped after {} of {total} entries", effect.outcomes.len());
        let done = database.act(action, part).await.with_context(stopped)?;
        effect.outcomes.extend(done.outcomes);
        if total > PART {
            eprintln!("{} of {total}", effect.outcomes.len());
        }
    }
    Ok(effect)
}

/// Prints the effect. Returns whether the action passed over no entry.
pub fn report(out: Output, action: &Action, effect: &Effect) -> bool {
    let Effect {
        outcomes,
        changes,
        risks,
    } = effect;
    let counts = count_outcomes(outcomes);
    let is_success = |row: &Value| row["outcome"] == action.verb.success();
    let (done, passed_over): (Vec<_>, Vec<_>) = outcomes.iter().cloned().partition(is_success);
    let all = json!({
        "dry_run": action.dry_run, "counts": counts, "outcomes": outcomes, "changes": changes, "risks": risks
    });
    out.print(&all, || {
        totals(&counts, action.dry_run.then_some(action.verb))
            + &warnings(risks)
            + &by_destination(changes)
            + &with_twins(&done)
            + &details(&passed_over)
    });
    passed_over.is_empty()
}

fn by_destination(changes: &BTreeMap<String, usize>) -> String {
    let line = |(destination, count)| format!("In all, on {destination}: {count}\n");
    changes.iter().map(line).collect()
}

fn with_twins(done: &[Value]) -> String {
    let twinned: Vec<_> = done
        .iter()
        .filter(|row| !row["twin_id"].is_null())
        .cloned()
        .collect();
    listing(
        "Enqueued again by the application",
        &twinned,
        &["id", "twin_id"],
    )
}

/// A table of the first rows under a title, or nothing if there are no rows.
fn listing(title: &str, rows: &[Value], columns: &[&str]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let (shown, rest) = rows.split_at(rows.len().min(MOST_LISTED));
    let text = format!("\n{title}:\n{}\n", table(shown, columns));
    match rest.len() {
        0 => text,
        more => format!("{text}and {more} more; --json lists them all\n"),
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
            "Risk for {} of them: {}.\n",
            risk["entries"],
            cell("", &risk["meaning"])
        )
    };
    risks.iter().map(line).collect()
}

fn details(passed_over: &[Value]) -> String {
    let mut text = listing("Passed over", passed_over, &["id", "outcome", "twin_id"]);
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
