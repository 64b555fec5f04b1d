//! Draining backlogs into Kafka.

use std::time::Instant;

use nix::sys::signal::Signal;
use outbox_tests::harness::checker::{Checker, number_in};
use outbox_tests::harness::{PATIENCE, pause, until};
use rdkafka::Message;

use crate::Plan;
use crate::producer::Producer;
use crate::report::Report;
use crate::senders::{Backlog, RELAY, ROUND_TRIP_MILLIS, SQL_RELAY, Sender, Stage, Turn};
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
    let (native, sql) = ([four, RELAY], [Sender::SqlEngine { count: 4 }, SQL_RELAY]);
    let few_keys = "'order-' || abs(hashint4(n) % 100)";
    for (name, senders, key, count) in plan.turns(&[
        ("10,000 keys", native, MANY_KEYS, 300_000),
        ("100 keys", native, few_keys, 300_000),
        ("10,000 keys, SQL engine", sql, MANY_KEYS, 100_000),
        ("100 keys, SQL engine", sql, few_keys, 100_000),
    ]) {
        report.add(
            "Draining with four relays, one relay being 1",
            name,
            ratio_of_drains(stage, senders, Backlog::of(plan.size(count), key)).await,
        );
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

pub async fn traces(plan: &Plan, stage: &Stage, report: &mut Report) {
    let backlog = Backlog {
        is_traced: true,
        ..Backlog::of(plan.size(500_000), MANY_KEYS)
    };
    for _ in plan.turns(&[()]) {
        report.add(
            "Draining with 1% of traces sampled, that without exporting being 1",
            "exporting spans",
            ratio_of_drains(stage, [Sender::TracingRelay, RELAY], backlog).await,
        );
    }
    outbox_tests::harness::assert_has(&stage.collector.printed(), "messaging.system");
}

/// The first sender's rate divided by the second's.
///
/// The difference may be smaller than the drift of a shared machine's speed. So each drains a
/// backlog of its own, and they are frozen in turn, for a fraction of a second.
async fn ratio_of_drains(stage: &Stage, senders: [Sender; 2], backlog: Backlog) -> f64 {
    const TURN_MILLIS: u64 = 150;
    let signal = |turn: &Turn, signal| turn.relays.iter().for_each(|relay| relay.signal(signal));
    let mut contenders = Vec::new();
    for (place, sender) in senders.into_iter().enumerate() {
        // Equal backlogs would share a topic.
        let count = backlog.count + place;
        let turn = stage.turn_with(sender, Backlog { count, ..backlog }).await;
        let arrived = stage.kafka.counter(&turn.topic);
        contenders.push((turn, arrived));
    }
    // The sends of a relay that was frozen while the other backlog was written could time out.
    for (turn, arrived) in &mut contenders {
        turn.start_sending(false).await;
        until("the first records", || arrived() > 0).await;
        signal(turn, Signal::SIGSTOP);
    }
    let arrived = || [0, 1].map(|place| contenders[place].1() as f64);
    let (before, started) = (arrived(), Instant::now());
    while arrived()
        .iter()
        .all(|records| *records < 0.9 * backlog.count as f64)
    {
        assert!(started.elapsed() < 10 * PATIENCE, "the drains are stuck");
        for (turn, _) in &contenders {
            signal(turn, Signal::SIGCONT);
            pause(TURN_MILLIS).await;
            signal(turn, Signal::SIGSTOP);
        }
    }
    let after = arrived();
    for (turn, _) in contenders {
        turn.end().await;
    }
    (after[0] - before[0]) / (after[1] - before[1])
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
