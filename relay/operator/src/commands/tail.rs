//! `outbox-relay tail`: shows entries as they are committed, and claims nothing.

use std::io::{ErrorKind, Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio_postgres::Row;

use crate::Outbox;
use crate::entry_line::{EntryLine, Payload};
use crate::sql::{Commits, Filter};

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// How many entries are read at once, since each may be large.
const PART: usize = 100;

/// Runs until it is interrupted, or until its reader has gone.
pub async fn follow(database: &Outbox, filter: Filter) -> Result<bool> {
    refuse_outcomes(&filter)?;
    let mut commits = Commits::from_now_on(database).await?;
    let mut ids = Vec::new();
    if filter.since.is_some() {
        ids = database.all_ids(&filter).await?;
        ids.retain(|id| !commits.awaits(*id));
    }
    // This is asked even without ids, so that a mistake in the filter shows at once.
    ids = database.matching(&ids, &filter).await?;
    eprintln!("Waiting for entries. Ctrl-C ends this.");
    loop {
        for part in ids.chunks(PART) {
            for row in database.contents(part).await? {
                match stdout().write_all(line(&row)?.as_bytes()) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(true),
                    written => written.context("cannot print")?,
                }
            }
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        ids = commits.look().await?;
        if !ids.is_empty() {
            ids = database.matching(&ids, &filter).await?;
        }
    }
}

/// An entry is shown once, at its commit, when it is not yet known what will become of it.
fn refuse_outcomes(filter: &Filter) -> Result<()> {
    let outcomes = [
        &filter.status,
        &filter.cause,
        &filter.failure,
        &filter.group,
        &filter.blocked_since,
        &filter.blocked_until,
    ];
    ensure!(
        outcomes.iter().all(|condition| condition.is_none()),
        "tail shows an entry before it is sent, so it cannot select by status or failure; use show for that"
    );
    Ok(())
}

fn line(row: &Row) -> Result<String> {
    EntryLine {
        id: row.get("id"),
        message_id: row.get("message_id"),
        destination: row.get("destination"),
        topic: row.get("topic"),
        key: row.get("key"),
        kind: row.get("type"),
        headers: serde_json::from_value(row.get("headers"))?,
        payload: Payload::new(row.get("body"), row.get("is_jsonb"))?,
    }
    .text()
}
