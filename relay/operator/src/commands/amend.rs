//! `amend`: gives entries the payloads that a file has.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use super::act::report;
use super::output::Output;
use crate::Outbox;
use crate::sql::{Action, Amendment, Payload, Selected, Verb};

#[derive(clap::Args)]
pub struct Amending {
    /// JSON lines with id and payload, as `show --payloads` prints them
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// Why, for the audit trail
    #[arg(long)]
    reason: String,
    /// Who, for the audit trail
    #[arg(long, env = "USER")]
    actor: Option<String>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default)]
struct File {
    payloads: HashMap<i64, Payload>,
    /// The line on which each entry's amendment begins.
    lines: HashMap<i64, usize>,
    fixed_fields: Vec<Value>,
}

impl File {
    /// An amendment may span lines, as `show --json` and `jq` print it.
    fn parse(text: &str) -> Result<File> {
        let text = text.trim_start_matches('\u{feff}');
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        let (mut file, mut line, mut counted_up_to) = (File::default(), 1, 0);
        loop {
            let start = text.len() - text[values.byte_offset()..].trim_start().len();
            line += text[counted_up_to..start].matches('\n').count();
            counted_up_to = start;
            let Some(value) = values.next() else { break };
            let value = value.with_context(|| format!("line {line} begins no valid JSON"))?;
            file.add(value, line)
                .with_context(|| format!("line {line}"))?;
        }
        ensure!(!file.payloads.is_empty(), "it has no amendments");
        Ok(file)
    }

    fn add(&mut self, value: &RawValue, line: usize) -> Result<()> {
        ensure!(
            value.get().starts_with('{'),
            "each amendment must be an object of its own, with id and payload"
        );
        // The parser counts lines from the start of this value, which would mislead.
        let amendment: Amendment = serde_json::from_str(value.get()).map_err(|error| {
            anyhow!(
                "{}",
                error
                    .to_string()
                    .split(" at line ")
                    .next()
                    .unwrap_or_default()
            )
        })?;
        self.fixed_fields.push(amendment.fixed_fields());
        let (id, payload) = amendment.read()?;
        if let Some(earlier) = self.lines.insert(id, line) {
            bail!("entry {id} is already amended on line {earlier}");
        }
        self.payloads.insert(id, payload);
        Ok(())
    }
}

/// The entry that the database names at the start of an error.
fn entry_in(error: &anyhow::Error) -> Option<i64> {
    let text = format!("{error:#}");
    let (_, rest) = text.split_once("entry ")?;
    rest.split([' ', ':']).next()?.parse().ok()
}

impl Amending {
    pub async fn act(self, database: &Outbox, out: Output) -> Result<bool> {
        let name = self.from.display();
        let text =
            std::fs::read_to_string(&self.from).with_context(|| format!("cannot read {name}"))?;
        let File {
            payloads,
            lines,
            fixed_fields,
        } = File::parse(&text).with_context(|| format!("nothing was changed: {name}"))?;
        let mut entries: Vec<_> = lines
            .keys()
            .map(|&id| Selected { id, revision: None })
            .collect();
        entries.sort_by_key(|entry| lines[&entry.id]);
        let action = Action {
            verb: &Verb::Amend(payloads),
            reason: &self.reason,
            actor: self.actor.as_deref(),
            dry_run: self.dry_run,
        };
        let amend = async {
            database.refuse_other_changes(fixed_fields).await?;
            database.act(&action, &entries).await
        };
        match amend.await {
            Ok(effect) => Ok(report(out, &action, &effect)),
            Err(error) => Err(match entry_in(&error).and_then(|id| lines.get(&id)) {
                Some(line) => error.context(format!("nothing was changed: {name}: line {line}")),
                None => error,
            }),
        }
    }
}
