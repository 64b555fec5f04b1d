//! Looking at groups of failures.

use anyhow::Result;
use serde_json::Value;

use super::{Filter, Outbox};

const GROUP: &str = "failure_group AS group, entries, destination, topic, status, blocked_cause, \
                     first_blocked_at, last_failure, variant_count, variants";

impl Outbox {
    /// Largest first.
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

    /// The same with each group's twins, which takes a look-up for every entry.
    pub async fn blocked_groups(&self, filter: &Filter) -> Result<Vec<Value>> {
        let clause = filter.clause()?;
        let sql = format!(
            "WITH selected AS (SELECT ARRAY(SELECT id {clause}) AS ids),
             with_twin AS MATERIALIZED (
                 SELECT name, count(*) AS twins
                 FROM outbox.failing, unnest(outbox.groups_of(failure_group)) AS name
                 WHERE id = ANY (ARRAY(SELECT id FROM outbox.blocked
                                       WHERE id = ANY ((TABLE selected)::bigint[]) AND twin_id IS NOT NULL))
                 GROUP BY 1)
             SELECT {GROUP}, coalesce(twins, 0) AS twins
             FROM outbox.failures_of((TABLE selected)) LEFT JOIN with_twin ON name = failure_group
             ORDER BY entries DESC, 1"
        );
        self.objects(&sql, &[clause.parameter()]).await
    }
}
