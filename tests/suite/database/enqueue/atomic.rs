//! An entry exists if and only if its transaction committed.

use outbox_tests::harness::*;

#[tokio::test]
async fn a_late_commit_delays_nobody_and_is_delivered() {
    let db = Db::new().await;
    db.configure("lease => '50 ms'").await;
    let late = db.begin().await;
    late.enqueue("k1").await;
    for _ in 0..10 {
        db.enqueue_many("t", 100, "'k' || n % 7").await;
        assert_eq!(db.drain().await.len(), 100);
    }
    db.expect("SELECT outbox.wait(timeout => '1.2 s')", "{}")
        .await;
    late.sql("COMMIT").await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn only_what_committed_arrives_beside_an_open_writer() {
    let db = Db::new().await;
    let unrelated = db.begin().await;
    unrelated.sql("CREATE TABLE other AS SELECT 1").await;
    db.sql("BEGIN; SELECT outbox.enqueue('t', '1', 'k'); ROLLBACK")
        .await;
    let writer = db.begin().await;
    writer
        .sql("SAVEPOINT s; SELECT outbox.enqueue('t', '2', 'k'); ROLLBACK TO s; SELECT outbox.enqueue('t', '3', 'k')")
        .await;
    db.claims("", &[]).await;
    writer.sql("COMMIT").await;
    assert_eq!(db.drain().await, [3]);
    db.expect("SELECT payload, status FROM outbox.entries", "3|done")
        .await;
}

#[tokio::test]
async fn two_phase_commit_decides() {
    let db = Db::new().await;
    for (n, name) in ["kept", "undone"].iter().enumerate() {
        db.sql(&format!(
            "BEGIN; SELECT outbox.enqueue('t', '{n}'); PREPARE TRANSACTION '{}{name}'",
            db.name
        ))
        .await;
    }
    db.enqueue("k").await;
    assert_eq!(db.drain().await, [3]);
    db.sql(&format!("COMMIT PREPARED '{}kept'", db.name)).await;
    db.sql(&format!("ROLLBACK PREPARED '{}undone'", db.name))
        .await;
    db.expect("SELECT outbox.wait(timeout => '0')", "{default}")
        .await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn a_claim_that_is_rolled_back_takes_nothing() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    for (begin, undo) in [
        ("BEGIN", "ROLLBACK"),
        ("BEGIN; SAVEPOINT s", "ROLLBACK TO s; COMMIT"),
    ] {
        db.sql(begin).await;
        db.ack(&db.claims("", &[1, 2]).await).await;
        db.claims("", &[]).await;
        db.sql(undo).await;
    }
    db.claims("", &[1, 2]).await;
}

#[tokio::test]
async fn one_transaction_enqueues_on_100_000_keys() {
    let db = Db::new().await;
    db.sql("SELECT count(outbox.enqueue('t', '1', 'k' || n, idempotency_key => 'i' || n)) FROM generate_series(1, 100000) n").await;
    assert_eq!(db.drain().await, (1..=100_000).collect::<Vec<_>>());
}

#[tokio::test]
async fn serializable_writers_do_not_conflict_through_the_outbox() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '0', idempotency_key => 'old')")
        .await;
    let writers = [db.session().await, db.session().await];
    // The SQL engine reads the tables in a connection's first enqueue.
    let first = match Engine::under_test() {
        Engine::Native => "SELECT",
        Engine::Sql => "SELECT outbox.enqueue('t', '1', idempotency_key => 'old')",
    };
    for round in [
        first,
        "BEGIN ISOLATION LEVEL SERIALIZABLE",
        "SELECT outbox.enqueue('t', '1', idempotency_key => 'old')",
    ] {
        for writer in &writers {
            writer.sql(round).await;
        }
    }
    for (n, writer) in writers.iter().enumerate() {
        writer
            .sql(&format!("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'new{n}', sequence_no => {n})"))
            .await;
    }
    for writer in &writers {
        writer.sql("COMMIT").await;
    }
    assert_eq!(db.drain().await.len(), 3);
}

#[tokio::test]
async fn only_the_wall_clock_of_the_database_counts() {
    let db = Db::new().await;
    db.sql("SET timezone = 'Pacific/Kiritimati'; BEGIN; SELECT pg_sleep(0.3)")
        .await;
    db.enqueue("k").await;
    let lease = db.claims("lease => '10 s'", &[1]).await;
    db.expect("SELECT created_at > now() + '0.29 s', leased_until > now() + '10.29 s' FROM outbox.entries", "t|t")
        .await;
    // Half a year from any day, New York's clocks have moved; a day still has 24 hours.
    db.sql(&format!(
        "SET timezone = 'America/New_York'; SELECT outbox.fail({lease}, 1, 'no', '182 days')"
    ))
    .await;
    db.expect(
        "SELECT round(extract(epoch FROM next_attempt_at - created_at) / 3600) FROM outbox.entries",
        "4368",
    )
    .await;
}
