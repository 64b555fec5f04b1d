//! The workers' moves.

use rand::prelude::*;

use super::Game;
use super::contract::{ATTEMPTS, ModelLease};

impl Game {
    pub async fn claim(&mut self) {
        let most = self.random.random_range(1..8);
        if self.random.random_bool(0.2) {
            self.worker()
                .sql("BEGIN; SELECT count(*) FROM outbox.claim(); ROLLBACK")
                .await;
        }
        self.model.apply_intents();
        self.model.take_over();
        // Each connection keeps its own turns.
        let allowed = [false, true].map(|retrys_turn| self.model.claim(most, retrys_turn));
        let wait = "SELECT outbox.wait(timeout => '0')";
        let awake = self.worker().sql(wait).await == "{default}";
        let lease = self
            .worker()
            .claim(&format!("max_entries => {most}, lease => '1 hour'"))
            .await;
        let claimed = lease.ids.clone();
        println!("claim {most} = {claimed:?}");
        assert!(awake || claimed.is_empty(), "wait missed them");
        if self.model.has_locks() {
            let mut in_order = Vec::new();
            self.model.walk(|id, _| {
                in_order.extend(claimed.contains(&id).then_some(id));
                claimed.contains(&id)
            });
            assert_eq!(claimed, in_order);
        } else {
            assert!(allowed.contains(&claimed), "expected one of {allowed:?}");
        }
        if claimed.is_empty() {
            return self.worker().expect(wait, "{}").await;
        }
        let number = self.model.leases.len();
        claimed
            .iter()
            .for_each(|id| self.model.entry(*id).lease = Some(number));
        self.model.leases.push(ModelLease {
            id: lease.to_string(),
            claimed: claimed.len(),
            expired: false,
        });
    }

    /// One worker after another claims and dies, often enough for the leases to be halved.
    pub async fn keep_crashing(&mut self) {
        for _ in 0..5 {
            let number = self.model.leases.len();
            self.claim().await;
            let Some(lease) = self.model.leases.get_mut(number) else {
                return;
            };
            lease.expired = true;
            let expire = format!("SELECT outbox.extend({}, '1 us')", lease.id);
            println!("{expire}");
            self.worker().expect(&expire, "t").await;
        }
    }

    pub async fn settle(&mut self) {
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
                        model.is_before(**id, *other)
                            || !model.same_key(*other, **id)
                            || named.contains(other)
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

    /// Delivers the originals, whatever has become of their copies.
    pub async fn deliver_upstream(&mut self) {
        let lease = self.worker().claim("'upstream', 1000").await;
        self.worker().ack(&lease).await;
    }

    pub async fn housekeep(&mut self) {
        self.model.apply_intents();
        self.worker().sql("SELECT outbox.housekeep()").await;
    }
}
