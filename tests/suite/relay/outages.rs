//! An outage costs no attempts, and the backlog drains by itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use futures_util::future::join_all;
use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls, of_records};

const STRICT: &str =
    "block_after_attempts => 3, retry_delay => '50 ms', retry_delay_max => '100 ms'";

#[tokio::test]
async fn nothing_is_done_while_the_broker_is_down_and_all_arrives_after_a_killed_relay() {
    let (db, mut kafka) = (Db::new().await, Kafka::start(KafkaOptions::default()));
    db.configure(&format!("{STRICT}, lease => '3 s'")).await;
    let topic = kafka.topic().await;
    let settings = format!(
        "destinations.default.kafka = {{ brokers = '{}', timeout = '1s' }}",
        kafka.brokers
    );
    let relay = Relay::start(&db.url, &settings).await;
    kafka.kill(0);
    relay
        .until_page_has(
            "/readyz",
            r#""database":"up","destinations":{"default":"down"}"#,
        )
        .await;
    db.enqueue_many(&topic, 500, "n % 20").await;
    db.until(
        "SELECT count(*) > 0 FROM outbox.entries WHERE last_failure LIKE 'Kafka%MessageTimedOut%'",
        "t",
    )
    .await;
    db.until("SELECT leased > 1 FROM outbox.stats", "t").await;
    assert_eq!(relay.get("/healthz").await.0, 200);
    drop(relay);
    db.expect(
        "SELECT status, max(attempts) FROM outbox.entries GROUP BY 1",
        "open|0",
    )
    .await;

    let relay = Relay::start(&db.url, &settings).await;
    kafka.revive();
    db.until(
        "SELECT status, count(*) FROM outbox.entries GROUP BY 1",
        "done|500",
    )
    .await;
    assert_complete_and_ordered(of_records(&kafka.read(&topic)), 500);
    relay.until_page_has("/readyz", r#""ready":true"#).await;
}

/// A case that ends waits for its relays to exit. With one thread, that would keep the endpoints of
/// the other cases from answering.
#[tokio::test(flavor = "multi_thread")]
async fn no_kind_of_http_outage_costs_an_attempt() {
    join_all([0, 302, 401, 404, 407, 503, 521, 999].map(async |outage| {
        let (db, status) = (Db::new().await, Arc::new(AtomicU16::new(outage)));
        db.configure(STRICT).await;
        let answer = status.clone();
        let endpoint = Endpoint::start(move |_| {
            let status = answer.load(SeqCst);
            async move {
                pause(if status == 999 { 60_000 } else { 0 }).await;
                axum::http::StatusCode::from_u16(status).unwrap()
            }
        })
        .await;
        let proxy = Proxy::to(endpoint.port).await;
        proxy.set(if outage == 0 { Link::Cut } else { Link::Up });
        let url = format!("http://127.0.0.1:{}", proxy.port);
        // Once the outage is over, a call that times out on a busy machine does cost an attempt.
        let timeout = match outage {
            999 => "timeout = '3s'",
            _ => "timeout = '1m'",
        };
        let _relays = join_all((0..3).map(|_| Relay::http(&db, &url, timeout))).await;
        db.enqueue_many("t", 200, "n % 30").await;
        db.until("SELECT count(last_failure) > 0 FROM outbox.entries", "t")
            .await;
        pause(4000).await;
        db.expect(
            "SELECT status, max(attempts) FROM outbox.entries GROUP BY 1",
            "open|0",
        )
        .await;
        assert!(
            endpoint.calls().len() < 800,
            "{} calls are no back-off",
            endpoint.calls().len()
        );

        status.store(200, SeqCst);
        proxy.set(Link::Up);
        db.until(
            "SELECT status, count(*) FROM outbox.entries GROUP BY 1",
            "done|200",
        )
        .await;
        assert_complete_and_ordered(of_calls(&endpoint.accepted()), 200);
    }))
    .await;
}

#[tokio::test]
async fn an_answer_in_doubt_counts_against_a_key_while_others_succeed() {
    let cases = [
        (503, 20, "attempts"),
        (401, 1, "attempts"),
        (404, 20, "permanent"),
    ];
    join_all(cases.map(async |(status, keys, cause)| {
        let db = Db::new().await;
        db.configure(STRICT).await;
        let endpoint = Endpoint::with_status(move |call| {
            if call.key().starts_with("bad") {
                status
            } else {
                200
            }
        })
        .await;
        db.enqueue_many("t", keys, "'bad' || n").await;
        let _relay = Relay::http(&db, &endpoint.url, "").await;
        let blocked = "SELECT blocked_cause, count(*) FROM outbox.blocked GROUP BY 1";
        eventually("the bad keys to be blocked", async || {
            db.enqueue("good").await;
            (db.sql(blocked).await == format!("{cause}|{keys}")).then_some(())
        })
        .await;
    }))
    .await;
}

#[tokio::test]
async fn one_key_that_fails_alone_backs_off_at_no_cost_and_is_no_outage() {
    join_all([401, 404, 503].map(async |status| {
        let (db, endpoint) = (Db::new().await, Endpoint::with_status(move |_| status).await);
        db.configure(STRICT).await;
        db.enqueue("k k").await;
        let relay = Relay::http(&db, &endpoint.url, "").await;
        // The delay follows the time for which the key has failed, so by now two keys would be an outage.
        db.until("SELECT max(next_attempt_at) > now() + '3 s' OR bool_or(status = 'blocked') FROM outbox.entries", "t").await;
        db.expect("SELECT DISTINCT status, attempts FROM outbox.entries", "open|0").await;
        db.expect("SELECT state FROM outbox.stats", "retrying").await;
        assert_eq!(relay.get("/readyz").await.0, 200);
    }))
    .await;
}

#[tokio::test]
async fn a_topic_that_takes_no_writes_costs_no_attempts_and_stops_no_other() {
    let (db, cluster) = (
        Db::new().await,
        rdkafka::mocking::MockCluster::new(2).unwrap(),
    );
    db.configure(STRICT).await;
    for (topic, broker) in [("dead", 1), ("alive", 2)] {
        cluster.create_topic(topic, 1, 1).unwrap();
        cluster.partition_leader(topic, 0, Some(broker)).unwrap();
    }
    cluster.broker_down(1).unwrap();
    // Far more old keys than the relay sends at once.
    db.enqueue_many("dead", 400, "n").await;
    db.enqueue_many("alive", 500, "-n").await;
    let kafka = format!(
        "kafka = {{ brokers = '{}', timeout = '1s' }}",
        cluster.bootstrap_servers()
    );
    let _relay = Relay::start(
        &db.url,
        &format!("[destinations.default]\nbatch_size = 10\n{kafka}"),
    )
    .await;
    let outcomes =
        "SELECT topic, status, max(attempts) FROM outbox.entries GROUP BY 1, 2 ORDER BY 1";
    db.until(outcomes, "alive|done|1 dead|open|0").await;
    cluster.broker_up(1).unwrap();
    db.until(outcomes, "alive|done|1 dead|done|1").await;
}

#[tokio::test]
async fn an_outage_shows_with_two_keys_and_ends_when_nothing_is_left_to_try() {
    let (db, endpoint) = (Db::new().await, Endpoint::with_status(|_| 503).await);
    let relay = Relay::http(&db, &endpoint.url, "").await;
    db.enqueue("a b").await;
    relay
        .until_page_has("/metrics", r#"outbox_outage{destination="default"} 1"#)
        .await;
    relay.until_logged("outage; entries wait at no cost").await;
    db.sql("SELECT outbox.erase('{1,2}', 'obsolete')").await;
    relay.until_page_has("/readyz", r#""ready":true"#).await;
}

#[tokio::test]
async fn too_many_requests_slow_the_whole_destination_down_at_no_cost() {
    let db = Db::new().await;
    let endpoint = Endpoint::start(async |_| {
        (
            axum::http::StatusCode::TOO_MANY_REQUESTS,
            [("retry-after", "300")],
        )
    })
    .await;
    db.enqueue_many("t", 5000, "n").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.until(
        "SELECT state, now() - outage_since > '3 s' FROM outbox.stats",
        "down|t",
    )
    .await;
    assert!(
        endpoint.calls().len() < 500,
        "{} calls",
        endpoint.calls().len()
    );
    db.expect(
        "SELECT max(attempts), min(next_attempt_at) > now() + '2 minutes' FROM outbox.entries WHERE last_failure IS NOT NULL",
        "0|t",
    )
    .await;
}
