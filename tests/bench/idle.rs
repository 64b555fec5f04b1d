//! What a relay costs while nothing happens, and how soon it then notices an entry.

use std::time::{Duration, Instant};

use outbox_tests::harness::{PATIENCE, pause};

use crate::Plan;
use crate::report::Report;
use crate::senders::{RELAY, SQL_RELAY, Stage, Turn};

/// Each round is a quiet minute. The two engines spend it side by side, in a database each.
pub async fn compare(plan: &Plan, stage: &Stage, report: &mut Report) {
    let mut turns = [stage.turn(RELAY).await, stage.turn(SQL_RELAY).await];
    for turn in &mut turns {
        let name = &turn.db.name;
        turn.db
            .sql(&format!("CREATE EXTENSION pg_stat_statements; ALTER DATABASE {name} SET pg_stat_statements.track = top"))
            .await;
        turn.start_sending(true).await;
        // So that the producer knows the topic.
        time_one_entry(stage, turn).await;
    }
    pause(1500).await;
    let seconds = plan.size(60) as f64;
    for () in plan.turns(&[()]) {
        turns[0].db.sql("SELECT pg_stat_statements_reset()").await;
        let cpu_before = [
            turns[0].server_cpu().await[1],
            turns[1].server_cpu().await[1],
        ];
        // Not in step with the polling.
        pause(seconds as u64 * 1000 + rand::random_range(0..100)).await;
        for (turn, cpu_before) in turns.iter().zip(cpu_before) {
            let (name, cpu) = (turn.sender.name(), turn.server_cpu().await[1] - cpu_before);
            report.add(
                "An idle relay, % of a core in PostgreSQL",
                name,
                cpu as f64 / 1e7 / seconds,
            );
            for (title, column) in [
                ("An idle relay, queries a second", "calls"),
                ("An idle relay, WAL bytes a second", "wal_bytes"),
            ] {
                let sum = format!(
                    "SELECT sum({column}) FROM pg_stat_statements JOIN pg_database d ON d.oid = dbid
                     WHERE datname = current_database() AND query LIKE '%outbox.%'"
                );
                report.add(title, name, turn.db.number(&sum).await as f64 / seconds);
            }
        }
        // The SQL engine first, since any commit on the server shortens its next pause.
        for turn in turns.iter().rev() {
            let millis = time_one_entry(stage, turn).await;
            report.add(
                "Commit to consumer after a quiet minute, ms",
                turn.sender.name(),
                millis,
            );
        }
    }
    for turn in turns {
        turn.end().await;
    }
}

async fn time_one_entry(stage: &Stage, turn: &Turn<'_>) -> f64 {
    let (consumer, before) = stage.kafka.follow(&turn.topic);
    let receive =
        || tokio::task::block_in_place(|| consumer.poll(PATIENCE).unwrap().map(drop).unwrap());
    (0..before).for_each(|_| receive());
    assert!(consumer.poll(Duration::from_millis(500)).is_none());
    turn.db
        .sql(&format!(
            "SELECT outbox.enqueue('{}', '1', 'k')",
            turn.topic
        ))
        .await;
    let committed = Instant::now();
    receive();
    committed.elapsed().as_secs_f64() * 1000.0
}
