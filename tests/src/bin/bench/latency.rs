//! The time from a commit's return to a consumer's receipt.

use std::time::{Duration, Instant};

use outbox_tests::checker::{Checker, number_in};
use outbox_tests::harness::PATIENCE;
use rdkafka::Message;

use crate::Plan;
use crate::report::Report;
use crate::senders::{Producer, RELAY, Sender, Stage};
use crate::stores::{FIRST, MANY_KEYS, REST, payload};

/// Returns the median and the 99th percentile in milliseconds. The first second only warms up.
async fn measure(stage: &Stage, sender: Sender, commits_a_second: usize, each: usize, seconds: usize) -> [f64; 2] {
    let (mut turn, commits) = (stage.turn(sender).await, commits_a_second * (seconds + 1));
    turn.start_sending(true).await;
    let (consumer, _) = stage.kafka.follow(&turn.topic);
    let receiving = std::thread::spawn(move || {
        let (mut checker, mut received, started) = (Checker::default(), vec![None; commits * each], Instant::now());
        let mut left = received.len();
        while left > 0 && started.elapsed() < PATIENCE {
            let Some(Ok(message)) = consumer.poll(Duration::from_millis(100)) else { continue };
            let (now, number) = (Instant::now(), number_in(message.payload().unwrap()));
            left -= usize::from(received[number as usize - FIRST].replace(now).is_none());
            checker.arrive(message.key().unwrap(), number);
        }
        checker.judge((FIRST..FIRST + commits * each).map(|n| n as u64)).assert_clean();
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
    let (mut ticks, mut committed) =
        (tokio::time::interval(Duration::from_secs(1) / commits_a_second as u32), Vec::new());
    for first in (FIRST..).step_by(each).take(commits) {
        ticks.tick().await;
        if sender == Sender::Producer {
            committed.push(Instant::now());
            producer.send(uuid::Uuid::nil(), &format!("order-{}", first % 10_000), payload(first).as_bytes());
        } else {
            turn.db.client.execute(&write, &[&(first as i32)]).await.unwrap();
            committed.push(Instant::now());
        }
    }

    let received = receiving.join().unwrap();
    let mut latencies: Vec<_> = received
        .iter()
        .enumerate()
        .skip(commits_a_second * each)
        .map(|(n, at)| at.unwrap() - committed[n / each])
        .collect();
    latencies.sort();
    turn.end().await;
    [50, 99].map(|percent| latencies[latencies.len() * percent / 100].as_secs_f64() * 1000.0)
}

pub async fn compare(plan: &Plan, stage: &Stage, report: &mut Report) {
    // Small requests take other paths through the broker than a drain does.
    measure(stage, Sender::Producer, 2000, 1, plan.size(10)).await;
    for sender in plan.turns(&[RELAY, Sender::Poller, Sender::Debezium, Sender::Producer]) {
        let [median, p99] = measure(stage, sender, 500, 1, plan.size(8)).await;
        report.add("Commit to consumer at 500 a second, median ms", sender.name(), median);
        report.add("Commit to consumer at 500 a second, p99 ms", sender.name(), p99);
    }
    for size in plan.turns(&[10, 100, 1000, 5000]) {
        let [_, p99] = measure(stage, Sender::Relays { count: 1, batch: Some(size) }, 10, 500, plan.size(3)).await;
        report.add("Commit to consumer in bursts of 500, ten a second, p99 ms", &format!("batch_size {size}"), p99);
    }
}
