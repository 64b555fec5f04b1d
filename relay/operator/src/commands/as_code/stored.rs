//! Reads the database's settings in the form of the file.

use anyhow::Result;
use outbox_database::explain;
use serde_json::Value as Json;
use tokio_postgres::Client;
use toml::{Spanned, Value};

use super::file::{Rule, Rules, Settings};

/// One statement, so that its three parts come from one snapshot.
const SETTINGS: &str = "
    WITH own AS (SELECT * FROM outbox.destinations WHERE NOT is_endpoint)
    SELECT (SELECT coalesce(jsonb_object_agg(destination, @), '{}') FROM own d),
           (SELECT coalesce(jsonb_agg(s ORDER BY s), '[]') FROM outbox.subscriptions s
            WHERE destination IN (SELECT destination FROM own) AND source IN (SELECT destination FROM own)),
           (SELECT coalesce(jsonb_agg(p ORDER BY p), '[]') FROM outbox.permissions p
            WHERE destination IS NULL OR destination IN (SELECT destination FROM own))";

/// The rules of the row `d`, with each interval in microseconds.
const RULES: &str = "
    (SELECT jsonb_object_agg(key, CASE
                WHEN key <> 'on_blocked' AND jsonb_typeof(value) = 'string'
                THEN to_jsonb(extract(epoch FROM (value #>> '{}')::interval) * 1000000) ELSE value END)
     FROM jsonb_each(jsonb_strip_nulls(to_jsonb(d) - '{destination, paused, is_endpoint}'::text[])))";

pub async fn read(client: &Client) -> Result<Settings> {
    let sql = SETTINGS.replace('@', RULES);
    let row = client
        .query_typed(&sql, &[])
        .await
        .map_err(explain)?
        .remove(0);
    let destinations: serde_json::Map<_, _> = serde_json::from_value(row.get(0))?;
    let destination = |(name, row)| Ok((unplaced(name), rules(row)?));
    Ok(Settings {
        destinations: destinations
            .into_iter()
            .map(destination)
            .collect::<Result<_>>()?,
        subscriptions: list(row.get(1))?,
        rights: list(row.get(2))?,
    })
}

pub async fn defaults(client: &Client) -> Result<Rules> {
    let sql = format!("SELECT {RULES} FROM outbox.default_settings() AS d");
    rules(client.query_typed(&sql, &[]).await.map_err(explain)?[0].get(0))
}

fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

fn list<T: serde::de::DeserializeOwned>(rows: Json) -> Result<Vec<Spanned<T>>> {
    let items: Vec<T> = serde_json::from_value(rows)?;
    Ok(items.into_iter().map(unplaced).collect())
}

fn rules(row: Json) -> Result<Rules> {
    let values: std::collections::BTreeMap<Rule, Json> = serde_json::from_value(row)?;
    let rule = |(rule, value): (Rule, Json)| {
        let value = match value.as_f64() {
            Some(micros) if rule.sql_type() == "interval" => Value::String(in_words(micros as u64)),
            _ => Value::try_from(value)?,
        };
        Ok((rule, unplaced(value)))
    };
    values.into_iter().map(rule).collect()
}

/// An interval in the largest unit that divides it, such as "90 seconds".
fn in_words(micros: u64) -> String {
    const UNITS: [(u64, &str); 6] = [
        (86_400_000_000, "day"),
        (3_600_000_000, "hour"),
        (60_000_000, "minute"),
        (1_000_000, "second"),
        (1_000, "millisecond"),
        (1, "microsecond"),
    ];
    let divides = |(length, _): &(u64, &str)| micros >= *length && micros.is_multiple_of(*length);
    match UNITS.into_iter().find(divides) {
        Some((length, unit)) if micros == length => format!("1 {unit}"),
        Some((length, unit)) => format!("{} {unit}s", micros / length),
        None => "0".into(),
    }
}
