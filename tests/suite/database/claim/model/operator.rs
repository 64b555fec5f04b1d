//! The operator's moves.

use rand::prelude::*;

use super::Game;
use super::contract::{Entry, Operation};

impl Game {
    /// Whether an application has the turn of a copy's original. It may have locked the original, for
    /// which an operator would have to wait.
    fn is_original_busy(&self, operation: Option<Operation>) -> bool {
        operation.is_some_and(|operation| operation.1 && self.model.turns.contains_key(&operation))
    }

    pub async fn operate(&mut self) {
        match self.random.random_range(0..20) {
            0 => self.change_policy().await,
            1 => self.change_subscription().await,
            2..5 => self.backfill().await,
            5..8 => self.amend().await,
            8 => self.let_expire().await,
            _ => self.act_on_entry().await,
        }
    }

    pub async fn change_policy(&mut self) {
        self.model.hold ^= true;
        let policy = if self.model.hold { "hold" } else { "pass" };
        self.expect(
            format!("outbox.configure('default', on_blocked => '{policy}')"),
            "",
        )
        .await;
    }

    pub async fn change_subscription(&mut self) {
        self.is_subscribed ^= true;
        let function = if self.is_subscribed {
            "subscribe"
        } else {
            "unsubscribe"
        };
        self.expect(
            format!("outbox.{function}('default', source => 'upstream')"),
            "t",
        )
        .await;
    }

    async fn backfill(&mut self) {
        let is_free = self
            .uncopied
            .last()
            .is_some_and(|original| !self.is_original_busy(original.operation));
        let Some(original) = self.uncopied.pop_if(|_| is_free) else {
            return;
        };
        let id = original.id;
        let status = format!("SELECT status FROM outbox.entries WHERE id = {id}");
        let expected = match self.worker().sql(&status).await.as_str() {
            "" => "not_found",
            "discarded" => "discarded",
            _ => "backfilled",
        };
        self.expect(
            format!("outcome FROM outbox.backfill('{{{id}}}', 'default', 'x')"),
            expected,
        )
        .await;
        if expected == "backfilled" {
            let copy = format!("SELECT id FROM outbox.entries WHERE copy_of = {id}");
            let copy = self.worker().number(&copy).await;
            self.model.entries.insert(copy, original.entry(copy, None));
        }
    }

    /// An amendment changes nothing that the model follows.
    async fn amend(&mut self) {
        let is_in_expired_lease = |entry: &Entry| {
            entry
                .lease
                .is_some_and(|lease| self.model.leases[lease].expired)
        };
        let ids = self.model.ids(|entry| {
            entry.writer.is_none()
                && entry.change.is_none()
                && ["open", "blocked"].contains(&entry.status)
                && !is_in_expired_lease(entry)
        });
        let Some(&id) = ids.choose(&mut self.random) else {
            return;
        };
        let expected = match self.model.entries[&id].lease {
            Some(_) => "leased",
            None => "amended",
        };
        self.expect(
            format!("outcome FROM outbox.amend('{{{id}}}', '{{2}}', 'x')"),
            expected,
        )
        .await;
    }

    /// Adds an entry to a key, and lets it expire. Its key must go on as if it had never been there.
    async fn let_expire(&mut self) {
        let key = self.random.random_range(0..5);
        let enqueue = format!(
            "SELECT outbox.set_ttl('default', '1 ms'); SELECT outbox.enqueue('t', '1', '{key}');
             SELECT outbox.set_ttl('default', NULL), pg_sleep(0.002); SELECT currval('outbox._message_id_seq')"
        );
        let id = self.worker().number(&enqueue).await;
        println!("entry {id} of key {key} has expired");
        self.housekeep().await;
        let entry = Entry {
            key: Some(key),
            position: id,
            status: "discarded",
            ..Entry::default()
        };
        self.model.entries.insert(id, entry);
    }

    async fn act_on_entry(&mut self) {
        let ids = self.model.ids(|entry| {
            entry.writer.is_none()
                && !entry.is_locked()
                && (entry.status == "blocked" || entry.sleeping || entry.lease.is_some())
        });
        let Some(&id) = ids.choose(&mut self.random) else {
            return;
        };
        let may_purge = !self.is_original_busy(self.model.entries[&id].operation);
        let entry = self.model.entries.get_mut(&id).unwrap();
        let (call, expected) = if entry.status == "blocked" && self.random.random_bool(0.7) {
            (entry.status, entry.attempts, entry.expiries) = ("open", 0, 0);
            entry.sleeping = entry.is_scheduled;
            (
                format!("reopen('{{{id}}}', 'x', force => true)"),
                "reopened",
            )
        } else if may_purge && self.random.random_bool(0.3) {
            self.model.settle(id, "discarded");
            (format!("purge('{{{id}}}', 'x')"), "purged")
        } else {
            let leased = entry
                .lease
                .is_some_and(|lease| !self.model.leases[lease].expired);
            if !leased {
                self.model.settle(id, "discarded");
            }
            (
                format!("discard('{{{id}}}', 'x')"),
                if leased { "leased" } else { "discarded" },
            )
        };
        self.expect(format!("outcome FROM outbox.{call}"), expected)
            .await;
    }
}
