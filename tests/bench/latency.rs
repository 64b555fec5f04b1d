//! The time from a commit's return to a consumer's receipt.

use std::time::{Duration, Instant};

use outbox_tests::harness::PATIENCE;
use outbox_tests::harness::checker::{Checker, number_in};
use rdkafka::Message;

use crate::Plan;
use crate::producer::Producer;
use crate::report::Report;
use crate::senders::{RELAY, SQL_RELAY, Sender, Stage, Turn};
use crate::stores::{FIRST, MANY_KEYS, REST, payload};

#[derive(Clone, Copy)]
pub struct Traffic {
    pub commits_a_second: usize,
    pub entries_each: usize,
    pub seconds: usize,
    /// Added to every flush of the log.
    pub flush_micros: u32,
}

pub struct Measured {
    /// In milliseconds, in the order of the commits.
    pub latencies: Vec<f64>,
    /// The CPU that PostgreSQL spent on delivery, as a multiple of what it spent on the writer.
    pub server_cpu: f64,
}

pub fn percentile(latencies: &[f64], percent: usize) -> f64 {
    let mut sorted = latencies.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * percent / 100]
}

async fn measure_once(stage: &Stage, sender: Sender, traffic: Traffic) -> Measured {
    let mut turn = stage.turn(sender).await;
    let measured = measure(stage, &mut turn, traffic).await;
    turn.end().await;
    measured
}

/// The first second only warms up.
pub async fn measure(stage: &Stage, turn: &mut Turn<'_>, traffic: Traffic) -> Measured {
    let Traffic {
        commits_a_second,
        entries_each: each,
        seconds,
        flush_micros,
    } = traffic;
    let (sender, commits) = (turn.sender, commits_a_second * (seconds + 1));
    // commit_delay is a sleep before each flush, under the lock that all who wait for it need.
    for setting in [
        format!("commit_delay = {flush_micros}"),
        "commit_siblings = 0".into(),
    ] {
        turn.db
            .sql(&format!(
                "SET {setting}; ALTER DATABASE {} SET {setting}",
                turn.db.name
            ))
            .await;
    }
    turn.start_sending(true).await;
    let (consumer, _) = stage.kafka.follow(&turn.topic);
    let receiving = std::thread::spawn(move || {
        let (mut checker, mut received, started) = (
            Checker::default(),
            vec![None; commits * each],
            Instant::now(),
        );
        let mut left = received.len();
        while left > 0 && started.elapsed() < PATIENCE + Duration::from_secs(seconds as u64) {
            let Some(Ok(message)) = consumer.poll(Duration::from_millis(100)) else {
                continue;
            };
            let (now, number) = (Instant::now(), number_in(message.payload().unwrap()));
            left -= usize::from(received[number as usize - FIRST].replace(now).is_none());
            checker.arrive(message.key().unwrap(), number);
        }
        checker
            .judge((FIRST..FIRST + commits * each).map(|n| n as u64))
            .assert_clean();
        received
    });

    let producer = Producer::new(&stage.kafka, &turn.topic, true);
    let json = format!(r#"('{{"n": ' || n || '{REST}')::jsonb"#);
    let write = sender.store().write(
        &turn.topic,
        MANY_KEYS,
        "n",
        &json,
        &format!("FROM generate_series($1::int, $1 + {each} - 1) n"),
    );
    let write = turn.db.client.prepare(&write).await.unwrap();
    let (mut ticks, mut committed) = (
        tokio::time::interval(Duration::from_secs(1) / commits_a_second as u32),
        Vec::new(),
    );
    let mut cpu_before = [0; 2];
    for first in (FIRST..).step_by(each).take(commits) {
        if committed.len() == commits_a_second {
            cpu_before = turn.server_cpu().await;
        }
        ticks.tick().await;
        if sender == Sender::Producer {
            committed.push(Instant::now());
            producer.send(
                uuid::Uuid::nil(),
                &format!("order-{}", first % 10_000),
                payload(first).as_bytes(),
            );
        } else {
            turn.db
                .client
                .execute(&write, &[&(first as i32)])
                .await
                .unwrap();
            committed.push(Instant::now());
        }
    }

    let received = tokio::task::block_in_place(|| receiving.join().unwrap());
    let [writer, delivery] = turn.server_cpu().await;
    let latency = |(n, at): (usize, &Option<Instant>)| {
        (at.unwrap() - committed[n / each]).as_secs_f64() * 1000.0
    };
    Measured {
        latencies: received
            .iter()
            .enumerate()
            .skip(commits_a_second * each)
            .map(latency)
            .collect(),
        server_cpu: delivery.saturating_sub(cpu_before[1]) as f64 / (writer - cpu_before[0]) as f64,
    }
}

pub async fn compare(plan: &Plan, stage: &Stage, report: &mut Report) {
    let steady = Traffic {
        commits_a_second: 500,
        entries_each: 1,
        seconds: plan.size(8),
        flush_micros: 0,
    };
    // Small requests take other paths through the broker than a drain does.
    measure_once(
        stage,
        Sender::Producer,
        Traffic {
            commits_a_second: 2000,
            seconds: plan.size(10),
            ..steady
        },
    )
    .await;
    for sender in plan.turns(&[
        RELAY,
        SQL_RELAY,
        Sender::Poller,
        Sender::Debezium,
        Sender::Producer,
    ]) {
        let Measured {
            latencies,
            server_cpu,
        } = measure_once(stage, sender, steady).await;
        report.add(
            "Commit to consumer at 500 a second, median ms",
            sender.name(),
            percentile(&latencies, 50),
        );
        report.add(
            "Commit to consumer at 500 a second, p99 ms",
            sender.name(),
            percentile(&latencies, 99),
        );
        if sender != Sender::Producer {
            report.add(
                "PostgreSQL's CPU for delivery at 500 a second, the writer's being 1",
                sender.name(),
                server_cpu,
            );
        }
    }
    // One writer could not commit 500 times a second now, so it commits two entries at a time.
    let slow_disk = Traffic {
        commits_a_second: 250,
        entries_each: 2,
        seconds: plan.size(4),
        flush_micros: 2000,
    };
    for sender in plan.turns(&[RELAY, Sender::Poller, Sender::Debezium]) {
        let median = percentile(&measure_once(stage, sender, slow_disk).await.latencies, 50);
        report.add(
            "Commit to consumer with 2 ms added to every flush, median ms",
            sender.name(),
            median,
        );
    }
    let bursts = Traffic {
        commits_a_second: 10,
        entries_each: 500,
        seconds: plan.size(3),
        flush_micros: 0,
    };
    for size in plan.turns(&[10, 100, 1000, 5000]) {
        let p99 = percentile(
            &measure_once(
                stage,
                Sender::Relays {
                    count: 1,
                    batch: Some(size),
                },
                bursts,
            )
            .await
            .latencies,
            99,
        );
        report.add(
            "Commit to consumer in bursts of 500, ten a second, p99 ms",
            &format!("batch_size {size}"),
            p99,
        );
    }
}
