//! The worker's SQL functions, as Rust calls.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};
use uuid::Uuid;

use super::{Database, Unusable};
use crate::sink::Entry;

pub struct ClaimRequest<'a> {
    pub destination: &'a str,
    pub worker: &'a str,
    pub max_entries: usize,
    pub max_bytes: usize,
    pub lease: Duration,
}

pub struct Claim {
    pub lease_id: Uuid,
    pub entries: Vec<Entry>,
}

/// An unsuccessful outcome that concerns one entry.
pub struct Setback {
    pub id: i64,
    /// `fail`, `postpone` or `block`.
    pub verb: &'static str,
    pub reason: String,
    pub delay: Option<Duration>,
}

#[derive(Default)]
pub struct SetbackResult {
    pub any_blocked: bool,
    /// Blocked entries whose successors are still in the lease.
    pub passed: Vec<i64>,
}

impl Database {
    pub async fn lease_length(&self, destination: &str) -> Result<Duration> {
        let sql = "SELECT extract(epoch FROM lease)::float8 FROM outbox.destinations WHERE destination = $1";
        let rows = self.query(sql, &[(&destination, Type::TEXT)]).await?;
        let missing =
            || format!("destination {destination:?} does not exist; create it with outbox.create_destination");
        Ok(Duration::from_secs_f64(rows.first().ok_or_else(|| anyhow::anyhow!(Unusable(missing())))?.get(0)))
    }

    pub async fn claim(&self, request: &ClaimRequest<'_>) -> Result<Option<Claim>> {
        // The server commits only after sending the rows. If we freeze and stop reading, the timeout
        // ends the claim about when its lease would have ended.
        let sql = "SELECT c.*, pg_catalog.now() FROM outbox.claim($1, $2, make_interval(secs => $3), $4, $5) c \
                   WHERE (SELECT set_config('tcp_user_timeout', $6, true)) IS NOT NULL";
        let patience = request.lease.max(Duration::from_secs(1)).as_millis().to_string();
        let asked = Instant::now();
        let rows = self
            .query(
                sql,
                &[
                    (&request.destination, Type::TEXT),
                    (&(request.max_entries as i32), Type::INT4),
                    (&request.lease.as_secs_f64(), Type::FLOAT8),
                    (&request.worker, Type::TEXT),
                    (&(request.max_bytes as i32), Type::INT4),
                    (&patience, Type::TEXT),
                ],
            )
            .await?;
        let Some(first) = rows.first() else { return Ok(None) };
        let (lease_id, database_now) = (first.try_get(0)?, first.try_get(first.len() - 1)?);
        let entries = rows.into_iter().map(|row| entry(&row, asked, database_now)).collect::<Result<_>>()?;
        Ok(Some(Claim { lease_id, entries }))
    }

    pub async fn wait(&self, destinations: &[String], timeout: Duration) -> Result<Vec<String>> {
        let sql = "SELECT outbox.wait($1, make_interval(secs => $2))";
        match self.query(sql, &[(&destinations, Type::TEXT_ARRAY), (&timeout.as_secs_f64(), Type::FLOAT8)]).await {
            // A short statement_timeout only makes the wait shorter.
            Err(error) if super::sql_state(&error) == Some(&tokio_postgres::error::SqlState::QUERY_CANCELED) => {
                Ok(Vec::new())
            }
            rows => Ok(rows?[0].get(0)),
        }
    }

    pub async fn ack(&self, lease_id: Uuid, ids: &[i64]) -> Result<()> {
        self.query("SELECT outbox.ack($1, $2)", &[(&lease_id, Type::UUID), (&ids, Type::INT8_ARRAY)]).await.map(drop)
    }

    pub async fn settle(&self, destination: &str, lease_id: Uuid, setbacks: &[Setback]) -> Result<SetbackResult> {
        let sql = "SELECT id, CASE verb WHEN 'block' THEN outbox.block($1, id, reason) \
                       WHEN 'fail' THEN outbox.fail($1, id, reason, make_interval(secs => delay)) \
                       ELSE outbox.postpone($1, id, reason, make_interval(secs => delay)) END, \
                     (SELECT on_blocked = 'pass' FROM outbox.destinations WHERE destination = $6) \
                   FROM unnest($2, $3, $4, $5) AS setback (id, verb, reason, delay)";
        let ids: Vec<_> = setbacks.iter().map(|setback| setback.id).collect();
        let verbs: Vec<_> = setbacks.iter().map(|setback| setback.verb).collect();
        let reasons: Vec<_> = setbacks.iter().map(|setback| without_nul(&setback.reason)).collect();
        let delays: Vec<_> = setbacks.iter().map(|setback| setback.delay.map(|delay| delay.as_secs_f64())).collect();
        let rows = self
            .query(
                sql,
                &[
                    (&lease_id, Type::UUID),
                    (&ids, Type::INT8_ARRAY),
                    (&verbs, Type::TEXT_ARRAY),
                    (&reasons, Type::TEXT_ARRAY),
                    (&delays, Type::FLOAT8_ARRAY),
                    (&destination, Type::TEXT),
                ],
            )
            .await?;
        let blocked = || rows.iter().filter(|row| row.get::<_, Option<&str>>(1) == Some("blocked"));
        let passed =
            blocked().filter(|row| row.get::<_, Option<bool>>(2) == Some(true)).map(|row| row.get(0)).collect();
        Ok(SetbackResult { any_blocked: blocked().next().is_some(), passed })
    }

    /// Hands entries back at no cost; all of them if `ids` is none.
    pub async fn defer(
        &self,
        lease_id: Uuid,
        delay: Duration,
        ids: Option<&[i64]>,
        reason: Option<&str>,
    ) -> Result<()> {
        let sql = "SELECT outbox.defer($1, make_interval(secs => $2), $3, $4)";
        let (seconds, reason) = (delay.as_secs_f64(), reason.map(without_nul));
        self.query(
            sql,
            &[(&lease_id, Type::UUID), (&seconds, Type::FLOAT8), (&ids, Type::INT8_ARRAY), (&reason, Type::TEXT)],
        )
        .await
        .map(drop)
    }

    pub async fn extend(&self, lease_id: Uuid, length: Duration) -> Result<bool> {
        let sql = "SELECT outbox.extend($1, make_interval(secs => $2))";
        Ok(self.query(sql, &[(&lease_id, Type::UUID), (&length.as_secs_f64(), Type::FLOAT8)]).await?[0].get(0))
    }

    pub async fn housekeep(&self, max_rows: i32) -> Result<i32> {
        Ok(self.query("SELECT outbox.housekeep($1)", &[(&max_rows, Type::INT4)]).await?[0].get(0))
    }

    pub async fn report_blocks(&self, destinations: &[String]) -> Result<Vec<Row>> {
        self.query("SELECT * FROM outbox.report_blocks($1)", &[(&destinations, Type::TEXT_ARRAY)]).await
    }
}

/// PostgreSQL's text cannot hold a NUL, and a destination's answer may.
fn without_nul(text: &str) -> String {
    text.replace('\0', " ")
}

fn entry(row: &Row, asked: Instant, database_now: SystemTime) -> Result<Entry> {
    let created_at: SystemTime = row.try_get(11)?;
    Ok(Entry {
        id: row.try_get(1)?,
        message_id: row.try_get(2)?,
        topic: row.try_get(3)?,
        key: row.try_get(4)?,
        kind: row.try_get(5)?,
        sequence_no: row.try_get(6)?,
        headers: row.try_get::<_, Option<Json<BTreeMap<String, String>>>>(7)?.map(|json| json.0).unwrap_or_default(),
        payload: row.try_get::<_, Option<&[u8]>>(8)?.map(Bytes::copy_from_slice),
        content_type: row.try_get(9)?,
        attempt: row.try_get(10)?,
        created_at,
        age_when_claimed: database_now.duration_since(created_at).unwrap_or_default(),
        claimed: asked,
    })
}
