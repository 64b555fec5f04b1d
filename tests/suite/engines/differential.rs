//! Both engines get the same seeded calls, and must give the same answer to each.

use outbox_tests::harness::*;
use rand::prelude::*;

const SEEDS: u64 = 3;
const CALLS: usize = 400;

/// Each is chosen equally often. `{NAME}` is drawn from [`CHOICES`], `{id}` is a recent entry, and
/// `{lease}` a recent lease. Times are either past or far ahead, so that the clock decides nothing.
const TEMPLATES: [&str; 22] = [
    "outbox.enqueue('t', {payload}, {key}, {text}, {headers}, {operation}, {number}, {destination}, {time})",
    "outbox.enqueue('t', {payload}, {key}, headers => {headers})",
    "outbox.enqueue({text}, '1', {key})",
    "count(outbox.enqueue('t', to_jsonb(n), 'k' || n % 3, headers => '{\"h\": \"v\"}')) FROM generate_series(1, 6) n",
    "outbox.enqueue_bytes('t', {bytes}, {key}, tombstone => {flag}, content_type => {text})",
    "outbox.replace('t', {payload}, {key}, idempotency_key => {operation})",
    "outbox.cancel({operation})",
    "{claimed} FROM outbox.claim({destination}, {entries}, {length}, {text}, {size})",
    "{claimed} FROM outbox.claim(max_entries => 5, lease => '1 hour')",
    "{claimed} FROM outbox.probe(max_entries => 6, lease => '1 hour', max_keys => {entries})",
    "outbox.ack({lease}, ARRAY(SELECT id FROM outbox.entries))",
    "outbox.ack({lease}, ARRAY[{id}, {id}])",
    "outbox.fail({lease}, {id}, 'no', {delay})",
    "outbox.block({lease}, {id}, 'never')",
    "outbox.release({lease})",
    "remaining, blocked FROM outbox.settle({lease}, ARRAY[{id}], ARRAY[{id}], ARRAY[{outcome}], '{why}', ARRAY[{delay}::interval])",
    "* FROM outbox.{action}(ARRAY[{id}, {id}, {id}], 'asked')",
    "* FROM outbox.reopen(ARRAY(SELECT id FROM outbox.blocked ORDER BY id), 'mended')",
    "outbox.configure('default', on_blocked => {policy})",
    "outbox.wait(ARRAY[{destination}], '0') IS NULL",
    "length(outbox.exchange({destination}, NULL, 0, patience => {short}, timeout => {length}))",
    "destination, pending, blocked, leased, retrying FROM outbox.stats ORDER BY 1",
];

const CHOICES: [(&str, &[&str]); 19] = [
    (
        "payload",
        &[
            "'1'",
            "'{\"a\": [1.50]}'",
            "to_jsonb(repeat('x', 3000))",
            "'[1e9000]'",
            "NULL",
        ],
    ),
    ("bytes", &["'abc'", "''", "NULL"]),
    (
        "key",
        &["'k0'", "'k1'", "'k2'", "repeat('k', 3000)", "NULL"],
    ),
    (
        "text",
        &[
            "'t'",
            "'t'",
            "'t'",
            "NULL",
            "''",
            "E'a\\n'",
            "repeat('t', 256)",
        ],
    ),
    (
        "headers",
        &[
            "NULL",
            "NULL",
            "'{\"a\": \"\\\"\"}'",
            "'{\"a\": \"\"}'",
            "'{\"ID\": \"1\"}'",
            "'{\"a\": 1}'",
            "'[]'",
            "'null'",
        ],
    ),
    ("operation", &["'a'", "'b'", "'c'", "NULL", "''"]),
    ("number", &["NULL", "NULL", "1", "2"]),
    (
        "destination",
        &[
            "'default'",
            "'default'",
            "'default'",
            "'copies'",
            "'absent'",
        ],
    ),
    (
        "time",
        &["NULL", "NULL", "'2000-01-01'", "'3000-01-01'", "'infinity'"],
    ),
    ("flag", &["false", "true"]),
    ("entries", &["1", "4", "50", "0"]),
    ("length", &["'1 hour'", "'1 hour'", "'2 hours'", "'0'"]),
    ("size", &["NULL", "40", "5000", "0"]),
    ("short", &["NULL", "'1 ms'", "'2 s'"]),
    ("delay", &["'0'", "'0'", "'1 day'"]),
    (
        "outcome",
        &[
            "'fail'",
            "'postpone'",
            "'block'",
            "'defer'",
            "'skip'",
            "'conflict'",
            "'other'",
        ],
    ),
    (
        "action",
        &[
            "discard",
            "erase",
            "purge",
            "replay",
            "retry_now",
            "set_aside",
        ],
    ),
    ("policy", &["'hold'", "'pass'"]),
    (
        "claimed",
        &[
            "lease_id, id, topic, length(key), type, sequence_no, headers, md5(payload), content_type, attempt",
        ],
    ),
];

const ENTRIES: &str = "SELECT id, destination, length(key), status, attempts, last_failure, erased, copy_of, leased_by
                       FROM outbox.entries ORDER BY id";

/// One engine, and the leases that it has given.
struct Side {
    db: Db,
    leases: Vec<String>,
}

impl Side {
    async fn new(engine: Engine) -> Self {
        let db = Db::with(engine, Postgres::shared()).await;
        db.sql(
            "SELECT outbox.create_destination('copies'), outbox.subscribe('copies', type => 't');
             SELECT outbox.configure('default', max_payload_bytes => 5000, block_after_attempts => 3)",
        )
        .await;
        let leases = vec![uuid::Uuid::nil().to_string()];
        Side { db, leases }
    }

    /// The answer or the error, without the id of a new lease, which is random.
    async fn call(&mut self, call: &str, leases_back: usize) -> Result<String, String> {
        let lease = &self.leases[self.leases.len().saturating_sub(leases_back)];
        let call = call.replace("{lease}", &format!("'{lease}'"));
        let answer = self.db.attempt(&format!("SELECT {call}")).await?;
        match answer
            .split_once('|')
            .filter(|_| call.starts_with("lease_id"))
        {
            Some((lease, _)) => {
                self.leases.push(lease.into());
                Ok(answer.replace(lease, ""))
            }
            None => Ok(answer),
        }
    }
}

/// A dropped duplicate may use up an id, and no engine promises that it does not. Returns the last id.
async fn align_ids([one, other]: [&Db; 2]) -> i64 {
    let last = "SELECT coalesce(pg_sequence_last_value('outbox._message_id_seq'), 1)";
    let highest = one.number(last).await.max(other.number(last).await);
    let align = format!("SELECT setval('outbox._message_id_seq', {highest})");
    tokio::join!(one.number(&align), other.number(&align)).0
}

fn draw_call(random: &mut StdRng, newest_id: i64) -> String {
    let mut call = TEMPLATES.choose(random).unwrap().to_string();
    for (name, values) in CHOICES {
        call = call.replace(&format!("{{{name}}}"), values.choose(random).unwrap());
    }
    while call.contains("{id}") {
        let id = newest_id - random.random_range(0..12);
        call = call.replacen("{id}", &id.to_string(), 1);
    }
    call
}

#[tokio::test]
async fn the_same_calls_get_the_same_answers() {
    for seed in 0..SEEDS {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut native, mut sql) = (
            Side::new(Engine::Native).await,
            Side::new(Engine::Sql).await,
        );
        for step in 0..CALLS {
            let call = draw_call(&mut random, align_ids([&native.db, &sql.db]).await);
            let back = random.random_range(1..=2);
            let context = format!("seed {seed}, step {step}: {call}");
            assert_eq!(
                native.call(&call, back).await,
                sql.call(&call, back).await,
                "{context}"
            );
            assert_eq!(
                native.db.sql(ENTRIES).await,
                sql.db.sql(ENTRIES).await,
                "{context}"
            );
        }
        assert!(
            native.leases.len() > 10,
            "seed {seed} has claimed too little"
        );
    }
}

#[tokio::test]
async fn max_bytes_counts_headers_as_text_and_a_timeout_ends_with_its_statement() {
    for engine in [Engine::Native, Engine::Sql] {
        let db = Db::with(engine, Postgres::shared()).await;
        db.sql(r#"SELECT count(outbox.enqueue('t', '1', headers => '{"h": "v"}')) FROM generate_series(1, 200)"#)
            .await;
        assert_eq!(db.claim("max_bytes => 1000").await.ids.len(), 1000 / 11);
        // On a busy machine the call itself can run out of time, which proves nothing.
        let exchange = "BEGIN; SELECT outbox.exchange(timeout => '500 ms')";
        eventually("an exchange that ends in time", async || {
            let Err(error) = db.attempt(exchange).await else {
                return Some(());
            };
            assert_has(&error, "57014");
            db.sql("ROLLBACK").await;
            None
        })
        .await;
        db.sql("SELECT pg_sleep(0.7); COMMIT").await;
    }
}
