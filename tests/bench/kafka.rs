//! Draining backlogs into Kafka.

use std::time::Instant;

use outbox_tests::harness::checker::{Checker, number_in};
use outbox_tests::harness::{PATIENCE, pause};
use rdkafka::Message;

use crate::Plan;
use crate::producer::Producer;
use crate::report::Report;
use crate::senders::{Backlog, RELAY, Sender, Stage};
use crate::stores::MANY_KEYS;

const SENDERS: [Sender; 5] = [
    RELAY,
    Sender::SqlEngine,
    Sender::Poller,
    Sender::Debezium,
    Sender::Producer,
];
const MEMORY: &str = "The relay's peak memory, MB";

struct Drained {
    rate: f64,
    megabytes: f64,
}

/// The time runs from the broker's first append to its last, so nobody's start-up counts.
async fn drain_once(stage: &Stage, sender: Sender, count: usize, key: &'static str) -> Drained {
    let backlog = Backlog { count, key };
    let mut turn = match sender {
        Sender::Producer => stage.turn(sender).await,
        _ => stage.turn_with(sender, backlog).await,
    };
    turn.start_sending(false).await;
    if sender == Sender::Producer {
        Producer::new(&stage.kafka, &turn.topic, false)
            .send_all(backlog.numbers())
            .await;
    }
    let (arrived, started) = (stage.kafka.counter(&turn.topic), Instant::now());
    while arrived() < count as i64 {
        assert!(
            started.elapsed() < 10 * PATIENCE,
            "{} is stuck",
            sender.name()
        );
        pause(300).await;
    }
    let (mut checker, mut first, mut last) = (Checker::default(), i64::MAX, 0);
    stage.kafka.scan(&turn.topic, |message| {
        checker.arrive(
            message.key().unwrap(),
            number_in(message.payload().unwrap()),
        );
        let time = message.timestamp().to_millis().unwrap();
        (first, last) = (first.min(time), last.max(time));
    });
    checker
        .judge(backlog.numbers().map(|n| n as u64))
        .assert_clean();
    let megabytes = turn.relays.first().map_or(0, |relay| relay.peak_memory()) as f64 / 1e6;
    turn.end().await;
    Drained {
        rate: count as f64 * 1000.0 / (last - first).max(1) as f64,
        megabytes,
    }
}

/// Lets both JVMs compile their hot paths.
pub async fn warm_up(plan: &Plan, stage: &Stage) {
    for sender in [Sender::Producer, Sender::Debezium] {
        drain_once(stage, sender, plan.size(200_000), MANY_KEYS).await;
    }
}

pub async fn drain(plan: &Plan, stage: &Stage, report: &mut Report) {
    for sender in plan.turns(&SENDERS) {
        let drained = drain_once(stage, sender, plan.size(1_000_000), MANY_KEYS).await;
        report.add(
            "Draining a million into Kafka, entries a second",
            sender.name(),
            drained.rate,
        );
        if sender == RELAY {
            let tenth = drain_once(stage, sender, plan.size(100_000), MANY_KEYS).await;
            for (name, run) in [("a million", drained), ("100,000", tenth)] {
                report.add(
                    "Microseconds for an entry, by backlog",
                    name,
                    1e6 / run.rate,
                );
                report.add(MEMORY, name, run.megabytes);
            }
            report.add(
                MEMORY,
                "500 payloads of 1 MB",
                large_payloads(stage, plan.size(500)).await,
            );
        }
    }
}

async fn large_payloads(stage: &Stage, count: usize) -> f64 {
    let mut turn = stage.turn(RELAY).await;
    let enqueue = format!(
        "outbox.enqueue_bytes('{}', repeat('x', 1000000)::bytea, n::text)",
        turn.topic
    );
    turn.db
        .sql(&format!(
            "SELECT {enqueue} FROM generate_series(1, {count}) n"
        ))
        .await;
    turn.start_sending(false).await;
    turn.db.until_drained().await;
    assert_eq!(stage.kafka.counter(&turn.topic)(), count as i64);
    let megabytes = turn.relays[0].peak_memory() as f64 / 1e6;
    turn.end().await;
    megabytes
}

pub async fn shapes(plan: &Plan, stage: &Stage, report: &mut Report) {
    let relays = |count| Sender::Relays { count, batch: None };
    let batch = |size| Sender::Relays {
        count: 1,
        batch: Some(size),
    };
    for (name, sender, key, count) in plan.turns(&[
        ("defaults", RELAY, MANY_KEYS, 200_000),
        ("one hot key", RELAY, "'hot'", 20_000),
        ("two relays", relays(2), MANY_KEYS, 200_000),
        ("four relays", relays(4), MANY_KEYS, 200_000),
        ("batch_size 10", batch(10), MANY_KEYS, 30_000),
        ("batch_size 100", batch(100), MANY_KEYS, 100_000),
        ("batch_size 5000", batch(5000), MANY_KEYS, 200_000),
    ]) {
        report.add(
            "The relay's drain rate, entries a second",
            name,
            drain_once(stage, sender, plan.size(count), key).await.rate,
        );
    }
}
