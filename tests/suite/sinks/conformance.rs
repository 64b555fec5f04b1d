//! What every sink must do, each against its real server.

use outbox_tests::harness::brokers::*;
use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_records};

const TOPIC: &str = "events";

async fn enqueue(db: &Db, numbers: &str) {
    db.sql(&format!("SELECT outbox.enqueue('{TOPIC}', to_jsonb(n), 'k' || n % 7) FROM generate_series({numbers}) n")).await;
}

async fn doctor(db: &Db, broker: &impl Broker) -> String {
    let file = scratch("doctor").join("relay.toml");
    std::fs::write(&file, broker.settings()).unwrap();
    cli(&db.url, &format!("check --config {file:?}"))
        .await
        .exits(0);
    cli(&db.url, &format!("doctor --config {file:?}")).await.out
}

async fn nothing_is_done_until_something_stores_it(db: &Db, broker: &mut impl Broker) {
    enqueue(db, "1, 70").await;
    db.until("SELECT count(last_failure) > 0 FROM outbox.pending", "t")
        .await;
    db.expect("SELECT DISTINCT status FROM outbox.entries", "open")
        .await;
    broker.open(TOPIC).await;
    db.until_drained().await;
}

async fn only_what_it_can_never_take_is_blocked(db: &Db, broker: &mut impl Broker) {
    db.sql(&format!(
        "BEGIN; SELECT outbox.enqueue('{TOPIC}', to_jsonb(repeat('x', 1200000)), 'k1')"
    ))
    .await;
    enqueue(db, "71, 140").await;
    db.sql("COMMIT").await;
    db.until_drained().await;
    db.expect(
        "SELECT id, blocked_cause, length(last_failure) > 10 FROM outbox.blocked",
        "71|permanent|t",
    )
    .await;
    assert_complete_and_ordered(of_records(&broker.arrivals(TOPIC).await), 140);
}

async fn a_crash_costs_no_attempt_and_keeps_the_order(db: &Db, broker: &mut impl Broker) {
    let later = "FROM outbox.entries WHERE id > 141";
    broker.freeze();
    enqueue(db, "141, 280").await;
    db.until("SELECT state FROM outbox.stats", "down").await;
    db.expect(
        &format!("SELECT status, max(attempts) {later} GROUP BY 1"),
        "open|0",
    )
    .await;
    broker.restart().await;
    db.until(
        &format!("SELECT status, count(*) {later} GROUP BY 1"),
        "done|140",
    )
    .await;
    assert_complete_and_ordered(of_records(&broker.arrivals(TOPIC).await), 280);
}

async fn bytes_and_headers_arrive_untouched_and_so_does_a_replay<B: Broker>(
    db: &Db,
    broker: &mut B,
) {
    let text = " é\u{1f4e6}\t<&>\"\n ";
    let enqueue = |payload: &str, key: &str| {
        format!(
            r#"SELECT outbox.enqueue_bytes('{TOPIC}', {payload}, '{key}', headers => '{{"tenant": "Nørd, \"x\""}}')"#
        )
    };
    let id = db
        .sql(&enqueue(&format!("convert_to('{text}', 'UTF8')"), "text"))
        .await;
    let binary = db.sql(&enqueue(r"'\x00ff'", "binary")).await;
    db.until_drained().await;
    db.sql(&format!("SELECT outbox.replay('{{{id}}}', 'lost')"))
        .await;
    db.until_drained().await;

    let arrivals = broker.arrivals(TOPIC).await;
    let of = |key: &str| {
        arrivals
            .iter()
            .filter(|record| record.key.as_deref() == Some(key))
            .collect::<Vec<_>>()
    };
    let message_id = db
        .sql(&format!(
            "SELECT message_id FROM outbox.entries WHERE id = {id}"
        ))
        .await;
    assert!(of("text").len() >= 2);
    for record in of("text") {
        assert_eq!(
            [
                record.text(),
                &record.headers["tenant"],
                &record.headers["id"]
            ],
            [text, "Nørd, \"x\"", &message_id]
        );
    }
    if B::TAKES_ANY_BYTES {
        assert_eq!(of("binary")[0].value, Some(vec![0, 255]));
    } else {
        db.expect(
            &format!("SELECT last_failure ~ 'UTF-8' FROM outbox.blocked WHERE id = {binary}"),
            "t",
        )
        .await;
    }
}

async fn an_amended_entry_says_so(db: &Db, broker: &mut impl Broker) {
    db.sql(&format!(
        "SELECT outbox.amend(ARRAY[outbox.enqueue('{TOPIC}', '1', 'amended')], '{{2}}', 'typo')"
    ))
    .await;
    db.until_drained().await;
    let mut arrivals = broker.arrivals(TOPIC).await.into_iter();
    let record = arrivals
        .find(|record| record.key.as_deref() == Some("amended"))
        .unwrap();
    assert_eq!(
        [record.text(), &record.headers["outbox-amendment"]],
        ["2", "1"]
    );
}

/// Returns the relay and its database, for what is particular to the sink.
async fn conforms<B: Broker>() -> (Db, B, Relay) {
    let (db, mut broker) = (Db::new().await, B::start().await);
    db.configure("on_blocked => 'pass'").await;
    db.configure("retry_delay_max => '1 s'").await;
    let relay = Relay::start(&db.url, &(broker.settings() + "timeout = '4s'")).await;
    nothing_is_done_until_something_stores_it(&db, &mut broker).await;
    only_what_it_can_never_take_is_blocked(&db, &mut broker).await;
    a_crash_costs_no_attempt_and_keeps_the_order(&db, &mut broker).await;
    bytes_and_headers_arrive_untouched_and_so_does_a_replay(&db, &mut broker).await;
    an_amended_entry_says_so(&db, &mut broker).await;
    assert!(!relay.log().contains("hunter2"));
    (db, broker, relay)
}

async fn blocks(db: &Db, arguments: &str, reason: &str) {
    let id = db.sql(&format!("SELECT outbox.enqueue({arguments})")).await;
    db.until(
        &format!("SELECT last_failure ~ '{reason}' FROM outbox.blocked WHERE id = {id}"),
        "t",
    )
    .await;
}

#[tokio::test]
async fn kafka() {
    conforms::<Kafka>().await;
}

#[tokio::test]
async fn http() {
    conforms::<Receiver>().await;
}

#[tokio::test]
async fn nats() {
    let (db, nats, _relay) = conforms::<Nats>().await;
    assert_has(&doctor(&db, &nats).await, "JetStream answers");
    blocks(&db, "'$JS.API.STREAM.PURGE.events', '{}'", "own").await;
    blocks(&db, "'a b', '1'", "no subject").await;
    blocks(
        &db,
        r#"'events', '1', headers => '{"Nats-Rollup": "all"}'"#,
        "steer",
    )
    .await;
    assert_has(&doctor(&db, &nats).await, "no stream takes the subject");
}

#[tokio::test]
#[ignore = "needs Go; in make test-more"]
async fn a_current_nats_with_three_replicas() {
    conforms::<Nats<Current>>().await;
}

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn rabbitmq() {
    let (db, rabbit, _relay) = conforms::<RabbitMq>().await;
    assert_has(&doctor(&db, &rabbit).await, "has the exchange");
    blocks(
        &db,
        r#"'events', '1', headers => '{"BCC": "other"}'"#,
        "steer",
    )
    .await;
    // Returns and confirms cross in one batch.
    db.sql("SELECT outbox.enqueue(CASE WHEN n % 3 = 0 THEN 'stray' ELSE 'events' END, '1', 'mixed' || n) FROM generate_series(1, 300) n").await;
    db.until(
        "SELECT topic, status, count(*) FROM outbox.entries WHERE key ^@ 'mixed' GROUP BY 1, 2 ORDER BY 1",
        "events|done|200 stray|open|100",
    )
    .await;
}

#[tokio::test]
async fn sqs() {
    let (db, queue, _relay) = conforms::<ElasticMq>().await;
    assert_has(&doctor(&db, &queue).await, "the FIFO queue exists");
    blocks(&db, "'events', NULL, 'k', tombstone => true", "empty").await;
    blocks(&db, "'events', '1', headers => (SELECT jsonb_object_agg('h' || n, 'x'::text) FROM generate_series(1, 9) n)", "10 attributes").await;
    db.sql("SELECT outbox.enqueue('events', '1', repeat('no group id ', 20))")
        .await;
    db.until(
        "SELECT status FROM outbox.entries WHERE key ^@ 'no group'",
        "done",
    )
    .await;
}

#[tokio::test]
async fn a_cloud_event_reaches_sqs_with_headers_of_its_own() {
    let (db, mut queue) = (Db::new().await, ElasticMq::start().await);
    queue.open(TOPIC).await;
    db.sql(r#"SELECT outbox.enqueue('events', '1', 'k', 'made', unnest('{"{}", "{\"a\": \"1\", \"b\": \"2\", \"c\": \"3\"}"}'::jsonb[]))"#).await;
    let settings = format!(
        "[destinations.default]\ncloudevents_source = '/shop'\n{}",
        queue.settings()
    );
    let _relay = Relay::start(&db.url, &settings).await;
    db.until(
        "SELECT count(*) FROM outbox.entries WHERE status <> 'open'",
        "2",
    )
    .await;
    db.expect("SELECT last_failure FROM outbox.blocked", "")
        .await;
    let names = |record: &Record| record.headers.keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(
        queue
            .arrivals(TOPIC)
            .await
            .iter()
            .map(names)
            .collect::<Vec<_>>(),
        [
            "ce-id ce-source ce-specversion ce-subject ce-time ce-type content-type id outbox-key outbox-topic",
            "a b c ce-id ce-source ce-specversion ce-subject ce-type content-type outbox-topic"
        ]
    );
}
