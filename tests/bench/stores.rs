//! The tables that the contenders write to, and their SQL.

use std::process::Command;
use std::sync::LazyLock;

use outbox_tests::harness::{Build, Connect, Db, Engine, Postgres, Session, output, repository};
use tokio_postgres::Row;

/// 10,000 keys, in no pattern.
pub const MANY_KEYS: &str = "'order-' || abs(hashint4(n) % 10000)";

/// The rest of a payload whose number has seven digits, for 280 bytes in all.
pub const REST: &str = r#", "lines": [{"sku": "A-1042", "count": 2, "price": 19.95}, {"sku": "B-7781", "count": 1, "price": 249.00}], "total": 288.90, "status": "created", "address": "Warehouse 12, Dock 14, 20457 Hamburg", "currency": "EUR", "customer": "c0a80121-7ac0-4e1c-9d2b-5f3e8a71b6d4"}"#;

const HEADERS: &str = r#"{"tenant": "north", "traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}"#;

pub const FIRST: usize = 1_000_000;

pub fn payload(number: usize) -> String {
    format!(r#"{{"n": {number}{REST}"#)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Outbox,
    /// With a real event: it also has two headers and an idempotency key.
    OutboxReal,
    OutboxNamed,
    OutboxSql,
    OutboxSqlReal,
    OutboxSqlRealNamed,
    Released,
    ReleasedSql,
    HandWritten,
    Pgmq,
    Debezium,
}

const HAND_WRITTEN: &str = "
    CREATE TABLE events (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregate_type text NOT NULL, aggregate_id text NOT NULL,
        sequence_no bigint NOT NULL, event_type text NOT NULL, payload jsonb NOT NULL,
        occurred_at timestamptz NOT NULL DEFAULT clock_timestamp(), published_at timestamptz,
        attempts int NOT NULL DEFAULT 0, lease_until timestamptz, UNIQUE (aggregate_id, sequence_no));
    CREATE INDEX ON events (occurred_at) WHERE published_at IS NULL";

impl Store {
    pub fn name(self) -> &'static str {
        match self {
            Store::Outbox => "outbox",
            Store::OutboxReal => "outbox, real event",
            Store::OutboxSqlReal => "outbox, SQL engine, real event",
            Store::OutboxSqlRealNamed => "outbox, SQL engine, real event, named destination",
            Store::Released => "0.2.0",
            Store::ReleasedSql => "0.2.0, SQL engine",
            Store::OutboxNamed => "outbox, named destination",
            Store::OutboxSql => "outbox, SQL engine",
            Store::HandWritten => "hand-written",
            Store::Pgmq => "pgmq",
            Store::Debezium => "Debezium",
        }
    }

    pub async fn create(self, postgres: &Postgres) -> Db {
        static PGMQ: LazyLock<String> = LazyLock::new(|| {
            std::fs::read_to_string(
                output(Command::new(repository().join("tests/setup")).arg("pgmq")).trim(),
            )
            .unwrap()
        });
        let db = match self {
            Store::Released => {
                Db::released_with(Build::LAST_RELEASE, Engine::Native, postgres).await
            }
            _ => Db::empty(postgres, "").await,
        };
        match self {
            Store::Outbox | Store::OutboxReal | Store::OutboxNamed => {
                _ = db.sql("CREATE EXTENSION outbox").await
            }
            Store::OutboxSql | Store::OutboxSqlReal | Store::OutboxSqlRealNamed => {
                Engine::Sql.install(Build::Current, &db).await
            }
            Store::ReleasedSql => Engine::Sql.install(Build::LAST_RELEASE, &db).await,
            Store::Released => {}
            Store::HandWritten => _ = db.sql(HAND_WRITTEN).await,
            Store::Pgmq => _ = db.sql(&format!("{}; SELECT pgmq.create('q')", *PGMQ)).await,
            Store::Debezium => Connect::prepare(&db).await,
        }
        if [Store::OutboxNamed, Store::OutboxSqlRealNamed].contains(&self) {
            db.sql("SELECT outbox.create_destination('named')").await;
        }
        db
    }

    /// One message for each row of `from`. The other arguments are SQL expressions too.
    pub fn write(self, topic: &str, key: &str, number: &str, payload: &str, from: &str) -> String {
        let kind = "'order.created.v1'";
        let (real, named) = (
            format!(", '{HEADERS}', 'op-' || {number}"),
            ", destination => 'named'",
        );
        let enqueue = |more: &str| {
            format!("SELECT outbox.enqueue('{topic}', {payload}, {key}, {kind}{more}) {from}")
        };
        match self {
            Store::Outbox | Store::OutboxSql | Store::Released | Store::ReleasedSql => enqueue(""),
            Store::OutboxReal | Store::OutboxSqlReal => enqueue(&real),
            Store::OutboxNamed => enqueue(named),
            Store::OutboxSqlRealNamed => enqueue(&(real + named)),
            Store::HandWritten => format!(
                "INSERT INTO events (aggregate_type, aggregate_id, sequence_no, event_type, payload) SELECT '{topic}', {key}, {number}, {kind}, {payload} {from}"
            ),
            Store::Pgmq => format!("SELECT pgmq.send('q', {payload}) {from}"),
            Store::Debezium => {
                let aggregate = topic.trim_start_matches("outbox.event.");
                format!(
                    "INSERT INTO outboxevent SELECT gen_random_uuid(), '{aggregate}', {key}, {kind}, {payload} {from}"
                )
            }
        }
    }

    /// The messages numbered `numbers`, a thousand to a transaction.
    pub async fn fill(self, db: &Db, topic: &str, key: &str, numbers: std::ops::Range<usize>) {
        let payload = format!(r#"('{{"n": ' || n || '{REST}')::jsonb"#);
        let write = self.write(
            topic,
            key,
            "n",
            &payload,
            "FROM generate_series($1::int, $2::int) n",
        );
        let write = db.client.prepare(&write).await.unwrap();
        for first in numbers.clone().step_by(1000) {
            db.client
                .execute(
                    &write,
                    &[
                        &(first as i32),
                        &((first + 1000).min(numbers.end) as i32 - 1),
                    ],
                )
                .await
                .unwrap();
        }
    }

    pub fn count(self) -> &'static str {
        match self {
            Store::HandWritten => "SELECT count(*) FROM events",
            Store::Pgmq => "SELECT count(*) FROM pgmq.q_q",
            Store::Debezium => "SELECT count(*) FROM outboxevent",
            _ => "SELECT count(*) FROM outbox.entries",
        }
    }

    /// Deletes everything that was delivered.
    pub async fn retire(self, db: &Db) {
        match self {
            Store::HandWritten => {
                _ = db
                    .sql("DELETE FROM events WHERE published_at < now()")
                    .await
            }
            Store::Pgmq => {
                _ = db
                    .sql("DELETE FROM pgmq.a_q WHERE archived_at < now()")
                    .await
            }
            _ => {
                db.configure("retention => '0'").await;
                while db.number("SELECT outbox.housekeep()").await > 0 {}
            }
        }
    }

    pub fn worker(self, session: &Session, batch: usize) -> Worker<'_> {
        let (claim, settle) = match self {
            Store::HandWritten => (
                format!(
                    "WITH leased AS (
                         UPDATE events SET lease_until = now() + '30 s', attempts = attempts + 1 WHERE id = ANY (ARRAY(
                             SELECT id FROM events WHERE published_at IS NULL AND (lease_until IS NULL OR lease_until < now())
                             ORDER BY occurred_at LIMIT {batch} FOR UPDATE SKIP LOCKED)) RETURNING *)
                     SELECT id, aggregate_id, convert_to(payload::text, 'UTF8'), event_type FROM leased ORDER BY occurred_at, sequence_no"
                ),
                "UPDATE events SET published_at = now() WHERE id = ANY ($1)",
            ),
            Store::Pgmq => (
                format!("SELECT msg_id, msg_id::text, convert_to(message::text, 'UTF8') FROM pgmq.read('q', 30, {batch})"),
                "SELECT count(*) FROM pgmq.archive('q', $1::bigint[])",
            ),
            _ => (format!("SELECT id, key, payload, lease_id FROM outbox.claim(max_entries => {batch})"), "SELECT outbox.ack($1, $2)"),
        };
        Worker {
            store: self,
            session,
            claim,
            settle,
        }
    }
}

/// Claims and settles through SQL. Each statement is planned when it runs, so no stale plan hurts a peer.
pub struct Worker<'s> {
    store: Store,
    session: &'s Session,
    claim: String,
    settle: &'static str,
}

impl Worker<'_> {
    /// Rows of id, key and payload. pgmq promises no order, so each of its messages is its own key.
    pub async fn claim(&self) -> Vec<Row> {
        self.session
            .client
            .query_typed(&self.claim, &[])
            .await
            .unwrap()
    }

    pub async fn settle(&self, rows: &[Row]) {
        use tokio_postgres::types::Type;
        let client = &self.session.client;
        let numbers = || rows.iter().map(|row| row.get(0)).collect::<Vec<i64>>();
        match self.store {
            Store::HandWritten => {
                let ids: Vec<uuid::Uuid> = rows.iter().map(|row| row.get(0)).collect();
                client
                    .query_typed(self.settle, &[(&ids, Type::UUID_ARRAY)])
                    .await
            }
            Store::Pgmq => {
                client
                    .query_typed(self.settle, &[(&numbers(), Type::INT8_ARRAY)])
                    .await
            }
            _ => {
                client
                    .query_typed(
                        self.settle,
                        &[
                            (&rows[0].get::<_, uuid::Uuid>(3), Type::UUID),
                            (&numbers(), Type::INT8_ARRAY),
                        ],
                    )
                    .await
            }
        }
        .unwrap();
    }
}

/// Frees the disk, and keeps one contender's vacuum out of the next one's turn.
pub async fn drop_database(postgres: &Postgres, db: Db) {
    Session::connect(&postgres.url("postgres"))
        .await
        .sql(&format!("DROP DATABASE {} WITH (FORCE)", db.name))
        .await;
}
