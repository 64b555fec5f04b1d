//! `export` and `apply`: a database's destinations, subscriptions and rights as a TOML file.
//! Both leave customers' endpoints and pauses alone, since those change at run time.

mod changes;
mod file;
mod stored;

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use outbox_database::{Connector, explain};
use serde_json::json;
use tokio_postgres::Client;

use super::output::Output;
use crate::printable;

/// The limits keep a pipeline that has stalled from holding its locks for ever.
async fn begin(client: &Client) -> Result<()> {
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL statement_timeout = {};
         SET LOCAL idle_in_transaction_session_timeout = '1 min'",
        super::LONGEST_STATEMENT.as_millis()
    );
    client.batch_execute(&begin).await.map_err(explain)
}

pub async fn export(connector: Connector, out: Output) -> Result<bool> {
    let connection = connector.connect().await?;
    begin(&connection.client).await?;
    let settings = stored::read(&connection.client).await?;
    let text = toml::to_string(&settings)?;
    out.print(&settings, || text);
    Ok(true)
}

#[derive(clap::Args)]
pub struct Applying {
    /// A file as export prints it
    file: PathBuf,
    /// Also remove what the file lacks, and give the rules that it lacks their defaults
    #[arg(long)]
    prune: bool,
    /// Make the changes and roll them back, to show what would happen
    #[arg(long)]
    dry_run: bool,
    /// Who, for the audit trail
    #[arg(long, env = "USER")]
    actor: Option<String>,
}

impl Applying {
    /// An error needs no `ROLLBACK`, because it closes the connection.
    pub async fn apply(self, connector: Connector, out: Output) -> Result<bool> {
        let text = outbox_config::read_text(&self.file)?;
        let wanted: file::Settings = outbox_config::parse(&self.file, &text)?;
        let line_of = |span: Range<usize>| {
            let line = text[..span.start].matches('\n').count() + 1;
            format!("{}, line {line}", self.file.display())
        };
        let place = |change: &changes::Change| {
            change
                .span
                .clone()
                .map_or(change.description.clone(), line_of)
        };
        if let Some((rule, value)) = wanted.interval_without_unit() {
            bail!(
                "{}: {} needs a unit, as in \"7 days\"",
                line_of(value.span()),
                rule.name()
            );
        }
        wanted
            .check()
            .with_context(|| self.file.display().to_string())?;

        let connection = connector.connect().await?;
        let client = &connection.client;
        begin(client).await?;
        // Two pipelines may apply at once, so they take turns. The lock's key is "apply" in ASCII.
        let lock = "SELECT pg_advisory_xact_lock(x'6170706c79'::bigint)";
        client.batch_execute(lock).await.map_err(explain)?;
        let (existing, defaults) = (stored::read(client).await?, stored::defaults(client).await?);
        let (mut made, mut kept) = (Vec::new(), Vec::new());
        for change in changes::between(&existing, &wanted, &defaults) {
            if change.is_removal && !self.prune {
                kept.push(change.description);
                continue;
            }
            let has_changed = change.make(client, self.actor.as_deref()).await;
            if has_changed.with_context(|| format!("nothing was changed: {}", place(&change)))? {
                made.push(change.description);
            }
        }
        let end = if self.dry_run { "ROLLBACK" } else { "COMMIT" };
        client.batch_execute(end).await.map_err(explain)?;

        let result = json!({ "changes": made, "not_pruned": kept, "dry_run": self.dry_run });
        out.print(&result, || self.in_words(&made, &kept));
        Ok(true)
    }

    fn in_words(&self, made: &[String], kept: &[String]) -> String {
        let lines = |all: &[String]| -> String {
            all.iter()
                .map(|line| printable::line(line) + "\n")
                .collect()
        };
        let verdict = match (made.len(), self.dry_run) {
            (0, _) => "There is nothing to change.".into(),
            (count, true) => format!("This was a dry run of {count} change(s)."),
            (count, false) => format!("Made {count} change(s)."),
        };
        let rest = match kept {
            [] => String::new(),
            _ => format!("With --prune, there would also be:\n{}", lines(kept)),
        };
        format!("{}{verdict}\n{rest}", lines(made))
    }
}
