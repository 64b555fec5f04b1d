//! Records are encoded with a real registry's schemas, and read by Confluent's deserializers.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use outbox_tests::harness::*;
use serde_json::{Value, json};

use crate::examples::docs::{blocks, page};

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::start);
const FAILURES: &str = "SELECT last_failure FROM outbox.blocked ORDER BY id";

async fn start(db: &Db, url: &str, format: &str) -> Relay {
    let settings = format!(
        "[destinations.default.kafka]\nbrokers = '{}'\nschema_registry = {{ url = '{url}', format = '{format}' }}",
        Kafka::shared().brokers
    );
    Relay::start(&db.url, &settings).await
}

fn read(format: &str, topic: &str, count: usize) -> String {
    let arguments = [
        &Kafka::shared().brokers,
        &REGISTRY.url,
        format,
        topic,
        &count.to_string(),
    ];
    output(python("suite/platform/read_records.py").args(arguments))
}

#[tokio::test]
#[ignore = "needs a registry; in make test-more"]
async fn avro_has_nulls_defaults_decimals_and_times_and_follows_a_new_schema() {
    let (db, topic, page) = (
        Db::new().await,
        Kafka::shared().topic().await,
        page("docs/how-to/schema-registry.md"),
    );
    let block = |wanted| {
        blocks(&page)
            .find(|(language, _)| *language == wanted)
            .unwrap()
            .1
    };
    let mut schema: Value = serde_json::from_str(block("json")).unwrap();
    REGISTRY
        .register(&format!("{topic}-value"), "AVRO", &schema)
        .await;
    REGISTRY
        .register(&format!("{topic}-key"), "AVRO", &json!({ "type": "long" }))
        .await;
    let _relay = start(&db, &REGISTRY.url, "avro").await;
    let enqueue = async |key: &str, more: &str| {
        let payload =
            format!(r#"{{"id": 1, "total": 12345678901234567890.10, "paid_at": 0{more}}}"#);
        db.sql(&format!(
            "SELECT outbox.enqueue('{topic}', '{payload}', '{key}')"
        ))
        .await;
        db.until_drained().await;
    };
    db.sql(&block("sql").replace("'orders'", &format!("'{topic}'")))
        .await;
    enqueue("7", r#", "channel": "hunter2""#).await;
    enqueue("8", r#", "coupon": 5"#).await;
    enqueue("hunter2", "").await;
    let failures = db.sql(FAILURES).await;
    for part in [
        "it has no field channel",
        "coupon must be of the type string",
        "the key does not fit",
    ] {
        assert_has(&failures, part);
    }
    assert!(!failures.contains("hunter2"), "{failures}");

    let channel = json!({ "name": "channel", "type": "string", "default": "shop" });
    schema["fields"].as_array_mut().unwrap().push(channel);
    REGISTRY
        .register(&format!("{topic}-value"), "AVRO", &schema)
        .await;
    enqueue("42", r#", "channel": "app", "coupon": "é""#).await;
    db.sql(&format!(
        "SELECT outbox.enqueue('{topic}', NULL, '42', tombstone => true)"
    ))
    .await;
    db.until_drained().await;
    assert_eq!(
        read("avro", &topic, 3),
        "42 id=42 total=19.90 paid_at=2026-03-01 13:00:00+00:00 coupon=None currency=EUR\n\
         42 id=1 total=12345678901234567890.10 paid_at=1970-01-01 00:00:00+00:00 coupon=é currency=EUR channel=app\n\
         42\n"
    );
}

#[tokio::test]
#[ignore = "needs a registry; in make test-more"]
async fn json_schema_keeps_order_and_partitions_and_leaves_bytes_alone() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let (topic, plain) = (kafka.topic().await, kafka.topic().await);
    let draft = "http://json-schema.org/draft-07/schema#";
    let schema =
        json!({ "$schema": draft, "type": "object", "properties": { "n": { "type": "integer" } } });
    REGISTRY
        .register(&format!("{topic}-value"), "JSON", &schema)
        .await;
    REGISTRY
        .register(
            &format!("{topic}-key"),
            "JSON",
            &json!({ "$schema": draft, "type": "string" }),
        )
        .await;
    db.sql(&format!(
        r#"SELECT outbox.enqueue('{topic}', jsonb_build_object('n', n), 'k' || n % 20) FROM generate_series(1, 400) n;
           SELECT outbox.enqueue_bytes('{plain}', '[]', 'k' || n, content_type => 'application/json') FROM generate_series(0, 19) n;
           SELECT outbox.enqueue('{topic}', '{{"n": "hunter2"}}'), outbox.enqueue('{topic}', '{{"m": 1}}')"#
    ))
    .await;
    let _relay = start(&db, &REGISTRY.url, "json").await;
    db.until_drained().await;
    let failures = db.sql(FAILURES).await;
    assert_has(&failures, r#"n: value is not of type "integer""#);
    assert_has(&failures, "'m' was unexpected");

    let printed = read("json", &topic, 400);
    crate::assert_complete_and_ordered(
        printed.lines().map(|line| line.split_once(" n=").unwrap()),
        400,
    );
    let places = |topic| -> BTreeSet<_> {
        let place = |record: Record| {
            (
                record
                    .key
                    .unwrap()
                    .rsplit('k')
                    .next()
                    .unwrap()
                    .replace('"', ""),
                record.partition,
            )
        };
        kafka.read(topic).into_iter().map(place).collect()
    };
    assert_eq!(places(&topic), places(&plain));
    assert!(
        kafka
            .read(&plain)
            .iter()
            .all(|record| record.text() == "[]")
    );
}

#[tokio::test]
#[ignore = "needs a registry; in make test-more"]
async fn a_registry_that_is_down_or_mistaken_is_an_outage_and_a_missing_schema_is_retried() {
    let (db, topic, proxy) = (
        Db::new().await,
        Kafka::shared().topic().await,
        Proxy::to(REGISTRY.port).await,
    );
    db.enqueue_many(&topic, 3, "n").await;
    proxy.set(Link::Cut);
    let gateway = Endpoint::with_status(|_| 404).await;
    let mut relay = start(&db, &gateway.url, "avro").await;
    db.until(
        "SELECT state, outage_reason ^@ 'schema registry: 404' FROM outbox.stats",
        "down|t",
    )
    .await;
    relay.stop().await;
    let _relay = start(&db, &proxy.reroute(&REGISTRY.url), "avro").await;
    db.until(
        "SELECT bool_and(last_failure ~ 'refused'), sum(attempts) FROM outbox.entries",
        "t|0",
    )
    .await;

    proxy.set(Link::Up);
    db.until(
        "SELECT bool_and(last_failure ~ 'no subject' AND attempts > 0) FROM outbox.entries",
        "t",
    )
    .await;
    REGISTRY
        .register(&format!("{topic}-value"), "AVRO", &json!({ "type": "int" }))
        .await;
    db.until("SELECT DISTINCT status FROM outbox.entries", "done")
        .await;
}

#[tokio::test]
#[ignore = "needs a registry; in make test-more"]
async fn bytes_and_tombstones_go_to_a_topic_whose_schemas_are_of_another_format() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let topic = kafka.topic().await;
    let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object" });
    for part in ["key", "value"] {
        REGISTRY
            .register(&format!("{topic}-{part}"), "JSON", &schema)
            .await;
    }
    db.sql(&format!(
        "SELECT outbox.enqueue_bytes('{topic}', 'framed', 'k');
         SELECT outbox.enqueue('{topic}', NULL, 'k', tombstone => true);
         SELECT outbox.enqueue('{topic}', '{{}}')"
    ))
    .await;
    let _relay = start(&db, &REGISTRY.url, "avro").await;
    db.until(
        "SELECT status, last_failure ~ 'no schema of this format' FROM outbox.entries ORDER BY id",
        "done| done| open|t",
    )
    .await;
    let keys: Vec<_> = kafka
        .read(&topic)
        .into_iter()
        .map(|record| record.key.unwrap())
        .collect();
    assert_eq!(keys, ["k", "k"]);
}
