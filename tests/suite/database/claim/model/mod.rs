//! Random interleavings of writers, workers and an operator, against a model of the contract.
//!
//! The model predicts every answer, with two exceptions. It does not know whose turn a claim is. And
//! while an application has locked an entry, it checks only that a claim keeps each key's order.
//!
//! One call runs at a time, so a call that waited for a lock would wait for ever. It fails instead.
//! A failure prints its seed and the statements that led to it.

mod contract;
mod customers;
mod operator;
mod workers;
mod writers;

use outbox_tests::harness::*;
use rand::prelude::*;

use contract::{ATTEMPTS, Model};
use writers::{MOST_BYTES, Original, WRITERS, Writer};

struct Game {
    random: StdRng,
    model: Model,
    writers: Vec<Writer>,
    /// Several, because each connection remembers its own place in the queue.
    workers: Vec<Session>,
    /// Whether the destination `default`, which the model follows, subscribes to `upstream`.
    is_subscribed: bool,
    /// The entries of `upstream` that got no copy.
    uncopied: Vec<Original>,
    /// How often the endpoint `customer` was added or removed. It exists while this is odd.
    customer: u32,
}

impl Game {
    async fn new(db: &Db, seed: u64) -> Self {
        db.sql(&format!(
            "ALTER DATABASE {} SET lock_timeout = '3 s';
             SELECT outbox.create_destination('upstream');
             SELECT outbox.configure('default', block_after_attempts => {ATTEMPTS}, max_payload_bytes => {MOST_BYTES})",
            db.name
        ))
        .await;
        let mut game = Game {
            random: StdRng::seed_from_u64(seed),
            model: Model {
                hold: seed.is_multiple_of(2),
                ..Model::default()
            },
            writers: Vec::new(),
            workers: vec![db.session().await, db.session().await],
            is_subscribed: false,
            uncopied: Vec::new(),
            customer: 0,
        };
        for number in 0..WRITERS {
            game.writers
                .push(Writer::new(db.session().await, number).await);
        }
        game.change_policy().await;
        game.change_subscription().await;
        game.change_customer().await;
        game
    }

    fn worker(&mut self) -> &Session {
        self.workers.choose(&mut self.random).unwrap()
    }

    async fn expect(&mut self, call: String, expected: impl ToString) {
        println!("{call}");
        self.worker()
            .expect(&format!("SELECT {call}"), &expected.to_string())
            .await;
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
        let mut game = Game::new(&db, seed).await;
        for step in 1..=1200 {
            match game.random.random_range(0..56) {
                0..10 => game.enqueue().await,
                10..16 => game.end_transaction().await,
                16..24 => game.claim().await,
                24 => game.keep_crashing().await,
                25..41 => game.settle().await,
                41..45 => game.cancel_or_replace().await,
                45..47 => game.deliver_upstream().await,
                47 => game.housekeep().await,
                48..51 => game.serve_customer().await,
                _ => game.operate().await,
            }
            if step % 100 == 0 {
                game.compare().await;
            }
        }
        game.end_prepared_transactions().await;
        game.check_former_customers().await;
        let done = game.model.ids(|entry| entry.status == "done");
        assert!(done.len() > 30, "the run got stuck");
        let was_moved = |id: &i64| game.model.entries[id].position != *id;
        assert!(done.iter().any(was_moved), "no commit was overtaken");
    }
}
