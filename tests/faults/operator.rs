//! Plays the person on call. It discards the blocked entries that can never be delivered, and reopens
//! the rest, having amended some. It also purges, backfills, subscribes with history, lets entries
//! expire and changes a policy, and leaves its transaction open for a while. It records each decision.
//!
//! It reads the views in transactions of their own. A transaction that reads a table and then writes
//! it can deadlock with `REINDEX`, in the outbox as anywhere else.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use tokio::task::JoinHandle;
use tokio_postgres::Error;
use tokio_util::sync::CancellationToken;

use super::accounts::KEY_PREFIX;
use super::waits::OPERATOR;
use super::writer::{HOPELESS, MENDABLE, assert_is_from_a_crash};
use crate::harness::checker::number_in;
use crate::harness::{Build, Session, pause};

/// What the operator did, by message number. A decision is recorded before its SQL call is made,
/// because a crash can lose the reply to a call that committed.
#[derive(Default)]
pub struct Decisions {
    pub discarded: HashSet<u64>,
    pub reopened: HashSet<u64>,
    /// The reopened messages that were blocked under `pass`, and so may arrive out of order.
    pub passed: HashSet<u64>,
    /// The failure reasons of entries that were blocked although no sink was set to refuse them.
    pub unexpected: BTreeSet<String>,
    pub purged: HashSet<u64>,
    /// The messages that a backfill is known to have copied.
    pub backfilled: HashSet<u64>,
    /// The highest id that was offered to a backfill.
    backfilled_up_to: i64,
    pub amended: HashSet<u64>,
    /// Blocked because relays kept dying with only this entry in hand; see `sql/lease/expiry.sql`.
    pub taken_for_poison: HashSet<u64>,
    /// The highest rank in the accounts' history just after `late` had subscribed.
    pub subscribed_at: Option<u64>,
    rounds: usize,
}

pub struct Operator {
    task: JoinHandle<Decisions>,
    stopping: CancellationToken,
}

impl Operator {
    pub fn start(url: String, mended: Arc<Mutex<HashSet<u64>>>) -> Self {
        let url = format!("{url}?application_name={OPERATOR}");
        let stopping = CancellationToken::new();
        let stop = stopping.clone();
        let task = tokio::spawn(async move {
            let mut decisions = Decisions::default();
            let mut session = Session::reconnect(&url).await;
            while !stop.is_cancelled() {
                // If a crash interrupts a round, its entries stay blocked and the next round finds
                // them.
                if let Err(error) = decisions.round(&session, &mended).await {
                    let code = error.code().map_or("", |code| code.code());
                    assert_is_from_a_crash(&format!("{code} {error:?}"));
                    session = Session::reconnect(&url).await;
                }
                pause(400).await;
            }
            decisions
        });
        Operator { task, stopping }
    }

    pub fn has_failed(&self) -> bool {
        self.task.is_finished()
    }

    pub async fn stop(self) -> Decisions {
        self.stopping.cancel();
        self.task.await.unwrap()
    }
}

impl Decisions {
    async fn round(
        &mut self,
        session: &Session,
        mended: &Mutex<HashSet<u64>>,
    ) -> Result<(), Error> {
        let blocked = "SELECT id, substr(e.payload_bytes, 1, 20), b.type, destination, b.last_failure
                       FROM outbox.blocked b JOIN (SELECT id, payload_bytes FROM outbox.entries) e USING (id)";
        let (mut discard, mut reopen) = (Vec::<i64>::new(), Vec::<i64>::new());
        let (mut amend, mut payloads) = (Vec::<i64>::new(), Vec::new());
        // The last release has no amend, set_ttl or history.
        let is_current = Build::under_test() == Build::Current;
        for row in session.client.query(blocked, &[]).await? {
            let (number, kind) = (number_in(row.get(1)), row.get::<_, Option<&str>>(2));
            // Kafka refuses an entry for its size alone, so a short payload gets even a hopeless one through.
            let is_for_kafka = row.get::<_, &str>(3).starts_with("kafka");
            if is_current && number % 2 == 0 && (is_for_kafka || kind == Some(MENDABLE)) {
                self.amended.insert(number);
                amend.push(row.get(0));
                payloads.push(number.to_string().into_bytes());
            } else if kind == Some(HOPELESS) {
                self.discarded.insert(number);
                discard.push(row.get(0));
                continue;
            }
            if row.get::<_, &str>(4).starts_with("the lease expired") {
                self.taken_for_poison.insert(number);
            } else if !matches!(kind, Some(MENDABLE | HOPELESS)) {
                self.unexpected.insert(row.get(4));
            }
            // The policy of `copies` keeps changing.
            if ["kafka_pass", "http_pass", "copies"].contains(&row.get(3)) {
                self.passed.insert(number);
            }
            mended.lock().unwrap().insert(number);
            self.reopened.insert(number);
            reopen.push(row.get(0));
        }
        if is_current {
            let sql = "SELECT outbox.amend_bytes($1, $2, 'too long')";
            session.client.execute(sql, &[&amend, &payloads]).await?;
            self.subscribe_late(session).await?;
        }
        session
            .client
            .execute("SELECT outbox.discard($1, 'hopeless')", &[&discard])
            .await?;
        session
            .client
            .execute(
                "SELECT outbox.reopen($1, 'mended', force => true)",
                &[&reopen],
            )
            .await?;

        self.rounds += 1;
        self.backfill(session).await?;
        let action = match self.rounds % 6 {
            0 => "configure('copies', on_blocked => 'hold')".into(),
            // The checker takes this number for uncommitted if it arrives.
            2 if is_current => "set_ttl('http_hold', '1 ms');
                 SELECT outbox.enqueue_bytes('t', '7', 'http_hold-0-20', destination => 'http_hold');
                 SELECT outbox.set_ttl('http_hold', NULL)".into(),
            4 => "configure('copies', on_blocked => 'pass')".into(),
            _ => format!(
                "purge(ARRAY{:?}::bigint[], 'asked')",
                self.choose_to_purge(session).await?
            ),
        };
        session
            .client
            .batch_execute(&format!("BEGIN; SELECT outbox.{action}"))
            .await?;
        pause(300).await;
        session.client.batch_execute("COMMIT").await
    }

    /// Once the accounts have some entries, gives `late` their history and all that follows.
    async fn subscribe_late(&mut self, session: &Session) -> Result<(), Error> {
        if self.rounds >= 5 && self.subscribed_at.is_none() {
            let subscribe = "SELECT outbox.subscribe_with_history('late', source => 'accounts')";
            session.client.batch_execute(subscribe).await?;
            let rank = "SELECT coalesce(max(rank), 0) FROM history";
            let rank: i64 = session.client.query_one(rank, &[]).await?.get(0);
            self.subscribed_at = Some(rank as u64);
        }
        Ok(())
    }

    /// Gives the archive the new entries of one account.
    async fn backfill(&mut self, session: &Session) -> Result<(), Error> {
        let new = format!(
            "SELECT id, payload_bytes FROM outbox.entries
             WHERE key = '{KEY_PREFIX}0' AND destination = 'accounts' AND id > $1"
        );
        let new = session
            .client
            .query(&new, &[&self.backfilled_up_to])
            .await?;
        let ids: Vec<i64> = new.iter().map(|row| row.get(0)).collect();
        // The outcomes come in the order of the ids.
        let backfill = "SELECT outcome FROM outbox.backfill($1, 'archive', 'history')";
        let outcomes = session.client.query(backfill, &[&ids]).await?;
        for (entry, outcome) in new.iter().zip(outcomes) {
            self.backfilled_up_to = self.backfilled_up_to.max(entry.get(0));
            if ["backfilled", "already_there"].contains(&outcome.get(0)) {
                self.backfilled.insert(number_in(entry.get(1)));
            }
        }
        Ok(())
    }

    /// Chooses the newest copy, which is often leased or parked.
    async fn choose_to_purge(&mut self, session: &Session) -> Result<Vec<i64>, Error> {
        let newest = "SELECT id, payload_bytes FROM outbox.entries
                      WHERE destination = 'copies' AND NOT erased ORDER BY id DESC LIMIT 1";
        let rows = session.client.query(newest, &[]).await?;
        self.purged
            .extend(rows.iter().map(|row| number_in(row.get(1))));
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}
