//! Order in a deep backlog. A claim takes shortcuts once it has passed over thousands of rows, and
//! the model test never has that many.

use std::collections::{HashMap, HashSet, VecDeque};

use outbox_tests::harness::*;
use rand::prelude::*;

const SEEDS: u64 = 6;
const STEPS: usize = 120;
const KEYS: i64 = 120;

/// The entries of one lease, each with its key, in the order of the claim.
struct Held {
    lease_id: String,
    entries: Vec<(i64, String)>,
}

struct Backlog {
    db: Db,
    /// Each connection has a cursor of its own.
    workers: Vec<Session>,
    random: StdRng,
    /// Each key's entries that are not done, oldest first.
    open: HashMap<String, VecDeque<i64>>,
    held: Vec<Held>,
}

fn pairs(rows: &str) -> impl Iterator<Item = (i64, String)> {
    rows.split_terminator(' ').map(|row| {
        let columns: Vec<_> = row.split('|').collect();
        (columns[0].parse().unwrap(), columns[1].to_owned())
    })
}

impl Backlog {
    async fn enqueue(&mut self) {
        let count = *[10, 200, 4000].choose(&mut self.random).unwrap();
        let hot_share = *[2, 50].choose(&mut self.random).unwrap();
        let sql = format!(
            "SELECT outbox.enqueue('t', '1', key), key
             FROM generate_series(1, {count}) n,
                  text(CASE WHEN n % {hot_share} = 0 THEN 0 ELSE n % {KEYS} END) key"
        );
        for (id, key) in pairs(&self.db.sql(&sql).await) {
            self.open.entry(key).or_default().push_back(id);
        }
    }

    /// Claims, and checks that each key was free and gave its oldest entries.
    async fn claim(&mut self, step: usize) {
        let size = *[5, 100, 500].choose(&mut self.random).unwrap();
        let worker = self.workers.choose(&mut self.random).unwrap();
        let call = ["claim(", "claim(", "probe(", "exchange(one_each => true, "];
        let call = call.choose(&mut self.random).unwrap();
        let sql = format!(
            "SELECT FROM outbox.{call}max_entries => {size}, worker => '{step}');
             SELECT id, (SELECT key FROM outbox._message m WHERE m.id = leased.id), lease_id
             FROM outbox._lease, unnest(ids) AS leased (id) WHERE worker = '{step}'"
        );
        let rows = worker.sql(&sql).await;
        let Some((_, lease_id)) = rows.rsplit_once('|') else {
            return;
        };
        let entries: Vec<_> = pairs(&rows).collect();
        let leased: HashSet<_> = self
            .held
            .iter()
            .flat_map(|held| &held.entries)
            .map(|(_, key)| key)
            .collect();
        let mut taken = HashMap::<_, usize>::new();
        for (id, key) in &entries {
            assert!(!leased.contains(key), "two leases hold the key {key}");
            let place = taken.entry(key).or_default();
            assert_eq!(*id, self.open[key][*place], "out of order on key {key}");
            *place += 1;
        }
        self.held.push(Held {
            lease_id: lease_id.into(),
            entries,
        });
    }

    /// Acknowledges the first `done` entries of a lease, and hands the rest back with `call`.
    async fn settle(&mut self, Held { lease_id, entries }: Held, done: usize, call: &str) {
        let ids: Vec<_> = entries[..done].iter().map(|(id, _)| id).collect();
        let sql = format!("SELECT outbox.ack(@, ARRAY{ids:?}::bigint[]); {call}");
        self.db
            .sql(&sql.replace('@', &format!("'{lease_id}'")))
            .await;
        for (_, key) in &entries[..done] {
            self.open.get_mut(key).unwrap().pop_front();
        }
    }

    async fn settle_any(&mut self) {
        let held = self
            .held
            .swap_remove(self.random.random_range(0..self.held.len()));
        let done = *[0, held.entries.len() / 2, held.entries.len()]
            .choose(&mut self.random)
            .unwrap();
        let calls = [
            "SELECT outbox.release(@)",
            "SELECT outbox.defer(@, '1 hour')",
            "UPDATE outbox._lease SET expires_at = now() WHERE lease_id = @",
        ];
        let call = calls.choose(&mut self.random).unwrap();
        self.settle(held, done, call).await;
    }

    /// Ends the back-off of the entries that match the condition.
    async fn retry(&self, condition: &str) {
        let sql = format!(
            "SELECT outbox.retry_now(ARRAY(SELECT id FROM outbox._state WHERE {condition}), 'mended')"
        );
        self.db.sql(&sql).await;
    }
}

#[tokio::test]
async fn each_claim_takes_the_oldest_entries_of_free_keys() {
    for seed in 0..SEEDS {
        let db = Db::new().await;
        db.configure("block_after_attempts => 1000, lease => '1 hour'")
            .await;
        let mut backlog = Backlog {
            workers: vec![db.session().await, db.session().await],
            db,
            random: StdRng::seed_from_u64(seed),
            open: HashMap::new(),
            held: Vec::new(),
        };
        for step in 0..STEPS {
            match backlog.random.random_range(0..10) {
                0..2 => backlog.enqueue().await,
                2..5 if !backlog.held.is_empty() => backlog.settle_any().await,
                5 => backlog.retry(&format!("id % 4 = {step} % 4")).await,
                _ => backlog.claim(step).await,
            }
        }
        let open: usize = backlog.open.values().map(VecDeque::len).sum();
        assert!(open > 5000, "seed {seed} made a backlog of only {open}");
        let pending = "SELECT pending FROM outbox.stats";
        backlog.db.expect(pending, &open.to_string()).await;
        backlog.db.expect("SELECT * FROM outbox.check()", "").await;
    }
}
