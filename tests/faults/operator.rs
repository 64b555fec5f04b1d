//! Plays the person on call. It discards the blocked entries that can never be delivered, reopens
//! the rest, and records both decisions.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::writer::{HOPELESS, MENDABLE};
use crate::harness::checker::number_in;
use crate::harness::{Session, pause};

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
}

pub struct Operator {
    task: JoinHandle<Decisions>,
    stopping: CancellationToken,
}

impl Operator {
    pub fn start(url: String, mended: Arc<Mutex<HashSet<u64>>>) -> Self {
        let stopping = CancellationToken::new();
        let stop = stopping.clone();
        let task = tokio::spawn(async move {
            let mut decisions = Decisions::default();
            while !stop.is_cancelled() {
                // Errors are ignored. If a crash or a deadlock interrupts a round, its entries stay
                // blocked and the next round finds them.
                _ = decisions
                    .round(&Session::reconnect(&url).await, &mended)
                    .await;
                pause(700).await;
            }
            decisions
        });
        Operator { task, stopping }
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
    ) -> anyhow::Result<()> {
        let blocked = "SELECT id, substr(e.payload_bytes, 1, 20), b.type, on_blocked, b.last_failure
                       FROM outbox.blocked b JOIN outbox.destinations USING (destination) JOIN outbox.entries e USING (id)";
        let (mut discard, mut reopen) = (Vec::<i64>::new(), Vec::<i64>::new());
        for row in session.client.query(blocked, &[]).await? {
            let (number, kind) = (number_in(row.get(1)), row.get::<_, Option<&str>>(2));
            if kind == Some(HOPELESS) {
                self.discarded.insert(number);
                discard.push(row.get(0));
                continue;
            }
            if kind != Some(MENDABLE) {
                self.unexpected.insert(row.get(4));
            }
            if row.get::<_, &str>(3) == "pass" {
                self.passed.insert(number);
            }
            mended.lock().unwrap().insert(number);
            self.reopened.insert(number);
            reopen.push(row.get(0));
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
        Ok(())
    }
}
