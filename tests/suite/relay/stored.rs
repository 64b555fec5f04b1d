//! An entry is done only on the destination's own proof that it is stored.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_records};

#[tokio::test]
async fn a_later_success_at_kafka_does_not_stand_for_a_refused_request() {
    let kafka = Kafka::start(KafkaOptions {
        proxied: true,
        ..Default::default()
    });
    let (db, faults) = (Db::new().await, Arc::<KafkaFaults>::default());
    let (brokers, _proxies) = kafka.start_proxies(&faults).await;
    kafka.create_topic("events", 1, &[]).await;
    faults.refuses_first_requests.store(true, SeqCst);
    let _relay = Relay::kafka(&db, &brokers).await;
    db.sql("SELECT outbox.enqueue('events', '1', 'a')").await;
    until("the first request", || faults.refused.load(SeqCst) > 0).await;
    db.sql("SELECT outbox.enqueue('events', '2', 'b')").await;
    db.until_drained().await;
    assert_complete_and_ordered(of_records(&kafka.read("events")), 2);
}
