//! Draining backlogs into Kafka.

use std::time::Instant;

use nix::sys::signal::Signal;
use outbox_tests::harness::checker::{Checker, number_in};
use outbox_tests::harness::{PATIENCE, pause, until};
use rdkafka::Message;

use crate::Plan;
use crate::producer::Producer;
use crate::report::Report;
use crate::senders::{Backlog, RELAY, ROUND_TRIP_MILLIS, SQL_RELAY, Sender, Stage};
use crate::stores::MANY_KEYS;

const SENDERS: [Sender; 5] = [
    RELAY,
    SQL_RELAY,
    Sender::Poller,
    Sender::Debezium,
    Sender::Producer,
];
const ONE_KEY: &str = "'hot'";
const MEMORY: &str = "The relay's peak memory, MB";

struct Drained {
    rate: f64,
    megabytes: f64,
}

/// The time runs from the broker's first append to its last, so nobody's start-up counts.
async fn drain_once(stage: &Stage, sender: Sender, count: usize, key: &'static str) -> Drained {
    drain_backlog(stage, sender, Backlog::of(count, key)).await
}

async fn drain_backlog(stage: &Stage, sender: Sender, backlog: Backlog) -> Drained {
    let count = backlog.count;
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
    drain_once(stage, Sender::Producer, plan.size(200_000), MANY_KEYS).await;
    if stage.has_debezium() {
        drain_once(stage, Sender::Debezium, plan.size(200_000), MANY_KEYS).await;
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

pub async fn hot_key(plan: &Plan, stage: &Stage, report: &mut Report) {
    for (name, sender, key) in plan.turns(&[
        ("one key", RELAY, ONE_KEY),
        ("10,000 keys", RELAY, MANY_KEYS),
        ("one key, SQL engine", SQL_RELAY, ONE_KEY),
        ("one key, Debezium", Sender::Debezium, ONE_KEY),
    ]) {
        let rate = drain_once(stage, sender, plan.size(200_000), key)
            .await
            .rate;
        report.add("Draining a hot key, entries a second", name, rate);
        if (sender, key) == (RELAY, ONE_KEY) {
            let far = drain_once(stage, Sender::FarRelay, plan.size(200_000), key).await;
            let records = far.rate * ROUND_TRIP_MILLIS as f64 / 1000.0;
            report.add(
                "Records of one key in 5 ms, the time to the broker",
                "outbox",
                records,
            );
        }
    }
}

pub async fn relays(plan: &Plan, stage: &Stage, report: &mut Report) {
    let four = Sender::Relays {
        count: 4,
        batch: None,
    };
    let four_on_sql = Sender::SqlEngine { count: 4 };
    for (title, key) in [
        ("Draining 10,000 keys, entries a second", MANY_KEYS),
        (
            "Draining 2,000 keys, entries a second",
            "'order-' || abs(hashint4(n) % 2000)",
        ),
        (
            "Draining 100 keys, entries a second",
            "'order-' || abs(hashint4(n) % 100)",
        ),
    ] {
        for (name, sender, count) in plan.turns(&[
            ("four relays", four, 300_000),
            ("one relay", RELAY, 300_000),
            ("four relays, SQL engine", four_on_sql, 100_000),
            ("one relay, SQL engine", SQL_RELAY, 100_000),
        ]) {
            let rate = drain_once(stage, sender, plan.size(count), key).await.rate;
            report.add(title, name, rate);
        }
    }
}

pub async fn expired(plan: &Plan, stage: &Stage, report: &mut Report) {
    for (title, count) in [
        ("Microseconds for an entry of a backlog of 100,000", 100_000),
        ("Microseconds for an entry of a backlog of 20,000", 20_000),
    ] {
        for (name, sender, expiries) in plan.turns(&[
            ("leases expired twice", RELAY, 2),
            ("clean", RELAY, 0),
            ("leases expired twice, SQL engine", SQL_RELAY, 2),
            ("clean, SQL engine", SQL_RELAY, 0),
        ]) {
            let backlog = Backlog {
                expiries,
                ..Backlog::of(plan.size(count), MANY_KEYS)
            };
            let micros = 1e6 / drain_backlog(stage, sender, backlog).await.rate;
            report.add(title, name, micros);
        }
    }
}

/// The difference is smaller than the drift of a shared machine's speed. So two relays drain a
/// backlog each, and are frozen in turn, for a fraction of a second.
pub async fn traces(plan: &Plan, stage: &Stage, report: &mut Report) {
    const TURN_MILLIS: u64 = 150;
    let count = plan.size(500_000);
    for _ in plan.turns(&[()]) {
        let mut contenders = Vec::new();
        // Equal backlogs would share a topic.
        for (sender, count) in [(Sender::TracingRelay, count), (RELAY, count + 1)] {
            let backlog = Backlog {
                is_traced: true,
                ..Backlog::of(count, MANY_KEYS)
            };
            let mut turn = stage.turn_with(sender, backlog).await;
            let arrived = stage.kafka.counter(&turn.topic);
            turn.start_sending(false).await;
            until("the first records", || arrived() > 0).await;
            turn.relays[0].signal(Signal::SIGSTOP);
            contenders.push((turn, arrived));
        }
        let arrived = || [0, 1].map(|index| contenders[index].1() as f64);
        let before = arrived();
        loop {
            for (turn, _) in &contenders {
                turn.relays[0].signal(Signal::SIGCONT);
                pause(TURN_MILLIS).await;
                turn.relays[0].signal(Signal::SIGSTOP);
            }
            if arrived()
                .iter()
                .any(|records| *records > 0.9 * count as f64)
            {
                break;
            }
        }
        let after = arrived();
        report.add(
            "Draining with 1% of traces sampled, that without exporting being 1",
            "exporting spans",
            (after[0] - before[0]) / (after[1] - before[1]),
        );
        for (turn, _) in contenders {
            turn.end().await;
        }
    }
    outbox_tests::harness::assert_has(&stage.collector.printed(), "messaging.system");
}

pub async fn batch_sizes(plan: &Plan, stage: &Stage, report: &mut Report) {
    for (size, count) in plan.turns(&[
        (1000, 200_000),
        (10, 30_000),
        (100, 100_000),
        (5000, 200_000),
    ]) {
        let sender = Sender::Relays {
            count: 1,
            batch: Some(size),
        };
        report.add(
            "The relay's drain rate, entries a second",
            &format!("batch_size {size}"),
            drain_once(stage, sender, plan.size(count), MANY_KEYS)
                .await
                .rate,
        );
    }
}
