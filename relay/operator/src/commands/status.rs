//! `status`: the backlog of each destination in each database, and why it waits.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use outbox_config::{Config, Database};
use serde_json::{Value, json};

use super::output::{Output, cell, table};
use crate::Outbox;

const COLUMNS: [&str; 8] = [
    "database",
    "destination",
    "pending",
    "leased",
    "blocked",
    "oldest_pending_age_seconds",
    "paused",
    "state",
];
const AT_ONCE: usize = 8;

/// The status rows of one database. A named database that cannot be read gives an `unreachable` row
/// instead of an error, so that the other databases are still shown.
async fn rows(config: &Config, database: Database) -> Result<Vec<Value>> {
    let outbox = Outbox::new(
        outbox_database::connector(config, &database)?,
        1,
        super::LONGEST_STATEMENT,
    );
    let stats = async {
        outbox.installed().await?;
        outbox.stats().await
    }
    .await;
    let Some(name) = database.name else {
        return stats;
    };
    let mut rows = stats.unwrap_or_else(|error| {
        vec![json!({ "state": "unreachable", "summary": format!("{error:#}") })]
    });
    rows.iter_mut()
        .for_each(|row| row["database"] = name.as_str().into());
    Ok(rows)
}

fn sentence(row: &Value) -> String {
    let parts = ["database", "destination", "summary"].map(|name| &row[name]);
    let parts: Vec<_> = parts
        .into_iter()
        .filter(|part| !part.is_null())
        .map(|part| cell("", part))
        .collect();
    format!("\n{}", parts.join(": "))
}

pub async fn show(config: &Config, out: Output) -> Result<bool> {
    let each: Vec<_> = stream::iter(config.databases())
        .map(|database| rows(config, database))
        .buffered(AT_ONCE)
        .collect()
        .await;
    let rows = each.into_iter().collect::<Result<Vec<_>>>()?.concat();
    out.print(&rows, || {
        let has_names = rows.iter().any(|row| row["database"].is_string());
        let sentences: String = rows
            .iter()
            .filter(|row| row["state"] != "flowing")
            .map(sentence)
            .collect();
        format!(
            "{}\n{sentences}",
            table(&rows, &COLUMNS[usize::from(!has_names)..])
        )
    });
    Ok(rows.iter().all(|row| row["state"] != "unreachable"))
}
