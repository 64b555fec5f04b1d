//! The worker's SQL functions, as Rust calls.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};
use uuid::Uuid;

use super::{Database, Parameters, Unusable};
use crate::sink::Entry;

/// Where in the queue a claim begins.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Oldest,
    Newest,
}

pub struct ClaimRequest<'a> {
    pub end: End,
    pub destination: &'a str,
    pub worker: &'a str,
    /// For the newest end, the most keys.
    pub max_entries: usize,
    pub batch_size: usize,
    pub max_bytes: usize,
    pub lease: Duration,
}

pub struct Claim {
    pub lease_id: Uuid,
    pub entries: Vec<Entry>,
}

/// Why an entry was not delivered, in the words of `outbox.settle`.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Fail,
    Postpone,
    Block,
    Defer,
    /// It was never sent.
    Skip,
}

impl Outcome {
    fn word(self) -> &'static str {
        match self {
            Outcome::Fail => "fail",
            Outcome::Postpone => "postpone",
            Outcome::Block => "block",
            Outcome::Defer => "defer",
            Outcome::Skip => "skip",
        }
    }
}

pub struct Setback {
    pub id: i64,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub delay: Option<Duration>,
}

impl Setback {
    pub fn skip(id: i64) -> Self {
        Setback { id, outcome: Outcome::Skip, reason: None, delay: None }
    }
}

pub struct Settled {
    /// The entries that are still in the lease, ascending.
    pub remaining: Vec<i64>,
    pub blocked: i32,
    pub paused: bool,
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
        let function = match request.end {
            End::Oldest => "claim($1, $2, make_interval(secs => $3), $4, $5)",
            End::Newest => "probe($1, $7, make_interval(secs => $3), $4, $5, max_keys => $2)",
        };
        let sql = &format!(
            "SELECT c.*, pg_catalog.now() FROM outbox.{function} c \
             WHERE (SELECT set_config('tcp_user_timeout', $6, true)) IS NOT NULL"
        );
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
                    (&(request.batch_size as i32), Type::INT4),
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

    pub async fn settle(&self, lease_id: Uuid, done: &[i64], setbacks: &[Setback]) -> Result<Settled> {
        let sql = "SELECT * FROM outbox.settle($1, $2, $3, $4, $5, $6::interval[])";
        let ids: Vec<_> = setbacks.iter().map(|setback| setback.id).collect();
        let outcomes: Vec<_> = setbacks.iter().map(|setback| setback.outcome.word()).collect();
        let reasons: Vec<_> = setbacks.iter().map(|setback| setback.reason.as_deref().map(without_nul)).collect();
        let interval = |delay: Duration| format!("{} ms", delay.as_millis());
        let delays: Vec<_> = setbacks.iter().map(|setback| setback.delay.map(interval)).collect();
        let parameters: &Parameters = &[
            (&lease_id, Type::UUID),
            (&done, Type::INT8_ARRAY),
            (&ids, Type::INT8_ARRAY),
            (&outcomes, Type::TEXT_ARRAY),
            (&reasons, Type::TEXT_ARRAY),
            (&delays, Type::TEXT_ARRAY),
        ];
        let row = &self.query(sql, parameters).await?[0];
        Ok(Settled { remaining: row.try_get(0)?, blocked: row.try_get(1)?, paused: row.try_get(2)? })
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
