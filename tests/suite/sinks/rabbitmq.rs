//! What is particular to RabbitMQ.

use outbox_tests::harness::brokers::*;
use outbox_tests::harness::*;

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn repeats_back_off_while_one_of_two_queues_is_full() {
    let (db, mut rabbit) = (Db::new().await, RabbitMq::start().await);
    rabbit.open("events").await;
    rabbit.bind_full_queue("events").await;
    db.enqueue_many("events", 1, "'k'").await;
    let _relay = Relay::start(&db.url, &rabbit.settings()).await;
    // An ordinary outage defers an entry for 5 s at most.
    db.until(
        "SELECT next_attempt_at > now() + '6 s', attempts FROM outbox.entries",
        "t|0",
    )
    .await;
    assert!(rabbit.count("events").await > 1);
    rabbit.control(&["delete_queue", "full"]);
    db.until_drained().await;
}

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn an_alarm_is_named_and_costs_nothing() {
    let (db, mut rabbit) = (Db::new().await, RabbitMq::start().await);
    rabbit.open("events").await;
    rabbit.control(&["set_vm_memory_high_watermark", "0"]);
    db.enqueue_many("events", 20, "n").await;
    let _relay = Relay::start(&db.url, &(rabbit.settings() + "timeout = '2s'")).await;
    db.until("SELECT state FROM outbox.stats", "down").await;
    assert_has(&db.sql("SELECT summary FROM outbox.stats").await, "alarm");
    rabbit.control(&["set_vm_memory_high_watermark", "0.6"]);
    db.until(
        "SELECT DISTINCT status, attempts FROM outbox.entries",
        "done|1",
    )
    .await;
    db.until("SELECT state FROM outbox.stats", "flowing").await;
}

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn an_unbound_topic_is_no_outage_and_is_done_only_if_allowed() {
    let (db, rabbit) = (Db::new().await, RabbitMq::start().await);
    db.configure("retry_delay_max => '1 s'").await;
    db.enqueue_many("stray", 20, "n").await;
    let relay = Relay::start(&db.url, &rabbit.settings()).await;
    db.until("SELECT count(last_failure) FROM outbox.entries", "20")
        .await;
    db.expect(
        "SELECT DISTINCT status, attempts > 0 FROM outbox.entries",
        "open|t",
    )
    .await;
    assert_eq!(relay.get("/readyz").await.0, 200);
    relay
        .reload(&(rabbit.settings() + "allow_unroutable = true"))
        .await;
    db.until("SELECT DISTINCT status FROM outbox.entries", "done")
        .await;
}
