//! A key's order holds whatever a real broker refuses, and whichever way a record takes through the relay.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use outbox_tests::harness::checker::number_in;
use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_records};

/// Twenty entries of the key `k`, of which three in a row fit the topic only one at a time.
fn run_with_large_entries(topic: &str, first_large: u32) -> String {
    let size = format!(
        "CASE n - {first_large} WHEN 0 THEN 450000 WHEN 1 THEN 450000 WHEN 2 THEN 200000 ELSE 4 END"
    );
    format!(
        "SELECT outbox.enqueue_bytes('{topic}', rpad(n::text, {size})::bytea, 'k') FROM generate_series(1, 20) n"
    )
}

#[tokio::test]
async fn a_key_stays_in_order_whichever_batch_is_refused() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    // On each new topic, the broker knows nothing of the producer.
    for first_large in [2, 2, 2, 2, 1, 3, 10, 18] {
        let topic = unique("limited");
        kafka
            .create_topic(&topic, 1, &[("max.message.bytes", "500000")])
            .await;
        db.sql(&run_with_large_entries(&topic, first_large)).await;
        db.until_drained().await;
        let arrived: Vec<_> = kafka
            .read(&topic)
            .iter()
            .map(|record| number_in(record.text().as_bytes()))
            .collect();
        assert_eq!(
            arrived,
            (1..=20).collect::<Vec<_>>(),
            "large from {first_large} on"
        );
    }
}

#[tokio::test]
async fn a_bad_record_costs_its_neighbours_in_the_batch_nothing() {
    let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("compacted"));
    // Such a topic refuses a record without a key, and with it the whole batch.
    kafka
        .create_topic(&topic, 1, &[("cleanup.policy", "compact")])
        .await;
    db.enqueue_many(&topic, 100, "nullif(n, 50)").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.until_drained().await;
    let outcomes =
        "SELECT status, count(*), max(attempts) FROM outbox.entries GROUP BY 1 ORDER BY 1";
    db.expect(outcomes, "blocked|1|1 done|99|1").await;
}

#[tokio::test]
async fn a_key_moves_once_when_its_topic_grows() {
    let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("growing"));
    kafka
        .create_topic(&topic, 1, &[("max.message.bytes", "5000")])
        .await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    let mut sent = 0;
    // One at a time, many at once, and so many that batches are refused.
    let shapes = [(1, 4), (60, 4), (60, 1000)];
    for (round, (keys, size)) in [(1, 4)].into_iter().chain(shapes.repeat(3)).enumerate() {
        for first in (0..60).step_by(keys).take(20) {
            let payload = format!("rpad('{round}', {size})::bytea");
            let keys = format!("generate_series({first}, {first} + {keys} - 1)");
            sent += db
                .number(&format!("SELECT count(outbox.enqueue_bytes('{topic}', {payload}, k::text)) FROM {keys} k"))
                .await;
            db.until_drained().await;
        }
        if round == 0 {
            kafka.add_partitions(&topic, 8).await;
        }
    }
    let records = kafka.read(&topic);
    assert_eq!(records.len() as i64, sent);
    let mut partitions = BTreeMap::<_, BTreeMap<_, _>>::new();
    for record in &records {
        partitions
            .entry(&record.key)
            .or_default()
            .insert(number_in(record.text().as_bytes()), record.partition);
    }
    for (key, by_round) in partitions {
        assert!(
            by_round.values().is_sorted(),
            "{key:?} went back to partition 0: {by_round:?}"
        );
    }
}

#[tokio::test]
async fn a_hot_key_goes_in_batches_and_stays_in_order_when_they_fail() {
    let kafka = Kafka::start(KafkaOptions {
        proxied: true,
        ..Default::default()
    });
    let (db, faults) = (Db::new().await, Arc::<KafkaFaults>::default());
    let (brokers, _proxies) = kafka.start_proxies(&faults).await;
    let settings =
        format!("destinations.default.kafka = {{ brokers = '{brokers}', timeout = '2s' }}");
    let _relay = Relay::start(&db.url, &settings).await;
    let enqueue = async |topic: &str, settings: &[(&str, &str)]| {
        kafka.create_topic(topic, 1, settings).await;
        db.enqueue_many(topic, 3000, "'hot'").await;
    };
    let check = async |topic: &str| {
        db.until_drained().await;
        assert_complete_and_ordered(of_records(&kafka.read(topic)), 3000);
    };

    enqueue("plain", &[]).await;
    check("plain").await;
    let requests = faults.requests.load(SeqCst);
    assert!(requests < 100, "{requests} requests");

    // The topic takes some dozens of records in a batch, and the relay has to find that out.
    enqueue("small", &[("max.message.bytes", "5000")]).await;
    check("small").await;
    let requests = faults.requests.load(SeqCst) - requests;
    assert!(requests < 1000, "{requests} requests");

    // Each of the producers has its first request refused, and the broker has no state for it.
    faults.refuses_first_requests.store(true, SeqCst);
    enqueue("refused", &[]).await;
    check("refused").await;
    assert!(faults.refused.load(SeqCst) >= 2);
    faults.refuses_first_requests.store(false, SeqCst);

    // The first record is confirmed, and the batch behind it gets no answer within the timeout.
    faults.round_trip_millis.store(500, SeqCst);
    let requests = faults.requests.load(SeqCst);
    enqueue("unanswered", &[]).await;
    until("the first request", || {
        faults.requests.load(SeqCst) > requests
    })
    .await;
    faults.loses_answers.store(true, SeqCst);
    faults.round_trip_millis.store(0, SeqCst);
    until("a lost answer", || faults.lost.load(SeqCst) > 0).await;
    pause(3000).await;
    faults.loses_answers.store(false, SeqCst);
    check("unanswered").await;
    db.expect("SELECT max(attempts) FROM outbox.entries", "1")
        .await;
}
