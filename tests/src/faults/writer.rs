//! A writer that keeps its own ledger of what committed.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rand::prelude::*;

use super::{Pace, WRITERS};
use crate::harness::{Session, pause};

async fn connect(url: &str) -> Session {
    for _ in 0..1000 {
        match Session::try_connect(url).await {
            Ok(session) => return session,
            Err(_) => pause(100).await,
        }
    }
    panic!("PostgreSQL did not come back")
}

/// Each writer has keys of its own and counts upwards, so a key's numbers commit in order.
pub async fn write(url: String, topic: String, seed: u64, writer: u64, pace: Arc<Pace>) -> Vec<u64> {
    let mut random = StdRng::seed_from_u64(seed * WRITERS + writer);
    let (mut session, mut ledger, mut next) = (connect(&url).await, Vec::new(), (writer + 1) * 1_000_000_000);
    while !pace.finished.load(SeqCst) {
        pause(random.random_range(0..60)).await;
        if pace.committed.load(SeqCst) >= pace.allowed.load(SeqCst) {
            continue;
        }
        let numbers = next..next + random.random_range(1..100);
        next = numbers.end;
        // One in twenty goes by HTTP, and a third of the rest on one hot key.
        let enqueue = format!(
            "BEGIN; INSERT INTO business VALUES ({first});
             SELECT count(outbox.enqueue('{topic}', to_jsonb(n), destination => to_, idempotency_key => CASE WHEN n % 7 = 0 THEN n::text END,
                 key => concat_ws('-', to_, {writer}, CASE WHEN to_ = 'default' AND n % 3 = 0 THEN 0 ELSE n % 199 END)))
             FROM (SELECT n, CASE n % 20 WHEN 0 THEN 'hooks' ELSE 'default' END AS to_ FROM generate_series({first}::bigint, {}) n ORDER BY n) n",
            numbers.end - 1,
            first = numbers.start,
        );
        let (commit, linger) = (random.random_bool(0.9), if random.random_bool(0.02) { 700 } else { 0 });
        let attempt = async {
            session.attempt(&enqueue).await?;
            pause(linger).await;
            session.attempt(if commit { "COMMIT" } else { "ROLLBACK" }).await
        };
        let mut committed = attempt.await.map(|_| commit);
        // After a crash, the writer's own row says how its transaction ended.
        while let Err(error) = committed {
            assert!(
                error.starts_with("57P") || !error.starts_with(|c: char| c.is_ascii_digit() || c == 'X'),
                "{error}"
            );
            session = connect(&url).await;
            committed = session
                .attempt(&format!("SELECT count(*) FROM business WHERE first = {}", numbers.start))
                .await
                .map(|count| count == "1");
        }
        if committed == Ok(true) {
            pace.committed.fetch_add(numbers.clone().count(), SeqCst);
            ledger.extend(numbers);
        }
    }
    ledger
}
