//! Searching the audit trail.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::Outbox;
use super::clause::Clause;
use super::filter::trimmed;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuditFilter {
    entry_id: Option<String>,
    /// Any part of the actor or the role.
    who: Option<String>,
    action: Option<String>,
    destination: Option<String>,
    since: Option<String>,
    until: Option<String>,
    /// The lowest id of a row.
    from: Option<String>,
}

impl AuditFilter {
    fn clause(&self, before: Option<i64>) -> Result<Clause> {
        let mut clause = Clause::new("audit");
        clause.and("entry_id = ?::bigint", &trimmed(&self.entry_id));
        clause.and(
            "strpos(lower(concat(actor, ' ', role)), lower(?)) > 0",
            &trimmed(&self.who),
        );
        clause.and("lower(?) IN (action, command)", &trimmed(&self.action));
        clause.and("destination = ?", &self.destination);
        clause.and_time("at >=", &self.since)?;
        clause.and_time("at <", &self.until)?;
        clause.and("id >= ?::bigint", &self.from);
        clause.and("id < ?::bigint", &before);
        Ok(clause)
    }
}

impl Outbox {
    /// Newest first.
    pub async fn audit(
        &self,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<Value>> {
        let clause = filter.clause(before)?;
        let sql = format!("SELECT * {clause} ORDER BY id DESC LIMIT {limit}");
        self.objects(&sql, &[clause.parameter()]).await
    }

    /// The same with one line for each run of rows that record the same deed: its first row, how
    /// many `rows` it has, and the id that they are all `before`.
    pub async fn audit_lines(
        &self,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<Value>> {
        let clause = filter.clause(before)?;
        let sql = format!(
            "SELECT audit.*, place - lag(place, 1, 0::bigint) OVER newest AS rows,
                    coalesce(lag(id) OVER newest, (SELECT id + 1 {clause} ORDER BY id DESC LIMIT 1)) AS before_id
             FROM (SELECT id, place FROM (
                       SELECT id, row_number() OVER newest AS place,
                              entry_id IS NULL OR deed IS DISTINCT FROM lead(deed) OVER newest
                                  OR lead(at) OVER newest < at - interval '1 minute' AS is_first
                       FROM (SELECT id, at, entry_id, concat_ws('|', action, role, actor, reason) AS deed {clause}) e
                       WINDOW newest AS (ORDER BY id DESC)) e
                   WHERE is_first LIMIT {limit}) line
             JOIN outbox.audit USING (id)
             WINDOW newest AS (ORDER BY id DESC) ORDER BY id DESC"
        );
        self.objects(&sql, &[clause.parameter()]).await
    }
}
