//! A small connection pool. It runs one statement at a time on a connection, in a transaction of
//! its own and with a deadline.
//!
//! Nothing is prepared and nothing is set for the session, so PgBouncer's transaction mode works.
//!
//! The server is given the deadline too. A backend that waits for a lock does not notice that its
//! client has left, and would otherwise go on waiting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::TryFutureExt;
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use crate::connect::{Connection, Connector};
use crate::error::{explain, is_statement_error, sql_state};
use crate::idle::{Idle, Keep};

pub type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];
type Statement<'a> = (&'a str, &'a Parameters<'a>);

/// Replaces NUL characters. A destination's answer may contain them, and PostgreSQL's `text`
/// cannot.
pub fn storable(reason: &str) -> String {
    reason.replace('\0', " ")
}

#[derive(Clone, Copy)]
enum Transaction {
    /// The statement alone, with no `BEGIN`.
    Implicit,
    Committed,
    /// The commit does not wait for a synchronous standby.
    CommittedLocally,
    RolledBack,
}

pub struct Database {
    pub(crate) connector: Connector,
    pub(crate) timeout: Duration,
    /// One permit for each connection that may be in use.
    turns: Semaphore,
    idle: Idle,
    /// Background chores take this lock, so that together they need only one connection.
    pub(crate) chores: tokio::sync::Mutex<()>,
    lock_timeout: Duration,
    /// Set once the server's default isolation level has proved stricter than the outbox allows.
    /// Every statement then needs an explicit `BEGIN`.
    needs_begin: AtomicBool,
    failure: Arc<Mutex<Option<String>>>,
}

impl Database {
    pub fn new(connector: Connector, connections: usize, timeout: Duration) -> Self {
        Database {
            connector,
            timeout,
            turns: Semaphore::new(connections),
            idle: Idle::new(Keep::ForAWhile),
            chores: Default::default(),
            lock_timeout: timeout,
            needs_begin: AtomicBool::new(false),
            failure: Arc::new(Mutex::new(Some("not connected yet".into()))),
        }
    }

    /// Makes statements give up on a lock well within the default `deadlock_timeout`. In a deadlock
    /// with an administrator's statement, ours then fails first. This suits delivery, which can
    /// always try again.
    pub fn yielding(self) -> Self {
        Database {
            lock_timeout: self.timeout.min(Duration::from_millis(500)),
            ..self
        }
    }

    pub fn keeping(self, keep: Keep) -> Self {
        Database {
            idle: Idle::new(keep),
            ..self
        }
    }

    /// A second pool for the same server, whose statements may take `longer` beyond this pool's
    /// timeout. The two pools share their [`failure`](Self::failure).
    pub fn beside(&self, connections: usize, longer: Duration) -> Self {
        Database {
            failure: self.failure.clone(),
            lock_timeout: self.lock_timeout,
            ..Self::new(self.connector.clone(), connections, self.timeout + longer)
        }
    }

    /// Why the server is unreachable, if the last statement could not reach it.
    pub fn failure(&self) -> Option<String> {
        self.failure.lock().unwrap().clone()
    }

    pub async fn query(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        self.run(&[(sql, parameters)], Transaction::Committed).await
    }

    /// Runs a statement whose commit waits for no standby, so it succeeds even while the only
    /// synchronous standby is down. Use it only where losing the commit in a failover causes no
    /// more than repeated work.
    pub(crate) async fn query_locally(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>> {
        self.run(&[(sql, parameters)], Transaction::CommittedLocally)
            .await
    }

    /// Runs a statement without `BEGIN` and `COMMIT` where the server's default isolation level
    /// allows that. No timeout is then set on the server, so the statement must enforce
    /// [`Self::server_timeout`] by itself.
    pub(crate) async fn query_bare(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>> {
        if !self.needs_begin.load(Relaxed) {
            match self.run(&[(sql, parameters)], Transaction::Implicit).await {
                Err(error) if sql_state(&error) == Some(&SqlState::INVALID_TRANSACTION_STATE) => {
                    self.needs_begin.store(true, Relaxed)
                }
                result => return result,
            }
        }
        self.query(sql, parameters).await
    }

    /// The timeout for the server. It is a little shorter than the client's, so that the server
    /// gives up first.
    pub(crate) fn server_timeout(&self) -> Duration {
        self.timeout.mul_f64(0.9)
    }

    /// Whether a long poll can occupy a connection and still leave two for other statements.
    pub(crate) fn has_spare_connections(&self) -> bool {
        self.turns.available_permits() > 2
    }

    /// Runs two statements in one transaction, and rolls it back. So the second can report what the
    /// first has changed. Returns the rows of both.
    pub async fn rehearse(&self, statements: [Statement<'_>; 2]) -> Result<Vec<Row>> {
        self.run(&statements, Transaction::RolledBack).await
    }

    fn begin(&self, connection: &Connection, transaction: Transaction) -> String {
        let durability = match transaction {
            Transaction::CommittedLocally => "; SET LOCAL synchronous_commit = local",
            _ => "",
        };
        let ours = self.server_timeout();
        let statement = connection
            .statement_timeout
            .map_or(ours, |servers| servers.min(ours))
            .as_millis();
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; SET LOCAL statement_timeout = {statement}; \
             SET LOCAL lock_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {}{durability}",
            self.lock_timeout.as_millis(),
            self.timeout.as_millis()
        )
    }

    async fn connection(&self) -> Result<Connection> {
        if let Some(mut idle) = self.idle.take() {
            if !idle.has_moved().await {
                return Ok(idle);
            }
            self.start_over();
        }
        self.connector.connect().await
    }

    /// Counts a lost connection and drops the idle connections. Whatever broke one connection has
    /// probably broken the others too.
    fn start_over(&self) {
        self.connector.note_loss();
        self.idle.clear();
    }

    async fn run<'a>(
        &self,
        statements: &[Statement<'a>],
        transaction: Transaction,
    ) -> Result<Vec<Row>> {
        let _turn = self.turns.acquire().await?;
        let mut kept = None;
        let result = async {
            let connection = kept.insert(self.connection().await?);
            let (client, connection) = (&connection.client, &*connection);
            let statement = async {
                let send = |(sql, parameters): &Statement<'a>| client.query_typed(sql, parameters);
                // This sends all statements, in order, before it waits for any answer.
                let rows = try_join_all(statements.iter().map(send).collect::<Vec<_>>())
                    .map_ok(|answers| answers.into_iter().flatten().collect());
                let end = match transaction {
                    Transaction::Implicit => return rows.await,
                    Transaction::Committed | Transaction::CommittedLocally => "COMMIT",
                    Transaction::RolledBack => "ROLLBACK",
                };
                let begin = self.begin(connection, transaction);
                // Send `BEGIN`, the statement and the end of the transaction together. So the
                // transaction never sits idle on the server while it waits for the relay.
                let begin = client.batch_execute(&begin);
                let (begun, rows, ended) =
                    tokio::join!(biased; begin, rows, client.batch_execute(end));
                begun.and(rows).and_then(|rows| ended.map(|()| rows))
            };
            let Ok(answer) = tokio::time::timeout(self.timeout, statement).await else {
                connection.cancel().await;
                bail!("PostgreSQL gave no answer within {:?}", self.timeout);
            };
            answer.map_err(explain)
        }
        .await;

        let lost = result
            .as_ref()
            .err()
            .filter(|error| kept.is_none() || !is_statement_error(error));
        *self.failure.lock().unwrap() = lost.map(|error| format!("{error:#}"));
        match (lost, kept) {
            (None, Some(connection)) => self.idle.put(connection),
            _ => self.start_over(),
        }
        result
    }
}

/// The SQL for the timeout of a long poll, given the parameter that has the wanted seconds. It
/// stays well below `statement_timeout`, which an administrator may have set low. So a poll is
/// cancelled only if its search for work takes too long, and that is an error.
pub(crate) fn poll_timeout(seconds: &str) -> String {
    format!(
        "least(make_interval(secs => {seconds}), current_setting('statement_timeout')::interval / 2)"
    )
}
