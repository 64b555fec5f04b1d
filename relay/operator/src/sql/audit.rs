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
    /// Matches any part of the actor's or the role's name, ignoring case.
    who: Option<String>,
    action: Option<String>,
    /// Matches any part of the reason, ignoring case.
    reason: Option<String>,
    destination: Option<String>,
    since: Option<String>,
    until: Option<String>,
    /// Only audit rows with this id or a higher one.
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
        clause.and(
            "strpos(lower(reason), lower(?)) > 0",
            &trimmed(&self.reason),
        );
        clause.and("destination = ?", &self.destination);
        clause.and_time("at >=", &self.since)?;
        clause.and_time("at <", &self.until)?;
        clause.and("id >= ?::bigint", &self.from);
        clause.and("id < ?::bigint", &before);
        Ok(clause)
    }
}

impl Outbox {
    /// The matching audit rows below the id `before`, newest first.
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

    /// Like `audit`, but folds a bulk action into one line. Consecutive rows about entries are
    /// folded if they have the same action, role, actor and reason, and no gap of over a minute. A
    /// line is the first of its rows, plus their number in `rows` and an exclusive upper bound on
    /// their ids in `before_id`.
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
