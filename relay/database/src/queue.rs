//! The delivery crate's [`Queue`] for one destination, implemented by SQL calls.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::{Bytes, BytesMut};
use outbox_delivery::{Exchange, Exchanged, Nack, Outcome, Queue, Settled, Settlement};
use tokio::sync::Notify;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use uuid::Uuid;

use crate::error::sql_state;
use crate::packed;
use crate::pool::{Database, Parameters, storable};
use crate::waiter::Waiter;

/// How long an exchange's long poll waits for the next entry.
const LONG_POLL: Duration = Duration::from_millis(20);
/// The pause between claims on a destination that does not exist. It is long because each such
/// claim writes an error to the server's log.
const BETWEEN_MISSES: Duration = Duration::from_secs(10);

pub struct DestinationQueue {
    pub destination: String,
    /// For an endpoint, the revision that the sink was made from. Under any other revision, the
    /// destination counts as missing.
    pub revision: Option<Uuid>,
    pub worker: String,
    pub database: Arc<Database>,
    pub waiter: Arc<Waiter>,
    /// Notified when a `settle` blocks an entry, so that the block is logged without delay.
    pub blocked: Arc<Notify>,
    /// When the last exchange found that the destination does not exist. `None` otherwise.
    pub missed_at: Mutex<Option<Instant>>,
}

impl DestinationQueue {
    pub fn is_missing(&self) -> bool {
        self.missed_at.lock().unwrap().is_some()
    }

    /// A failure counts as false, so that the exchange goes ahead and reports the cause.
    async fn is_draining(&self) -> bool {
        let parameters: &Parameters = &[(&self.destination, Type::TEXT)];
        let sql = "SELECT outbox.is_draining($1)";
        let rows = self.database.query(sql, parameters).await;
        rows.is_ok_and(|rows| rows[0].get(0))
    }
}

impl Queue for DestinationQueue {
    async fn exchange(&self, request: Exchange) -> Result<Exchanged> {
        if self
            .missed_at
            .lock()
            .unwrap()
            .is_some_and(|at| at.elapsed() < BETWEEN_MISSES)
        {
            bail!("the destination does not exist; create it with outbox.create_destination");
        }
        if request.gives_way && self.is_draining().await {
            return Ok(Exchanged {
                all_finished: true,
                is_turn_taken: true,
                claim: None,
            });
        }
        let (database, wanted) = (&self.database, request.wanted);
        let long_poll = (request.long_poll && database.has_spare_connections())
            .then(|| LONG_POLL.min(database.timeout / 4));
        let parameters: &Parameters = &[
            (&self.destination, Type::TEXT),
            (&request.finished, Type::UUID_ARRAY),
            (
                &wanted.map_or(0, |wanted| wanted.entries as i32),
                Type::INT4,
            ),
            (&wanted.map(|wanted| wanted.bytes as i32), Type::INT4),
            (&self.worker, Type::TEXT),
            (
                &wanted.and_then(|wanted| Some(wanted.newest_keys? as i32)),
                Type::INT4,
            ),
            (&wanted.map(|wanted| wanted.one_each), Type::BOOL),
            (&long_poll.map(Interval), Type::INTERVAL),
            (&Interval(database.server_timeout()), Type::INTERVAL),
            (&self.revision, Type::UUID),
        ];
        let sql = match self.revision {
            None => "SELECT outbox.exchange($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            Some(_) => {
                "SELECT packed, outbox.require_endpoint($1, $10)
                 FROM outbox.exchange($1, $2, $3, $4, $5, $6, $7, $8, $9) AS packed"
            }
        };
        let rows = database.query_bare(sql, parameters).await;
        let is_missing = rows
            .as_ref()
            .is_err_and(|error| sql_state(error) == Some(&SqlState::UNDEFINED_OBJECT));
        *self.missed_at.lock().unwrap() = is_missing.then(Instant::now);
        packed::read(Bytes::from_owner(FirstColumn(rows?.remove(0))))
    }

    async fn settle(&self, settlement: Settlement) -> Result<Settled> {
        let Settlement {
            lease_id,
            done,
            nacks,
            renew,
        } = settlement;
        let ids: Vec<_> = nacks.iter().map(|nack| nack.id).collect();
        let outcomes: Vec<_> = nacks.iter().map(word).collect();
        let reasons: Vec<_> = nacks
            .iter()
            .map(|nack| nack.reason.as_deref().map(storable))
            .collect();
        let delays: Vec<_> = nacks.iter().map(|nack| nack.delay.map(Interval)).collect();
        let parameters: &Parameters = &[
            (&lease_id, Type::UUID),
            (&done, Type::INT8_ARRAY),
            (&ids, Type::INT8_ARRAY),
            (&outcomes, Type::TEXT_ARRAY),
            (&reasons, Type::TEXT_ARRAY),
            (&delays, Type::INTERVAL_ARRAY),
            (&renew, Type::BOOL),
        ];
        let sql =
            "SELECT remaining, blocked > 0, paused, coalesce(date_part('epoch', expires_in), 0)
                   FROM outbox.settle($1, $2, $3, $4, $5, $6, $7)";
        // A commit that may block an entry waits for the synchronous standby. If a failover lost
        // the block, the key's later entries could have passed the entry with no record of why.
        let may_block = nacks
            .iter()
            .any(|nack| !matches!(nack.outcome, Outcome::Defer | Outcome::Skip));
        let rows = match may_block {
            true => self.database.query(sql, parameters).await,
            false => self.database.query_locally(sql, parameters).await,
        };
        let row = rows?.remove(0);
        if row.try_get(1)? {
            self.blocked.notify_one();
        }
        let expires_in = Duration::try_from_secs_f64(row.try_get(3)?).unwrap_or_default();
        Ok(Settled {
            remaining: row.try_get(0)?,
            paused: row.try_get(2)?,
            expires_in,
        })
    }

    async fn wait(&self) {
        self.waiter.wait(&self.destination).await
    }

    fn losses(&self) -> u64 {
        self.database.connector.losses()
    }
}

/// The name that `outbox.settle` uses for the nack's outcome.
fn word(nack: &Nack) -> &'static str {
    match nack.outcome {
        Outcome::Fail if nack.is_unanswered => "fail_unanswered",
        Outcome::Defer if nack.is_unanswered => "defer_unanswered",
        Outcome::Fail => "fail",
        Outcome::Postpone => "postpone",
        Outcome::Block => "block",
        Outcome::Conflict => "conflict",
        Outcome::Defer => "defer",
        Outcome::Skip => "skip",
    }
}

/// Owns the result row, so that entries can be slices of its first column and need no copy.
struct FirstColumn(Row);

impl AsRef<[u8]> for FirstColumn {
    fn as_ref(&self) -> &[u8] {
        self.0.get(0)
    }
}

/// A PostgreSQL `interval` parameter, for which tokio-postgres has no type.
#[derive(Debug)]
struct Interval(Duration);

impl ToSql for Interval {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend(i64::try_from(self.0.as_micros())?.to_be_bytes());
        let no_days_or_months = [0; 8];
        out.extend(no_days_or_months);
        Ok(IsNull::No)
    }

    fn accepts(kind: &Type) -> bool {
        *kind == Type::INTERVAL
    }

    to_sql_checked!();
}
