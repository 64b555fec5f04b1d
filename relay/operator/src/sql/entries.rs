//! Searching for entries and reading them.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::{Filter, Outbox};

/// A search that no index supports scans this many ids in each statement.
const WINDOW: i64 = 20_000;
/// After this long, `search_briefly` starts no further statement.
const MOMENT: Duration = Duration::from_millis(300);

const SUMMARY: &str = "id, message_id, destination, topic, key, type, idempotency_key, status, attempts, created_at, \
                       done_at, blocked_at, blocked_cause, last_failure, erased, copy_of, copied_by";

impl Outbox {
    /// The matching entries below the id `before`, newest first. This may have to read every entry.
    pub async fn search(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<Value>> {
        self.summaries(&self.newest_ids(filter, None, before, limit).await?)
            .await
    }

    /// Like `search`, but returns what it has found once `MOMENT` has passed. Also returns the
    /// `before` from which to continue, or `None` if the search has reached the end.
    pub async fn search_briefly(
        &self,
        filter: &Filter,
        mut before: Option<i64>,
        limit: i64,
    ) -> Result<(Vec<Value>, Option<i64>)> {
        let (started, mut ids) = (Instant::now(), Vec::new());
        let has_index = filter.names_entries() || filter.is_about_failures();
        loop {
            let from = if has_index {
                None
            } else {
                self.window_start(before).await?
            };
            ids.extend(self.newest_ids(filter, from, before, limit + 1).await?);
            before = from;
            if ids.len() > limit as usize {
                ids.truncate(limit as usize);
                before = ids.last().copied();
                break;
            }
            if before.is_none() || started.elapsed() > MOMENT {
                break;
            }
        }
        Ok((self.summaries(&ids).await?, before))
    }

    /// The lowest id of the next window to scan below `before`. `None` means that the window covers
    /// all remaining entries.
    async fn window_start(&self, before: Option<i64>) -> Result<Option<i64>> {
        let sql = "SELECT id FROM outbox.entries
                   WHERE id < (SELECT id - $2 FROM outbox.entries WHERE $1 IS NULL OR id < $1 ORDER BY id DESC LIMIT 1)
                   ORDER BY id DESC LIMIT 1";
        let rows = self
            .query(sql, &[(&before, Type::INT8), (&WINDOW, Type::INT8)])
            .await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    async fn newest_ids(
        &self,
        filter: &Filter,
        from: Option<i64>,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<i64>> {
        let mut clause = filter.clause()?;
        clause.and("id >= ?::bigint", &from);
        clause.and("id < ?::bigint", &before);
        // `OFFSET 0` makes the planner filter before it sorts, and so use the filter's index. It
        // might otherwise scan all ids backwards until it has found enough matches.
        let fence = if filter.names_entries() {
            "OFFSET 0"
        } else {
            ""
        };
        let sql = format!(
            "SELECT ARRAY(SELECT id FROM (SELECT id {clause} {fence}) e ORDER BY id DESC LIMIT {limit})"
        );
        Ok(self.query(&sql, &[clause.parameter()]).await?[0].try_get(0)?)
    }

    /// The ids of all matching entries, oldest first.
    pub async fn all_ids(&self, filter: &Filter) -> Result<Vec<i64>> {
        let mut ids = self.newest_ids(filter, None, None, i64::MAX).await?;
        ids.reverse();
        Ok(ids)
    }

    /// The payloads of these entries, in the form that `entry` gives them. Tombstones and erased
    /// entries have none, and are left out.
    pub async fn payloads(&self, ids: &[i64]) -> Result<Vec<Value>> {
        let sql = "SELECT id, key, type, payload::text,
                          translate(encode(payload_bytes, 'base64'), E'\\n', '') AS payload_base64
                   FROM outbox.entries WHERE id = ANY ($1) AND payload_size IS NOT NULL AND NOT erased ORDER BY id";
        self.objects(sql, &[(&ids, Type::INT8_ARRAY)]).await
    }

    /// A summary of each of these entries, newest first.
    pub async fn summaries(&self, ids: &[i64]) -> Result<Vec<Value>> {
        let sql = format!(
            "SELECT {SUMMARY}, twin_id, twin_status FROM outbox.entries
             LEFT JOIN (SELECT id, twin_id, twin_status FROM outbox.blocked WHERE id = ANY ($1)) b USING (id)
             WHERE id = ANY ($1) ORDER BY id DESC"
        );
        self.objects(&sql, &[(&ids, Type::INT8_ARRAY)]).await
    }

    /// One entry with its audit trail and its twins, the other entries of its destination that have
    /// the same idempotency key. A JSON payload is returned as text, so that no number is rounded.
    pub async fn entry(&self, id: i64, with_payload: bool) -> Result<Option<Value>> {
        let sql = "SELECT e.id, e.message_id, e.destination, e.topic, e.key, e.type, e.sequence_no, e.idempotency_key,
                e.status, e.attempts, e.created_at, e.not_before, e.expires_at, e.next_attempt_at, e.leased_by, e.leased_until, e.done_at,
                e.discarded_at, e.blocked_at, e.blocked_cause, e.last_failure,
                b.twin_id, b.twin_status, b.twin_may_be_gone, outbox.waiting_behind(e.id), e.erased, e.content_type, e.payload_size,
                e.copy_of, e.copied_by, e.revision,
                CASE WHEN $2 THEN e.headers END AS headers, CASE WHEN $2 THEN e.payload::text END AS payload,
                CASE WHEN $2 THEN translate(encode(e.payload_bytes, 'base64'), E'\\n', '') END AS payload_base64,
                ARRAY(SELECT row_to_json(t) FROM (
                    SELECT id, status, created_at FROM outbox.entries o
                    WHERE o.idempotency_key = e.idempotency_key AND o.destination = e.destination AND o.id <> e.id OFFSET 0
                ) t ORDER BY id DESC LIMIT 50) AS twins,
                ARRAY(SELECT row_to_json(a) FROM (SELECT at, action, command, role, actor, reason FROM outbox.audit WHERE entry_id = e.id ORDER BY id) a) AS audit
            FROM outbox.entries e LEFT JOIN outbox.blocked b ON b.id = e.id WHERE e.id = $1";
        Ok(self
            .objects(sql, &[(&id, Type::INT8), (&with_payload, Type::BOOL)])
            .await?
            .pop())
    }
}
