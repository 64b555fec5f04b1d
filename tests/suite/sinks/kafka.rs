//! Delivery to a real Kafka.

use std::collections::BTreeMap;

use outbox_tests::harness::*;
use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::{assert_complete_and_ordered, of_records};

#[tokio::test]
async fn a_record_has_the_entrys_key_bytes_and_headers() {
    let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("shape"));
    kafka.create_topic(&topic, 1, &[]).await;
    let ids = [1, 2, 3].map(|n| uuid::Uuid::from_u128(n).to_string());
    db.sql(&format!(
        r#"SELECT outbox.enqueue('{topic}', '{{"b":1.10,"a":"é"}}', 'k', 'made.v1', '{{"traceparent": "00-ab-cd-01"}}', NULL, 7, message_id => '{}'),
                  outbox.enqueue_bytes('{topic}', '\x00ff', 'k', message_id => '{}', content_type => 'x/y'),
                  outbox.enqueue('{topic}', NULL, 'k', message_id => '{}', tombstone => true)"#,
        ids[0], ids[1], ids[2]
    ))
    .await;
    let _relay = Relay::start(
        &db.url_as("worker").await,
        &format!("destinations.default.kafka.brokers = '{}'", kafka.brokers),
    )
    .await;
    db.until_drained().await;

    let record = |n: usize, value: Option<&[u8]>, headers: &[(&str, &str)]| Record {
        partition: 0,
        key: Some("k".into()),
        value: value.map(Vec::from),
        headers: headers
            .iter()
            .chain(&[("id", &*ids[n])])
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
    };
    let headers = [
        ("type", "made.v1"),
        ("sequence_no", "7"),
        ("content-type", "application/json"),
        ("traceparent", "00-ab-cd-01"),
    ];
    let json = r#"{"a": "é", "b": 1.10}"#.as_bytes();
    assert_eq!(
        kafka.read(&topic),
        [
            record(0, Some(json), &headers),
            record(1, Some(&[0, 255]), &[("content-type", "x/y")]),
            record(2, None, &[])
        ]
    );
}

#[tokio::test]
async fn three_relays_deliver_many_keys_and_a_hot_one_once_and_in_order() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topic = kafka.topic().await;
    let _relays =
        futures_util::future::join_all((0..3).map(|_| Relay::kafka(&db, &kafka.brokers))).await;
    db.enqueue_many(
        &topic,
        40_000,
        "CASE WHEN n % 20 = 0 THEN 0 ELSE n % 999 END",
    )
    .await;
    db.until_drained().await;
    let records = kafka.read(&topic);
    assert_eq!(records.len(), 40_000);
    assert_complete_and_ordered(of_records(&records), 40_000);
}

#[tokio::test]
async fn only_the_oversized_entry_is_blocked_and_its_successors_follow_the_policy() {
    for (policy, keys) in [("pass", 50), ("hold", 50), ("pass", 1), ("hold", 1)] {
        let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("small"));
        kafka
            .create_topic(&topic, 1, &[("max.message.bytes", "10000")])
            .await;
        db.configure(&format!("on_blocked => '{policy}'")).await;
        let payload = "rpad(n::text, CASE n WHEN 40 THEN 20000 ELSE 4 END)::bytea";
        db.sql(&format!("SELECT outbox.enqueue_bytes('{topic}', {payload}, (n % {keys})::text, 'sized') FROM generate_series(1, 101) n")).await;
        let relay = Relay::kafka(&db, &kafka.brokers).await;
        let expected: Vec<u32> = (1..=101)
            .filter(|n| *n != 40 && (policy == "pass" || *n < 40 || (n - 40) % keys != 0))
            .collect();
        db.until(
            "SELECT pending, blocked, leased FROM outbox.stats",
            &format!("{}|1|0", 100 - expected.len()),
        )
        .await;

        let mut arrived: Vec<u32> = kafka
            .read(&topic)
            .iter()
            .map(|record| record.text().trim().parse().unwrap())
            .collect();
        if keys > 1 {
            arrived.sort();
        }
        assert_eq!(arrived, expected, "{policy}, {keys} keys");
        relay.until_logged("ERROR").await;
        let log = relay.log();
        let errors: Vec<_> = log.lines().filter(|line| line.contains("ERROR")).collect();
        assert_has(
            errors[0],
            &format!(
                r#"id=40 destination="default" topic="{topic}" key="{}" type="sized" cause="permanent""#,
                40 % keys
            ),
        );
        assert!(
            errors.len() == 1
                && errors[0].contains("too large")
                && errors[0].ends_with("docs/blocked-entries.md"),
            "{log}"
        );
    }
}

#[tokio::test]
async fn a_missing_topic_is_retried_with_that_reason_and_delays_no_other() {
    let (db, kafka, missing) = (Db::new().await, Kafka::shared(), unique("missing"));
    db.configure("retry_delay_max => '1 s'").await;
    let topic = kafka.topic().await;
    db.enqueue_many(&missing, 1, "'lost'").await;
    db.enqueue_many("not a legal name", 1, "'illegal'").await;
    db.enqueue_many(&topic, 100, "n").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.until(
        "SELECT status, attempts > 0, last_failure LIKE '%missing%Unknown%' FROM outbox.entries WHERE id = 1",
        "open|t|t",
    )
    .await;
    db.until(
        "SELECT id, last_failure LIKE '%Invalid topic%' FROM outbox.blocked",
        "2|t",
    )
    .await;
    db.until("SELECT pending FROM outbox.stats", "1").await;
    kafka.create_topic(&missing, 1, &[]).await;
    db.until_drained().await;
    assert_eq!(kafka.read(&missing).len(), 1);
}

#[tokio::test]
async fn an_illegal_topic_blocks_at_once_also_when_the_producer_has_met_it_before() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    for topic in ["not a legal name", "..", &"t".repeat(250)] {
        for _ in 0..2 {
            let id = db
                .sql(&format!("SELECT outbox.enqueue('{topic}', '1')"))
                .await;
            let outcome = format!(
                "SELECT status, attempts, last_failure LIKE '%Invalid topic%' FROM outbox.entries WHERE id = {id}"
            );
            db.until(&outcome, "blocked|1|t").await;
        }
    }
}

#[tokio::test]
async fn a_producer_is_rebuilt_after_a_fatal_error() {
    let (db, cluster) = (Db::new().await, MockCluster::new(1).unwrap());
    cluster.create_topic("t", 1, 1).unwrap();
    db.configure("block_after_attempts => 1").await;
    let relay = Relay::kafka(&db, &cluster.bootstrap_servers()).await;
    cluster.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER],
    );
    db.enqueue_many("t", 50, "n % 5").await;
    db.until(
        "SELECT status, count(*) FROM outbox.entries GROUP BY 1",
        "done|50",
    )
    .await;
    relay
        .until_logged("building a new Kafka producer after a fatal error")
        .await;
}

#[tokio::test]
async fn memory_is_bounded_by_the_setting_whatever_the_backlog() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topic = kafka.topic().await;
    db.sql(&format!(
        "SELECT outbox.enqueue_bytes('{topic}', repeat('x', 900000)::bytea, n::text) FROM generate_series(1, 300) n"
    ))
    .await;
    let settings = format!(
        "[destinations.default]\nmax_in_flight_bytes = '4 MiB'\nkafka.brokers = '{}'",
        kafka.brokers
    );
    let relay = Relay::start(&db.url, &settings).await;
    db.until(
        "SELECT status, count(*) FROM outbox.entries GROUP BY 1",
        "done|300",
    )
    .await;
    assert!(
        relay.peak_memory() < 100_000_000,
        "{} bytes for a backlog of 270 MB",
        relay.peak_memory()
    );
}

#[tokio::test]
async fn the_relay_works_where_serializable_is_the_default_and_messages_are_not_english() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topic = kafka.topic().await;
    db.sql(&format!(
        "ALTER DATABASE {} SET default_transaction_isolation = 'serializable'",
        db.name
    ))
    .await;
    let installation = Installation::shared();
    db.sql(&format!(
        "ALTER DATABASE {} SET lc_messages = '{}'",
        db.name,
        installation.add_locale("de_DE")
    ))
    .await;
    // Debian's server speaks German; conda-forge's is built without translations.
    let message = db.session().await.error("SELECT 1 / 0").await;
    assert_has(
        &message,
        if installation.translated {
            "Division durch Null"
        } else {
            "division by zero"
        },
    );
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.session().await.enqueue_many(&topic, 100, "n % 3").await;
    db.until_drained().await;
    let counts = kafka
        .read(&topic)
        .into_iter()
        .fold(BTreeMap::new(), |mut counts, record| {
            *counts.entry(record.key.unwrap()).or_insert(0) += 1;
            counts
        });
    assert_eq!(counts.into_values().collect::<Vec<_>>(), [33, 34, 33]);
}

#[tokio::test]
async fn a_record_can_have_the_events_own_time() {
    use rdkafka::Message;
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topics = [unique("times"), unique("times")];
    for topic in &topics {
        kafka
            .create_topic(
                topic,
                1,
                &[("retention.ms", "-1"), ("max.message.bytes", "2000")],
            )
            .await;
    }
    let [by_header, by_enqueue] = &topics;
    // The large one has the whole batch refused, so each is sent again alone.
    db.sql(&format!(
        "SELECT outbox.create_destination('plain'); SELECT outbox.enqueue('{by_enqueue}', '1', destination => 'plain');
         SELECT outbox.enqueue('{by_header}', '1', headers => jsonb_strip_nulls(jsonb_build_object('at', at)))
         FROM unnest('{{2001-09-09T03:46:40.5+02:00, 2001-09-09 01:46:41+00, 1000000002000, NULL, yesterday, 2001-09-09 01:46}}'::text[]) at;
         SELECT outbox.enqueue('{by_header}', to_jsonb(repeat('x', 3000)))"
    ))
    .await;
    let settings = format!(
        "[destinations]\ndefault.kafka = {{ brokers = '{0}', timestamp.header = 'at' }}\nplain.kafka = {{ brokers = '{0}', timestamp = 'enqueued' }}",
        kafka.brokers
    );
    let _relay = Relay::start(&db.url, &settings).await;
    db.until_drained().await;
    let times = |topic| {
        let mut times = Vec::new();
        kafka.scan(topic, |record| {
            times.push(record.timestamp().to_millis().unwrap())
        });
        times.sort_unstable();
        times
    };
    let enqueued = async |id| {
        db.number(&format!("SELECT floor(extract(epoch FROM created_at) * 1000) FROM outbox.entries WHERE id = {id}")).await
    };
    assert_eq!(times(by_enqueue), [enqueued(1).await]);
    assert_eq!(
        times(by_header),
        [
            1_000_000_000_500,
            1_000_000_001_000,
            1_000_000_002_000,
            enqueued(5).await
        ]
    );
    db.expect("SELECT id FROM outbox.blocked WHERE last_failure ^@ 'the header at is no time' ORDER BY id", "6 7").await;
}

#[tokio::test]
async fn the_log_and_the_relays_own_doctor_name_a_missing_topic() {
    let (db, kafka, missing) = (Db::new().await, Kafka::shared(), unique("missing"));
    let worker = db.url_as("worker").await;
    db.enqueue_many(&missing, 1, "'k'").await;
    let settings = format!("destinations.default.kafka.brokers = '{}'", kafka.brokers);
    let relay = Relay::start(&worker, &settings).await;
    db.until("SELECT state FROM outbox.stats", "retrying").await;
    let doctor = cli(
        &worker,
        &format!("doctor --kafka-brokers {}", kafka.brokers),
    )
    .await;
    assert_has(&doctor.exits(3).out, &format!("topic {missing} is missing"));
    relay.until_logged(&missing).await;
}
