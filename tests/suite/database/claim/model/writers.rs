//! The applications' moves. They lock no row of their own, so any two may overlap on any key.

use std::collections::BTreeMap;

use outbox_tests::harness::*;
use rand::prelude::*;

use super::Game;
use super::contract::{Entry, Operation};

/// The last writer uses REPEATABLE READ, and only for plain enqueues.
pub const WRITERS: usize = 4;
pub const WITH_OLD_SNAPSHOT: usize = WRITERS - 1;
/// The most that `default` accepts.
pub const MOST_BYTES: usize = 5;

pub struct Writer {
    pub session: Session,
    begin: &'static str,
    /// The name under which its transaction is prepared.
    name: String,
    /// Set once the transaction has begun to commit or prepare: for each key, the highest position
    /// that had been committed by then.
    must_follow: Option<BTreeMap<u32, i64>>,
}

impl Writer {
    pub async fn new(session: Session, number: usize) -> Self {
        let begin = match number {
            WITH_OLD_SNAPSHOT => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            _ => "BEGIN",
        };
        session.sql(begin).await;
        Writer {
            session,
            begin,
            name: unique("prepared"),
            must_follow: None,
        }
    }
}

/// An entry of `upstream`, as far as its copies depend on it.
#[derive(Clone, Copy)]
pub struct Original {
    pub id: i64,
    key: Option<u32>,
    pub operation: Option<Operation>,
    sleeping: bool,
    is_too_large: bool,
}

impl Original {
    /// The entry that `default` gets.
    pub fn entry(&self, id: i64, writer: Option<usize>) -> Entry {
        Entry {
            key: self.key,
            position: id,
            operation: self.operation,
            writer,
            status: if self.is_too_large { "blocked" } else { "open" },
            sleeping: self.sleeping,
            is_scheduled: self.sleeping,
            tried: self.is_too_large,
            ..Entry::default()
        }
    }
}

fn destination(upstream: bool) -> &'static str {
    if upstream { "upstream" } else { "default" }
}

impl Game {
    /// A writer whose transaction is not prepared.
    pub fn writer(&mut self, among: usize) -> Option<usize> {
        let writer = self.random.random_range(0..among);
        self.writers[writer].must_follow.is_none().then_some(writer)
    }

    /// An idempotency key that the writer can use without waiting. The writer gets its turn.
    fn operation(&mut self, writer: usize, upstream: bool) -> Option<Operation> {
        let operation = (self.random.random_range(0..4), upstream);
        (*self.model.turns.entry(operation).or_insert(writer) == writer).then_some(operation)
    }

    /// Whether the writer finds the idempotency key reserved. The model does not follow `upstream`,
    /// so there the writer's own view of the entries decides.
    async fn is_reserved(&self, writer: usize, operation: Operation) -> bool {
        let (number, upstream) = operation;
        if !upstream {
            return !self.model.reached_by(operation).is_empty();
        }
        let open = format!(
            "SELECT count(*) FROM outbox.pending WHERE (destination, idempotency_key) = ('upstream', '{number}')"
        );
        self.writers[writer].session.number(&open).await > 0
    }

    /// Makes the call with a random key and time, and adds its entry, or its copy, to the model.
    async fn add(
        &mut self,
        function: &str,
        writer: usize,
        operation: Option<Operation>,
        upstream: bool,
    ) -> bool {
        let key = Some(self.random.random_range(0..6)).filter(|key| *key < 5);
        let hours = [-1, 1].get(self.random.random_range(0..30)).copied();
        let is_too_large = upstream && self.random.random_bool(0.1);
        let sql = |value: Option<String>| value.unwrap_or("NULL".into());
        let call = format!(
            "SELECT outbox.{function}('t', '{}', {}, idempotency_key => {}, destination => '{}', not_before => now() + {} * interval '1 hour')",
            "1".repeat(MOST_BYTES + usize::from(is_too_large)),
            sql(key.map(|key| format!("'{key}'"))),
            sql(operation.map(|(number, _)| format!("'{number}'"))),
            destination(upstream),
            sql(hours.map(|hours: i32| hours.to_string())),
        );
        let session = &self.writers[writer].session;
        if self.random.random_bool(0.1) {
            session
                .sql(&format!("SAVEPOINT s; {call}; ROLLBACK TO s"))
                .await;
        }
        let id = session.sql(&call).await.parse::<i64>().ok();
        println!("writer {writer}: {call} = {id:?}");
        let Some(id) = id else { return false };
        session
            .expect("SELECT max(id) FROM outbox.enqueued()", &id.to_string())
            .await;
        let original = Original {
            id,
            key: key.filter(|_| hours.is_none()),
            operation,
            sleeping: hours == Some(1),
            is_too_large,
        };
        if upstream && !self.is_subscribed {
            self.uncopied.push(original);
        } else {
            let id = id + i64::from(upstream);
            let mut entry = original.entry(id, Some(writer));
            entry.is_passed = is_too_large && !self.model.hold;
            self.model.entries.insert(id, entry);
        }
        true
    }

    pub async fn enqueue(&mut self) {
        let Some(writer) = self.writer(WRITERS) else {
            return;
        };
        let is_plain = writer == WITH_OLD_SNAPSHOT;
        let upstream = !is_plain && self.random.random_bool(0.3);
        let operation = match !is_plain && self.random.random_bool(0.4) {
            true => self.operation(writer, upstream),
            false => None,
        };
        let is_duplicate = match operation {
            Some(operation) => self.is_reserved(writer, operation).await,
            None => false,
        };
        assert_ne!(
            self.add("enqueue", writer, operation, upstream).await,
            is_duplicate
        );
    }

    pub async fn cancel_or_replace(&mut self) {
        let Some(writer) = self.writer(WITH_OLD_SNAPSHOT) else {
            return;
        };
        let upstream = self.random.random_bool(0.4);
        let Some(operation) = self.operation(writer, upstream) else {
            return;
        };
        if self.random.random_bool(0.6) {
            self.model.take_back(writer, operation, true);
            assert!(self.add("replace", writer, Some(operation), upstream).await);
        } else {
            let is_reserved = self.is_reserved(writer, operation).await;
            let discards = self.model.take_back(writer, operation, false);
            let expected = if upstream { is_reserved } else { discards };
            let call = format!(
                "SELECT outbox.cancel('{}', '{}')::text",
                operation.0,
                destination(upstream)
            );
            println!("writer {writer}: {call}");
            self.writers[writer]
                .session
                .expect(&call, &expected.to_string())
                .await;
        }
        if self.random.random_bool(0.5) {
            self.end_transaction_of(writer).await;
        }
    }

    pub async fn end_transaction(&mut self) {
        // The transactions of writer 2 are long.
        let writer = *[0, 0, 0, 1, 1, 1, 2, 3, 3]
            .choose(&mut self.random)
            .unwrap();
        self.end_transaction_of(writer).await;
    }

    async fn end_transaction_of(&mut self, number: usize) {
        let writer = &mut self.writers[number];
        let was_prepared = writer.must_follow.is_some();
        writer.must_follow.get_or_insert_with(|| {
            let committed = self
                .model
                .ids(|entry| entry.writer.is_none() && entry.status != "discarded");
            let entries = committed.iter().map(|id| &self.model.entries[id]);
            entries
                .filter_map(|entry| Some((entry.key?, entry.position)))
                .collect()
        });
        if !was_prepared && self.random.random_bool(0.2) {
            println!("writer {number}: PREPARE");
            writer
                .session
                .sql(&format!("PREPARE TRANSACTION '{}'", writer.name))
                .await;
            return;
        }
        let commit = self.random.random_bool(0.8);
        let mut end = String::from(if commit { "COMMIT" } else { "ROLLBACK" });
        if was_prepared {
            end += &format!(" PREPARED '{}'", writer.name);
        }
        println!("writer {number}: {end}");
        writer.session.sql(&end).await;
        writer.session.sql(writer.begin).await;

        let mut must_follow = writer.must_follow.take().unwrap();
        // Their positions are still their ids, so these are in the order of their enqueues.
        for id in self
            .model
            .ids(|entry| commit && entry.writer == Some(number))
        {
            let position = format!("SELECT position FROM outbox.entries WHERE id = {id}");
            let position = self.workers[0].number(&position).await;
            self.model.entry(id).position = position;
            // An entry that is discarded by now, or blocked under `pass`, is outside the order.
            let entry = &self.model.entries[&id];
            let is_queued = !entry.is_locked() && !entry.is_passed;
            if let Some(key) = entry.key.filter(|_| is_queued) {
                let earlier = must_follow.insert(key, position);
                assert!(
                    earlier < Some(position),
                    "{id} is not behind position {earlier:?}"
                );
            }
        }
        self.model.end_transaction(number, commit);
    }

    /// A prepared transaction would outlive the test.
    pub async fn end_prepared_transactions(&mut self) {
        for number in 0..WRITERS {
            if self.writers[number].must_follow.is_some() {
                self.end_transaction_of(number).await;
            }
        }
    }
}
