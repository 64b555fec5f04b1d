//! Writers that commit as fast as they can while everything is delivered.

use outbox_tests::harness::{PATIENCE, pause};
use rdkafka::Message;

use crate::Plan;
use crate::database::pgbench;
use crate::report::Report;
use crate::senders::{RELAY, Sender, Stage};
use crate::stores::drop_database;

pub async fn compare(plan: &Plan, stage: &Stage, report: &mut Report) {
    let each = plan.size(4000);
    for sender in plan.turns(&[RELAY, Sender::Poller, Sender::Debezium]) {
        let db = sender.store().create(&stage.postgres).await;
        let alone = pgbench(&stage.postgres, &db, sender.store(), "orders", each).await;
        drop_database(&stage.postgres, db).await;

        let mut turn = stage.turn(sender).await;
        turn.start_sending(false).await;
        let started = turn
            .db
            .number("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint")
            .await;
        let beside = pgbench(&stage.postgres, &turn.db, sender.store(), &turn.topic, each).await;
        let (arrived, waiting) = (stage.kafka.counter(&turn.topic), std::time::Instant::now());
        while arrived() < 16 * each as i64 {
            assert!(
                waiting.elapsed() < 10 * PATIENCE,
                "{} is stuck",
                sender.name()
            );
            pause(100).await;
        }
        let mut last = started;
        stage.kafka.scan(&turn.topic, |record| {
            last = last.max(record.timestamp().to_millis().unwrap())
        });
        turn.end().await;
        report.add(
            "16 writers beside delivery, % of their rate alone",
            sender.name(),
            100.0 * beside / alone,
        );
        let end_to_end = 16_000.0 * each as f64 / (last - started) as f64;
        report.add(
            "16 writers beside delivery, entries a second end to end",
            sender.name(),
            end_to_end,
        );
    }
}
