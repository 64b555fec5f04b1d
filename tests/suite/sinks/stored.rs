//! An entry is done only on the destination's own proof that it is stored.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use outbox_tests::harness::brokers::*;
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

async fn a_full_stream_leaves_the_rest_open<Setup: NatsSetup>() {
    let (db, mut nats) = (Db::new().await, Nats::<Setup>::start().await);
    nats.open("events").await;
    nats.limit("events", Some(5)).await;
    db.enqueue_many("events", 100, "n % 10").await;
    let _relay = Relay::start(&db.url, &nats.settings()).await;
    // The false answer comes to a repeat, and several fit into this time.
    let has_tried_again =
        "SELECT sum(pending) = 0 OR bool_or(now() - outage_since > '2 s') FROM outbox.stats";
    db.until(has_tried_again, "t").await;
    let done = "SELECT count(*) FROM outbox.entries WHERE status = 'done'";
    // The acks and the report of the outage are separate calls, so either may commit first.
    db.until(&format!("SELECT ({done}) >= 5"), "t").await;
    assert_eq!(
        [db.number(done).await as usize, nats.count("events").await],
        [5, 5]
    );
    let reason = db.sql("SELECT outage_reason FROM outbox.stats").await;
    assert_has(&reason, "maximum messages");

    nats.limit("events", None).await;
    db.until_drained().await;
    assert_complete_and_ordered(of_records(&nats.arrivals("events").await), 100);
}

#[tokio::test]
async fn a_full_stream_of_a_single_nats_leaves_the_rest_open() {
    a_full_stream_leaves_the_rest_open::<Single>().await
}

#[tokio::test]
#[ignore = "needs Go; in make test-more"]
async fn a_full_stream_of_a_current_nats_leaves_the_rest_open() {
    a_full_stream_leaves_the_rest_open::<Current>().await
}

#[tokio::test]
#[ignore = "needs Go; in make test-more"]
async fn a_duplicate_without_a_sequence_number_is_not_done() {
    a_full_stream_leaves_the_rest_open::<FalseDuplicates>().await
}

/// Delivers an entry with the same id and message id from two databases. Each is given one of
/// `changes` first.
async fn assert_both_are_stored<B: Broker>(changes: [&str; 2]) {
    let mut broker = B::start().await;
    broker.open("events").await;
    let message_id = uuid::Uuid::from_u128(1);
    for change in changes {
        let db = Db::new().await;
        db.sql(&format!(
            "SELECT outbox.enqueue('events', '1', 'k', message_id => '{message_id}'); {change}"
        ))
        .await;
        let _relay = Relay::start(&db.url, &broker.settings()).await;
        db.until_drained().await;
    }
    assert_eq!(broker.arrivals("events").await.len(), 2);
}

async fn two_databases_with_equal_ids_are_both_stored<B: Broker>() {
    assert_both_are_stored::<B>(["", ""]).await
}

#[tokio::test]
async fn nats_does_not_take_another_databases_entry_for_a_repeat() {
    two_databases_with_equal_ids_are_both_stored::<Nats>().await
}

#[tokio::test]
async fn sqs_does_not_take_another_databases_entry_for_a_repeat() {
    two_databases_with_equal_ids_are_both_stored::<ElasticMq>().await
}

/// The second database stands for the first, as it is after a lost answer and an amendment.
async fn both_versions_of_an_amended_entry_are_stored<B: Broker>() {
    let same_time = "UPDATE outbox._message SET created_at = '2026-01-01'";
    let amended = format!("{same_time}; SELECT outbox.amend('{{1}}', '{{2}}', 'typo')");
    assert_both_are_stored::<B>([same_time, &amended]).await
}

#[tokio::test]
async fn nats_does_not_take_an_amended_entry_for_a_repeat() {
    both_versions_of_an_amended_entry_are_stored::<Nats>().await
}

#[tokio::test]
async fn sqs_does_not_take_an_amended_entry_for_a_repeat() {
    both_versions_of_an_amended_entry_are_stored::<ElasticMq>().await
}

#[tokio::test]
async fn nats_drops_the_repeat_of_an_entry_whose_answer_was_lost() {
    let (db, mut nats) = (Db::new().await, Nats::<Single>::start().await);
    nats.open("events").await;
    let proxy = Proxy::to(nats.port()).await;
    let [direct, proxied] = [nats.port(), proxy.port].map(|port| format!(":{port}"));
    let _relay = Relay::start(&db.url, &nats.settings().replace(&direct, &proxied)).await;
    db.sql("SELECT outbox.enqueue('events', '1', 'k')").await;
    db.until_drained().await;

    proxy.set(Link::OneWay);
    db.sql("SELECT outbox.enqueue('events', '2', 'k')").await;
    eventually("the first send", async || {
        (nats.count("events").await == 2).then_some(())
    })
    .await;
    db.expect("SELECT pending FROM outbox.stats", "1").await;
    proxy.set(Link::Up);
    db.until_drained().await;
    assert_eq!(nats.count("events").await, 2);
}
