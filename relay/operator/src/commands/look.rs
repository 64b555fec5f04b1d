//! The read-only commands.

use anyhow::Result;
use serde_json::Value;

use super::output::{Output, cell, table};
use crate::sql::Filter;
use crate::{Outbox, printable};

pub async fn subscriptions(database: &Outbox, out: Output) -> Result<bool> {
    let rows = database.subscriptions().await?;
    out.print(&rows, || match rows.is_empty() {
        true => "No subscriptions.".into(),
        false => table(&rows, &["destination", "source", "topic", "type"]),
    });
    Ok(true)
}

pub async fn blocked(
    database: &Outbox,
    out: Output,
    filter: Filter,
    list: Option<u32>,
) -> Result<bool> {
    let filter = filter.only_blocked()?;
    let (rows, columns) = match list {
        Some(limit) => (
            database.search(&filter, None, limit.into()).await?,
            vec![
                "id",
                "destination",
                "topic",
                "key",
                "blocked_cause",
                "blocked_at",
                "twin_id",
                "last_failure",
            ],
        ),
        None => (
            database.blocked_groups(&filter).await?,
            vec![
                "group",
                "entries",
                "twins",
                "waiting_behind",
                "destination",
                "topic",
                "blocked_cause",
                "first_blocked_at",
                "last_failure",
            ],
        ),
    };
    out.print(&rows, || {
        if rows.is_empty() {
            "No blocked entries.".into()
        } else {
            table(&rows, &columns)
        }
    });
    Ok(true)
}

pub async fn failures(database: &Outbox, out: Output, filter: Filter) -> Result<bool> {
    let groups = database.failures(&filter).await?;
    let describe = |group: &Value| {
        let [name, entries, destination, topic] =
            ["group", "entries", "destination", "topic"].map(|name| cell(name, &group[name]));
        let fate = group["blocked_cause"]
            .as_str()
            .map_or("retrying".into(), |cause| format!("blocked ({cause})"));
        let variants = group["variants"].as_array().into_iter().flatten();
        let examples =
            variants.flat_map(|variant| variant["examples"].as_array().into_iter().flatten());
        let examples: String = examples
            .map(|example| format!("    {}\n", cell("", example)))
            .collect();
        format!("{entries} {fate} on {destination}, topic {topic}: --group {name}\n{examples}")
    };
    out.print(&groups, || match groups.is_empty() {
        true => "No entry is blocked or retrying.".into(),
        false => groups.iter().map(describe).collect(),
    });
    Ok(true)
}

pub async fn show(
    database: &Outbox,
    out: Output,
    id: Option<i64>,
    filter: Filter,
    limit: u32,
) -> Result<bool> {
    let Some(id) = id else {
        let rows = database.search(&filter, None, limit.into()).await?;
        let columns = [
            "id",
            "destination",
            "topic",
            "key",
            "type",
            "status",
            "attempts",
            "created_at",
            "last_failure",
        ];
        out.print(&rows, || {
            if rows.is_empty() {
                "No entry matches.".into()
            } else {
                table(&rows, &columns)
            }
        });
        return Ok(!rows.is_empty());
    };
    let entry = database.entry(id, true).await?;
    out.print(&entry, || {
        entry.as_ref().map_or(
            format!("No entry has the id {id}. Retention may have removed it."),
            describe,
        )
    });
    Ok(entry.is_some())
}

/// Prints the payloads of all matching entries as JSON lines, oldest first.
pub async fn payloads(database: &Outbox, filter: Filter) -> Result<bool> {
    const PART: usize = 100;
    let ids = database.all_ids(&filter).await?;
    for part in ids.chunks(PART) {
        for entry in database.payloads(part).await? {
            Output { json: false }.print(&(), || printable::json(&entry.to_string()));
        }
    }
    Ok(!ids.is_empty())
}

fn describe(entry: &Value) -> String {
    let mut text = String::new();
    for (name, value) in entry.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            (_, Value::Null) => {}
            (_, Value::Array(rows)) if rows.is_empty() => {}
            ("twins", Value::Array(rows)) => {
                text += &format!(
                    "\nSame idempotency key:\n{}\n",
                    table(rows, &["id", "status", "created_at"])
                )
            }
            ("audit", Value::Array(rows)) => {
                text += &format!(
                    "\nAudit:\n{}\n",
                    table(rows, &["at", "action", "role", "actor", "reason"])
                )
            }
            _ => text += &format!("{name:<18}{}\n", cell(name, value)),
        }
    }
    text
}
