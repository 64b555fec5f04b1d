//! Reading failures, grouped by reason.

use anyhow::Result;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::{Filter, Outbox};

const GROUP: &str = "failure_group AS group, entries, destination, topic, status, blocked_cause, \
                     first_blocked_at, last_failure, variant_count, variants";

impl Outbox {
    /// The groups of the blocked and retrying entries that match the filter, largest first.
    pub async fn failures(&self, filter: &Filter) -> Result<Vec<Value>> {
        let clause = Filter {
            is_failing: true,
            ..filter.clone()
        }
        .clause()?;
        let sql = format!(
            "SELECT {GROUP} FROM outbox.failures_of(ARRAY(SELECT id {clause})) ORDER BY entries DESC, 1"
        );
        self.objects(&sql, &[clause.parameter()]).await
    }

    /// Like `failures`, but also counts each group's entries that have a twin, and the entries that
    /// wait behind the group. That costs a look-up for every entry.
    pub async fn blocked_groups(&self, filter: &Filter) -> Result<Vec<Value>> {
        let clause = filter.clause()?;
        let sql = format!(
            "WITH selected AS (SELECT ARRAY(SELECT id {clause}) AS ids),
             notable AS MATERIALIZED (
                 SELECT id, key, twin_id, waiting_behind FROM outbox.blocked
                 WHERE id = ANY ((TABLE selected)::bigint[]) AND (twin_id IS NOT NULL OR waiting_behind > 0)),
             of_key AS (
                 SELECT name, count(twin_id) AS twins, max(waiting_behind) AS waiting_behind
                 FROM notable,
                      LATERAL (SELECT failure_group FROM outbox.failing WHERE id = notable.id OFFSET 0) failing,
                      unnest(outbox.groups_of(failure_group)) AS name
                 GROUP BY name, key),
             of_group AS MATERIALIZED (
                 SELECT name, sum(twins) AS twins, sum(waiting_behind) AS waiting_behind FROM of_key GROUP BY name)
             SELECT {GROUP}, coalesce(twins, 0) AS twins, coalesce(waiting_behind, 0) AS waiting_behind
             FROM outbox.failures_of((TABLE selected)) LEFT JOIN of_group ON name = failure_group
             ORDER BY entries DESC, 1"
        );
        self.objects(&sql, &[clause.parameter()]).await
    }

    /// Cuts each failure reason in these rows down to its status line. That removes the sink's
    /// response, which may echo the payload.
    pub async fn remove_answers(&self, rows: &mut Value) -> Result<()> {
        let mut reasons = Vec::new();
        find_reasons(rows, false, &mut reasons);
        let sql = "SELECT ARRAY(SELECT outbox.status_line(unnest($1)))";
        let texts: Vec<_> = reasons.iter().map(|reason| reason.as_str()).collect();
        let lines: Vec<String> =
            self.query(sql, &[(&texts, Type::TEXT_ARRAY)]).await?[0].try_get(0)?;
        for (reason, line) in reasons.into_iter().zip(lines) {
            *reason = line;
        }
        Ok(())
    }
}

fn find_reasons<'a>(value: &'a mut Value, is_reason: bool, found: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) if is_reason => found.push(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| find_reasons(item, is_reason, found)),
        Value::Object(fields) => {
            for (name, field) in fields {
                find_reasons(field, name == "last_failure" || name == "examples", found);
            }
        }
        _ => {}
    }
}
