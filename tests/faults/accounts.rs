//! Writers that behave as an ORM does, and the check of what they wrote.
//!
//! They share a few accounts, and enqueue before they update an account's row. They also replace,
//! cancel and prepare. Their entries go to Kafka, and a subscriber gets copies by HTTP.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rand::prelude::*;
use tokio::sync::watch;

use super::arrivals::Arrival;
use super::pace::Pace;
use super::waits::REPLACING_APPLICATION;
use super::writer::{FLAKY, MENDABLE, assert_is_from_a_crash};
use crate::harness::checker::Checker;
use crate::harness::{Session, pause};

pub const WRITERS: u64 = 3;
const ACCOUNTS: u64 = 12;
pub const KEY_PREFIX: &str = "account-";
/// The subscriber refuses a copy that is larger than this.
pub const LARGEST_COPY: usize = 50;

/// A writer adds to `history` only once it has locked the account's row. So `rank` gives the order of
/// the commits for each account, whatever the outbox does.
pub const TABLES: &str = "
    CREATE TABLE account (id int PRIMARY KEY, last_number bigint);
    INSERT INTO account SELECT generate_series(0, 99);
    CREATE TABLE history (
        number bigint PRIMARY KEY, rank bigserial, account int, kind text, due timestamptz,
        is_cancelled boolean, is_cancelled_early boolean)";

/// The statements of one transaction before and after its pause.
#[derive(Default)]
struct Script {
    enqueues: String,
    updates: String,
    entries: usize,
    uses_savepoints: bool,
}

impl Script {
    /// Adds an entry for the account. Returns whether the entry can be cancelled.
    fn add(&mut self, random: &mut StdRng, topic: &str, account: u64, number: u64) -> bool {
        let (kind, function, operation, due) = match random.random_range(0..20) {
            0..3 => (
                "version",
                "replace_bytes",
                format!("'state-{account}'"),
                "NULL",
            ),
            3..7 => ("event", "enqueue_bytes", format!("'{number}'"), "NULL"),
            7 => (
                "reminder",
                "enqueue_bytes",
                format!("'{number}'"),
                "now() + '1 s'",
            ),
            _ => ("event", "enqueue_bytes", "NULL".into(), "NULL"),
        };
        let (refusal, size) = match random.random_range(0..500) {
            0 => (MENDABLE, LARGEST_COPY + 1),
            1 => (MENDABLE, LARGEST_COPY),
            2..20 => (FLAKY, LARGEST_COPY),
            _ => ("accepted", LARGEST_COPY),
        };
        let enqueue = format!(
            "SELECT outbox.{function}('{topic}', rpad('{number}', {size})::bytea, '{KEY_PREFIX}{account}', '{refusal}',
                 idempotency_key => {operation}, destination => 'accounts', not_before => {due});"
        );
        if random.random_bool(0.05) && self.uses_savepoints {
            self.enqueues += &format!("SAVEPOINT s; {enqueue} ROLLBACK TO s;");
            return false;
        }
        self.enqueues += &enqueue;
        self.updates += &format!(
            "UPDATE account SET last_number = CASE WHEN {due} IS NULL THEN {number} ELSE last_number END
             WHERE id = {account};
             INSERT INTO history (number, account, kind, due) VALUES ({number}, {account}, '{kind}', {due});"
        );
        self.entries += 1;
        operation == format!("'{number}'")
    }

    fn cancel(&mut self, number: u64) {
        self.enqueues += &format!(
            "UPDATE history SET is_cancelled = outbox.cancel('{number}', 'accounts') WHERE number = {number};
             UPDATE history SET is_cancelled_early = is_cancelled AND clock_timestamp() < due WHERE number = {number};"
        );
    }
}

pub async fn write(
    url: String,
    topics: watch::Receiver<Vec<String>>,
    seed: u64,
    writer: u64,
    pace: Arc<Pace>,
) {
    let url = format!("{url}?application_name={REPLACING_APPLICATION}");
    let mut random = StdRng::seed_from_u64(!(seed * WRITERS + writer));
    let mut session = Session::reconnect(&url).await;
    let (mut number, mut cancellable) = ((writer + 101) * 1_000_000_000, None);
    while !pace.finished.load(SeqCst) {
        pause(random.random_range(0..30)).await;
        let topic = topics.borrow().last().unwrap().clone();
        let mut script = Script {
            uses_savepoints: !pace.is_repacking.load(SeqCst),
            ..Script::default()
        };
        if let Some(earlier) = cancellable.take().filter(|_| random.random_bool(0.5)) {
            script.cancel(earlier);
        }
        // Rows and idempotency keys are locked in the order of the accounts, to avoid deadlocks.
        let mut accounts = [(); 3].map(|()| random.random_range(0..ACCOUNTS));
        accounts.sort_unstable();
        for account in accounts {
            number += 1;
            if script.add(&mut random, &topic, account, number) {
                cancellable = Some(number);
            }
        }
        let [before_updates, while_prepared] = [(); 2].map(|()| match random.random_bool(0.01) {
            true => 700,
            false => random.random_range(0..30),
        });
        let (is_prepared, commit) = (random.random_bool(0.15), random.random_bool(0.9));
        let end = if commit { "COMMIT" } else { "ROLLBACK" };
        let end_prepared = format!("{end} PREPARED '{writer}'");
        let attempt = async {
            session
                .attempt(&format!("BEGIN; {}", script.enqueues))
                .await?;
            pause(before_updates).await;
            if !is_prepared {
                return session.attempt(&format!("{} {end}", script.updates)).await;
            }
            session
                .attempt(&format!(
                    "{} PREPARE TRANSACTION '{writer}'",
                    script.updates
                ))
                .await?;
            pause(while_prepared).await;
            session.attempt(&end_prepared).await
        };
        let mut outcome = attempt.await;
        if commit && outcome.is_ok() {
            pace.committed.fetch_add(script.entries, SeqCst);
        }
        // A prepared transaction survives a crash. 42704 says that there is none.
        while let Some(error) = outcome
            .err()
            .filter(|error| !error.starts_with("42704 prepared"))
        {
            assert_is_from_a_crash(&error);
            session = Session::reconnect(&url).await;
            outcome = session.attempt(&end_prepared).await;
        }
    }
}

struct Written {
    rank: u64,
    key: Vec<u8>,
    is_ordered: bool,
    is_replaced: bool,
    /// The answer of `cancel`, if it was called.
    is_cancelled: Option<bool>,
    /// It was cancelled before its `not_before`, so it must not arrive.
    is_cancelled_early: bool,
}

/// What the writers committed, by the number in the payload, and each row's last state.
pub struct History {
    written: HashMap<u64, Written>,
    last_numbers: Vec<u64>,
}

impl History {
    pub async fn read(session: &Session) -> Self {
        let sql = "SELECT number, rank, account, due IS NULL,
                          kind = 'version' AND rank < max(rank) OVER (PARTITION BY account, kind),
                          is_cancelled, is_cancelled_early IS TRUE
                   FROM history";
        let rows = session.client.query(sql, &[]).await.unwrap();
        let written = rows.iter().map(|row| {
            let written = Written {
                rank: row.get::<_, i64>(1) as u64,
                key: format!("{KEY_PREFIX}{}", row.get::<_, i32>(2)).into(),
                is_ordered: row.get(3),
                is_replaced: row.get(4),
                is_cancelled: row.get(5),
                is_cancelled_early: row.get(6),
            };
            (row.get::<_, i64>(0) as u64, written)
        });
        let last_numbers = session.sql("SELECT last_number FROM account").await;
        History {
            written: written.collect(),
            last_numbers: last_numbers
                .split_whitespace()
                .map(|number| number.parse().unwrap())
                .collect(),
        }
    }

    pub fn numbers(&self) -> HashSet<u64> {
        self.written.keys().copied().collect()
    }

    /// The numbers of the entries that committed after the one of this rank.
    pub fn numbers_after(&self, rank: u64) -> HashSet<u64> {
        let later = self
            .written
            .iter()
            .filter(|(_, written)| written.rank > rank);
        later.map(|(number, _)| *number).collect()
    }

    /// Panics unless the `expected` entries arrived, each key's entries in the order of their commits,
    /// and each key's last arrival is its row's last state. Repeats do not count as arrivals.
    ///
    /// An entry that was cancelled, replaced or is `excused` need not arrive. If it does, it may be
    /// late, since its send may have been under way. A copy is cancelled whatever `cancel` answers.
    pub fn check(
        &self,
        arrivals: &[Arrival],
        expected: &HashSet<u64>,
        excused: &HashSet<u64>,
        are_copies: bool,
    ) {
        let is_excused = |number: &u64| {
            let written = &self.written[number];
            let is_cancelled = written
                .is_cancelled
                .is_some_and(|answer| answer || are_copies);
            is_cancelled || written.is_replaced || excused.contains(number)
        };
        let (mut checker, mut seen, mut last_arrivals) =
            (Checker::default(), HashSet::new(), HashMap::new());
        for (key, number) in arrivals {
            let written = self
                .written
                .get(number)
                .expect("an uncommitted entry arrived");
            assert!(
                are_copies || !written.is_cancelled_early,
                "{number} was cancelled"
            );
            if seen.insert(*number) && written.is_ordered && !is_excused(number) {
                checker.arrive(key, written.rank);
                last_arrivals.insert(key, *number);
            }
        }
        let is_due = |number: &u64| expected.contains(number) && !is_excused(number);
        let missing: Vec<_> = expected
            .difference(&seen)
            .filter(|number| is_due(number))
            .collect();
        assert!(missing.is_empty(), "missing: {missing:?}");

        let ordered = seen
            .iter()
            .filter(|number| self.written[number].is_ordered && !is_excused(number));
        checker
            .judge(ordered.map(|number| self.written[number].rank))
            .assert_clean();
        for last in self.last_numbers.iter().filter(|number| is_due(number)) {
            let key = &self.written[last].key;
            assert_eq!(
                last_arrivals[key], *last,
                "the consumer ends on a stale state"
            );
        }
    }

    /// A line for the run's summary.
    pub fn describe(&self) -> String {
        let count = |wanted: fn(&Written) -> bool| {
            self.written
                .values()
                .filter(|written| wanted(written))
                .count()
        };
        format!(
            "{} were enqueued before their row was locked; {} of those replaced, {} cancelled",
            self.written.len(),
            count(|written| written.is_replaced),
            count(|written| written.is_cancelled == Some(true)),
        )
    }
}
