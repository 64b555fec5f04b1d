//! Random interleavings of writers, workers and an operator, against a model of the contract.
//!
//! The model predicts every answer exactly, but for whose turn a claim is. A failure prints its seed and the statements that led to it.

mod contract;

use outbox_tests::harness::*;
use rand::prelude::*;

use contract::{ATTEMPTS, Entry, Model, ModelLease};

/// The destination `default` subscribes to all of `upstream`.
fn destination(upstream: bool) -> &'static str {
    if upstream { "upstream" } else { "default" }
}

struct Game {
    random: StdRng,
    model: Model,
    writers: Vec<Session>,
    /// Several, because each connection remembers its own place in the queue.
    workers: Vec<Session>,
}

impl Game {
    fn worker(&mut self) -> &Session {
        self.workers.choose(&mut self.random).unwrap()
    }

    async fn expect(&mut self, call: String, expected: impl ToString) {
        println!("{call}");
        self.worker()
            .expect(&format!("SELECT {call}"), &expected.to_string())
            .await;
    }

    /// Makes the call with a random key and time, and adds its entry, or its copy, to the model.
    async fn add(
        &mut self,
        function: &str,
        writer: Option<usize>,
        operation: Option<u32>,
        upstream: bool,
    ) -> bool {
        let key = Some(self.random.random_range(0..6)).filter(|key| *key < 5);
        let hours = [-1, 1].get(self.random.random_range(0..30)).copied();
        let sql = |value: Option<String>| value.unwrap_or("NULL".into());
        let call = format!(
            "SELECT outbox.{function}('t', '1', {}, idempotency_key => {}, destination => '{}', not_before => now() + {} * interval '1 hour')",
            sql(key.map(|key| format!("'{key}'"))),
            sql(operation.map(|operation| format!("'{operation}'"))),
            destination(upstream),
            sql(hours.map(|hours: i32| hours.to_string())),
        );
        let session = writer.map_or(&self.workers[0], |writer| &self.writers[writer]);
        let id = session.sql(&call).await.parse::<i64>().ok();
        println!("writer {writer:?}: {call} = {id:?}");
        let Some(id) = id else { return false };
        let entry = Entry {
            key: key.filter(|_| hours.is_none()),
            operation: operation.filter(|_| !upstream),
            copy_of: operation.filter(|_| upstream),
            writer,
            status: "open",
            sleeping: hours == Some(1),
            ..Entry::default()
        };
        self.model
            .upstream
            .extend(entry.copy_of.map(|operation| (operation, writer)));
        self.model.entries.insert(id + i64::from(upstream), entry);
        true
    }

    async fn enqueue(&mut self) {
        let (writer, upstream) = (self.random.random_range(0..3), self.random.random_bool(0.3));
        let holder = |operation| self.model.holder(operation, upstream);
        // Another writer's uncommitted key would make this one wait.
        let operation = Some(self.random.random_range(0..12))
            .filter(|n| *n < 4 && holder(*n).flatten().is_none_or(|other| other == writer));
        let is_duplicate = operation.and_then(holder).is_some();
        assert_ne!(
            self.add("enqueue", Some(writer), operation, upstream).await,
            is_duplicate
        );
    }

    async fn cancel_or_replace(&mut self) {
        let (operation, upstream) = (self.random.random_range(0..4), self.random.random_bool(0.4));
        if self.model.holder(operation, upstream).flatten().is_some() {
            return;
        }
        if self.random.random_bool(0.6) {
            self.model.take_back(operation, upstream, true);
            return assert!(self.add("replace", None, Some(operation), upstream).await);
        }
        let expected = if self.model.take_back(operation, upstream, false) {
            "t"
        } else {
            "f"
        };
        self.expect(
            format!("outbox.cancel('{operation}', '{}')", destination(upstream)),
            expected,
        )
        .await;
    }

    /// Delivers the originals, whatever has become of their copies.
    async fn deliver_upstream(&mut self) {
        let lease = self.worker().claim("'upstream', 1000").await;
        self.worker().ack(&lease).await;
        let open = "SELECT idempotency_key FROM outbox.pending WHERE destination = 'upstream'";
        let open = self.worker().sql(open).await;
        self.model
            .upstream
            .retain(|operation, writer| writer.is_some() || open.contains(&operation.to_string()));
    }

    async fn end_transaction(&mut self) {
        // The last writer's transactions are long.
        let (writer, commit) = (
            *[0, 0, 0, 0, 1, 1, 1, 2].choose(&mut self.random).unwrap(),
            self.random.random_bool(0.8),
        );
        println!("writer {writer}: commit = {commit}");
        self.writers[writer]
            .sql(if commit {
                "COMMIT; BEGIN"
            } else {
                "ROLLBACK; BEGIN"
            })
            .await;
        let stays =
            |owner: &mut Option<usize>| owner.take_if(|owner| *owner == writer).is_none() || commit;
        self.model
            .entries
            .retain(|_, entry| stays(&mut entry.writer));
        self.model.upstream.retain(|_, owner| stays(owner));
    }

    async fn claim(&mut self) {
        let most = self.random.random_range(1..8);
        if self.random.random_bool(0.2) {
            self.worker()
                .sql("BEGIN; SELECT count(*) FROM outbox.claim(); ROLLBACK")
                .await;
        }
        self.model.take_over();
        // Each connection keeps its own turns.
        let allowed = [false, true].map(|retrys_turn| self.model.claim(most, retrys_turn));
        let awake = self
            .worker()
            .sql("SELECT outbox.wait(timeout => '0')")
            .await
            == "{default}";
        assert!(awake || allowed[0].is_empty(), "wait missed {allowed:?}");
        let lease = self
            .worker()
            .claim(&format!("max_entries => {most}, lease => '1 hour'"))
            .await;
        let expected = lease.ids.clone();
        println!("claim {most} = {expected:?}");
        assert!(allowed.contains(&expected), "expected one of {allowed:?}");
        if expected.is_empty() {
            return self
                .expect("outbox.wait(timeout => '0')".into(), "{}")
                .await;
        }
        let number = self.model.leases.len();
        expected
            .iter()
            .for_each(|id| self.model.entry(*id).lease = Some(number));
        self.model.leases.push(ModelLease {
            id: lease.to_string(),
            alone: expected.len() == 1,
            expired: false,
        });
    }

    async fn settle(&mut self) {
        let Some(&id) = self
            .model
            .ids(|entry| entry.lease.is_some())
            .choose(&mut self.random)
        else {
            return;
        };
        let (model, random) = (&mut self.model, &mut self.random);
        let number = model.entries[&id].lease.unwrap();
        let lease = model.leases[number].id.clone();
        let (sleeping, verb) = (random.random_bool(0.1), random.random_range(0..12));
        let delay = if sleeping { "'1 hour'" } else { "'0'" };
        model.entry(id).tried |= verb <= 3;
        if verb < 3 {
            let entry = model.entry(id);
            (entry.expiries, entry.attempts, entry.sleeping) =
                (0, entry.attempts + u32::from(verb != 2), sleeping);
        }
        let (call, expected) = match verb {
            0..3 => {
                let blocked = verb == 0 || (verb == 1 && model.entries[&id].attempts >= ATTEMPTS);
                if blocked {
                    model.block(number, id)
                } else {
                    _ = model.hand_back(number, id)
                }
                let calls = [
                    format!("block({lease}, {id}, 'x')"),
                    format!("fail({lease}, {id}, 'x', {delay})"),
                    format!("postpone({lease}, {id}, 'x', {delay})"),
                ];
                (calls[verb].clone(), model.entries[&id].status.to_string())
            }
            3 => (
                format!("release({lease}, '{{{id}}}')"),
                model.hand_back(number, id).to_string(),
            ),
            4..7 => {
                model.leases[number].expired = verb != 4;
                (
                    format!(
                        "extend({lease}, '{}')",
                        if verb == 4 { "1 hour" } else { "1 us" }
                    ),
                    "t".into(),
                )
            }
            _ => {
                let held = model.in_lease(number);
                let named: Vec<_> = held
                    .iter()
                    .copied()
                    .filter(|_| random.random_bool(0.8))
                    .collect();
                let in_turn = |id: &&i64| {
                    held.iter().all(|other| {
                        other > id || !model.same_key(*other, **id) || named.contains(other)
                    })
                };
                let done: Vec<_> = named.iter().filter(in_turn).copied().collect();
                for id in &done {
                    model.entry(*id).attempts += 1;
                    model.settle(*id, "done");
                }
                (
                    format!("ack({lease}, ARRAY{named:?}::bigint[])"),
                    done.len().to_string(),
                )
            }
        };
        self.expect(format!("outbox.{call}"), expected).await;
    }

    async fn operate(&mut self) {
        let ids = self.model.ids(|entry| {
            entry.writer.is_none()
                && (entry.status == "blocked" || entry.sleeping || entry.lease.is_some())
        });
        let Some(&id) = ids.choose(&mut self.random) else {
            return;
        };
        let entry = self.model.entries.get_mut(&id).unwrap();
        let (call, expected) = if self.random.random_bool(0.05) {
            self.model.hold ^= true;
            (
                format!(
                    "outbox.configure('default', on_blocked => '{}')",
                    if self.model.hold { "hold" } else { "pass" }
                ),
                "",
            )
        } else if entry.status == "blocked" && self.random.random_bool(0.7) {
            (entry.status, entry.attempts, entry.expiries) = ("open", 0, 0);
            (
                format!("outcome FROM outbox.reopen('{{{id}}}', 'x', force => true)"),
                "reopened",
            )
        } else {
            let leased = entry
                .lease
                .is_some_and(|lease| !self.model.leases[lease].expired);
            if !leased {
                self.model.settle(id, "discarded");
            }
            (
                format!("outcome FROM outbox.discard('{{{id}}}', 'x')"),
                if leased { "leased" } else { "discarded" },
            )
        };
        self.expect(call, expected).await;
    }

    async fn compare(&mut self) {
        let entries = || {
            self.model
                .entries
                .iter()
                .filter(|(_, entry)| entry.writer.is_none())
        };
        let rows: Vec<_> = entries()
            .map(|(id, entry)| {
                format!(
                    "{id}|{}|{}|{}",
                    entry.status,
                    entry.attempts,
                    entry.lease.is_some()
                )
            })
            .collect();
        let [open, blocked]: [Vec<String>; 2] = ["open", "blocked"].map(|status| {
            entries()
                .filter(|(_, entry)| entry.status == status)
                .map(|(id, _)| id.to_string())
                .collect()
        });
        self.expect("* FROM outbox.check()".into(), "").await;
        self.expect(
            "id FROM outbox.pending WHERE destination = 'default' ORDER BY id".into(),
            open.join(" "),
        )
        .await;
        self.expect(
            "id, status, attempts, (leased_until IS NOT NULL)::text FROM outbox.entries WHERE destination = 'default' ORDER BY id".into(),
            rows.join(" "),
        )
        .await;
        self.expect(
            "pending, blocked FROM outbox.stats WHERE destination = 'default'".into(),
            format!("{}|{}", open.len(), blocked.len()),
        )
        .await;
    }
}

#[tokio::test]
async fn random_interleavings_match_the_contract() {
    let seeds: u64 = std::env::var("MODEL_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("--- seed {seed}");
        let db = Db::new().await;
        let model = Model {
            hold: seed % 2 == 1,
            ..Model::default()
        };
        db.configure(&format!(
            "block_after_attempts => {ATTEMPTS}, on_blocked => '{}'",
            if model.hold { "hold" } else { "pass" }
        ))
        .await;
        db.sql("SELECT outbox.create_destination('upstream'); SELECT outbox.subscribe('default', source => 'upstream')").await;
        let writers = vec![db.begin().await, db.begin().await, db.begin().await];
        let mut game = Game {
            random: StdRng::seed_from_u64(seed),
            model,
            writers,
            workers: vec![db.session().await, db.session().await],
        };
        for step in 1..=1200 {
            match game.random.random_range(0..23) {
                0..4 => game.enqueue().await,
                4..6 => game.end_transaction().await,
                6..10 => game.claim().await,
                10..18 => game.settle().await,
                18..20 => game.cancel_or_replace().await,
                20 => game.deliver_upstream().await,
                _ => game.operate().await,
            }
            if step % 100 == 0 {
                game.compare().await;
            }
        }
        assert!(
            game.model.ids(|entry| entry.status == "done").len() > 30,
            "the run got stuck"
        );
    }
}
