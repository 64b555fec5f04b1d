//! Random interleavings of writers, workers and an operator, against a model of the contract.
//!
//! The model predicts every answer exactly, but for whose turn a claim is. A failure prints its seed and the statements that led to it.

mod contract;

use outbox_tests::harness::*;
use rand::prelude::*;

use contract::{ATTEMPTS, Entry, Model, ModelLease};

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

    async fn enqueue(&mut self) {
        let (writer, key) = (
            self.random.random_range(0..3),
            Some(self.random.random_range(0..6)).filter(|key| *key < 5),
        );
        let holder = |operation| {
            self.model
                .entries
                .values()
                .find(|entry| entry.operation == Some(operation))
        };
        // Another writer's uncommitted key would make this one wait.
        let operation = Some(self.random.random_range(0..12))
            .filter(|n| *n < 4 && holder(*n).is_none_or(|e| e.writer.is_none_or(|w| w == writer)));
        let hours = [-1, 1].get(self.random.random_range(0..30)).copied();
        let sql = |value: Option<String>| value.unwrap_or("NULL".into());
        let call = format!(
            "SELECT outbox.enqueue('t', '1', {}, idempotency_key => {}, not_before => now() + {} * interval '1 hour')",
            sql(key.map(|key| format!("'{key}'"))),
            sql(operation.map(|operation| format!("'{operation}'"))),
            sql(hours.map(|hours: i32| hours.to_string())),
        );
        let id = self.writers[writer].sql(&call).await.parse().ok();
        println!("writer {writer}: {call} = {id:?}");
        assert_eq!(id.is_none(), operation.and_then(holder).is_some());
        let (key, sleeping) = (key.filter(|_| hours.is_none()), hours == Some(1));
        self.model.entries.extend(id.map(|id| {
            (
                id,
                Entry {
                    key,
                    operation,
                    writer: Some(writer),
                    status: "open",
                    sleeping,
                    ..Entry::default()
                },
            )
        }));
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
        self.model
            .entries
            .retain(|_, entry| entry.writer.take_if(|owner| *owner == writer).is_none() || commit);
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
                (
                    calls[verb].clone(),
                    if blocked { "blocked" } else { "open" }.to_string(),
                )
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
        self.expect("id FROM outbox.pending ORDER BY id".into(), open.join(" "))
            .await;
        self.expect(
            "id, status, attempts, (leased_until IS NOT NULL)::text FROM outbox.entries ORDER BY id".into(),
            rows.join(" "),
        )
        .await;
        self.expect(
            "pending, blocked FROM outbox.stats".into(),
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
        let writers = vec![db.begin().await, db.begin().await, db.begin().await];
        let mut game = Game {
            random: StdRng::seed_from_u64(seed),
            model,
            writers,
            workers: vec![db.session().await, db.session().await],
        };
        for step in 1..=1200 {
            match game.random.random_range(0..20) {
                0..4 => game.enqueue().await,
                4..6 => game.end_transaction().await,
                6..10 => game.claim().await,
                10..18 => game.settle().await,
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
