//! The programs under `tests/clients`.

use std::process::Command;

use outbox_tests::harness::*;
use serde_json::{Value, json};

pub fn java_client(class: &str) -> Command {
    java_program(&format!("example.{class}"))
}

pub fn java_program(class: &str) -> Command {
    let (mut command, built) = (
        Command::new("java"),
        repository()
            .join("tests/clients/java/target")
            .display()
            .to_string(),
    );
    command.args([
        "-XX:TieredStopAtLevel=1",
        // Flyway is on the class path for another test.
        "-Dspring.flyway.enabled=false",
        "-cp",
        &format!("{built}/classes:{built}/test-classes:{built}/dependency/*"),
        class,
    ]);
    command
}

/// A command that runs a TypeScript file under `tests`.
pub fn typescript(arguments: &[&str]) -> Command {
    let tests = repository().join("tests");
    let mut command = Command::new(tests.join("node_modules/.bin/tsx"));
    command.current_dir(tests).args(arguments);
    command
}

#[tokio::test]
async fn the_rust_python_and_java_clients_enqueue_once_and_roll_back() {
    each_enqueues_once_and_rolls_back([
        Command::new(target().join("release/rust-client")),
        python("clients/python/with_psycopg.py"),
        java_client("WithJdbc"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs Node and Go; in make test-more"]
async fn the_typescript_and_go_clients_enqueue_once_and_roll_back() {
    let node = typescript(&["clients/node/orders.ts"]);
    each_enqueues_once_and_rolls_back([node, Command::new(target().join("go-client"))]).await;
}

#[tokio::test]
async fn orms_that_flush_at_the_commit_leave_the_consumer_on_the_rows_last_state() {
    for mut client in [
        python("clients/python/overlapping_sqlalchemy.py"),
        java_client("OverlappingHibernate"),
    ] {
        let db = Db::new().await;
        db.sql(
            "CREATE TABLE orders AS SELECT 'order-1' AS id, 'new' AS status;
             GRANT ALL ON orders TO PUBLIC",
        )
        .await;
        connect_as_writer(&mut client, &db).await;
        Run::of(client).await.exits(0);
        db.expect("SELECT status FROM orders", "paid").await;
        db.expect(
            "SELECT id, convert_from(payload, 'UTF8') FROM outbox.claim()",
            r#"2|"cancelled" 1|"paid""#,
        )
        .await;
    }
}

pub async fn connect_as_writer(client: &mut Command, db: &Db) {
    let url = db.url_as("writer").await;
    let (user, server) = url
        .trim_start_matches("postgres://")
        .split_once('@')
        .unwrap();
    client.env("DATABASE_URL", &url).env(
        "SPRING_DATASOURCE_URL",
        format!("jdbc:postgresql://{server}?user={user}"),
    );
}

async fn each_enqueues_once_and_rolls_back(clients: impl IntoIterator<Item = Command>) {
    for mut client in clients {
        let db = Db::new().await;
        db.sql("CREATE TABLE orders (id text PRIMARY KEY); GRANT ALL ON orders TO PUBLIC")
            .await;
        connect_as_writer(&mut client, &db).await;
        assert_has(&Run::of(client).await.exits(0).out, "enqueued\nduplicate\n");
        db.expect(
            "SELECT o.id, payload, idempotency_key FROM orders o FULL JOIN outbox.entries ON key = o.id",
            r#"kept|{"order": "kept"}|create/kept"#,
        )
        .await;
    }
}

#[tokio::test]
async fn a_worker_in_plain_sql_delivers_without_a_relay() {
    let db = Db::new().await;
    db.sql(r"SELECT outbox.enqueue_bytes('t', p, k) FROM unnest(ARRAY['one', '\xff', 'waits', 'two']::bytea[], '{a,b,b,a}'::text[]) e (p, k)").await;
    let worker = Process::start(
        python("clients/python/worker.py").env("DATABASE_URL", db.url_as("worker").await),
    );
    db.until(
        "SELECT status, attempts > 0 FROM outbox.entries ORDER BY id",
        "done|t open|t open|f done|t",
    )
    .await;
    assert_eq!(worker.log(), "a one\na two\n");
}

#[tokio::test]
async fn each_order_is_billed_exactly_once_through_repeats_and_kills() {
    let (db, kafka, port) = (Db::new().await, Kafka::shared(), free_port());
    db.sql("CREATE TABLE orders (id text, amount int); CREATE TABLE invoices (LIKE orders)")
        .await;
    db.configure("lease => '1 s'").await;
    let topic = kafka.topic().await;
    kafka.create_topic(&format!("{topic}.dead"), 1, &[]).await;
    let variables = [
        ("DATABASE_URL", &db.url),
        ("TOPIC", &topic),
        ("KAFKA_BROKERS", &kafka.brokers),
        ("PORT", &port.to_string()),
    ];
    let start =
        |script| Process::start(python(&format!("clients/python/{script}.py")).envs(variables));
    let mut api = start("order_api");
    api.await_port(port);
    let post = async |key: usize, amount: usize| {
        let request = reqwest::Client::new()
            .post(format!("http://127.0.0.1:{port}"))
            .header("idempotency-key", key);
        let response = request
            .json(&json!({ "amount": amount }))
            .send()
            .await
            .unwrap();
        (
            response.status().as_u16(),
            response.json::<Value>().await.unwrap(),
        )
    };

    for round in 0..3 {
        let _killed_after_the_round = (
            Relay::kafka(&db, &kafka.brokers).await,
            start("billing_consumer"),
        );
        for n in round * 10..(round + 1) * 10 {
            let (first, second) = tokio::join!(post(n, n), post(n, n));
            assert!(first.0 == 201 && first == second, "{first:?} {second:?}");
        }
        db.until(
            &format!("SELECT count(*) > {} FROM invoices", round * 10),
            "t",
        )
        .await;
    }
    assert_eq!(post(1, 999).await.0, 422);
    let _running = (
        Relay::kafka(&db, &kafka.brokers).await,
        start("billing_consumer"),
    );
    db.until_drained().await;
    // Whatever the kills repeated, now everything arrives twice. Then something unreadable, behind it on every key.
    db.sql("SELECT outbox.replay(ARRAY(SELECT id FROM outbox.entries), 'repeat')")
        .await;
    db.sql(&format!(
        "SELECT outbox.enqueue_bytes('{topic}', 'not JSON', id) FROM orders"
    ))
    .await;
    let dead = kafka.counter(&format!("{topic}.dead"));
    until("the dead letters", || dead() >= 30).await;

    // An expired lease repeats dead letters too, so the consumer may still have a partition to read.
    db.until("SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM invoices) FROM orders JOIN invoices USING (id, amount)", "30|30|30").await;
    let headers = kafka.read(&format!("{topic}.dead")).remove(0).headers;
    let originals: Vec<_> = kafka
        .read(&topic)
        .into_iter()
        .filter(|record| record.partition.to_string() == headers["original-partition"])
        .collect();
    assert_eq!(
        originals[headers["original-offset"].parse::<usize>().unwrap()].headers["id"],
        headers["id"]
    );
    assert_eq!(
        [&headers["error-class"], &headers["original-topic"]],
        ["JSONDecodeError", &topic]
    );
}

#[tokio::test]
async fn the_java_client_reads_our_records_where_it_would_have_put_them() {
    let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("java"));
    kafka.create_topic(&topic, 7, &[]).await;
    db.enqueue_many(&topic, 100, "repeat('é', n % 5) || n")
        .await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    let mut reader = java_client("ReadRecords");
    reader.args([&kafka.brokers, &topic, "100"]);
    let printed = Run::of(reader).await.exits(0).out;
    let mut records: Vec<_> = printed
        .lines()
        .filter_map(|line| line.strip_prefix("record "))
        .collect();
    records.sort();
    db.expect(
        "SELECT message_id, payload, 'true' FROM outbox.entries ORDER BY 1",
        &records.join(" "),
    )
    .await;
}

#[tokio::test]
async fn the_cloudevents_sdk_reads_both_kinds_of_destination() {
    let (db, kafka, endpoint) = (
        Db::new().await,
        Kafka::shared(),
        Endpoint::accepting().await,
    );
    let (topic, id) = (kafka.topic().await, uuid::Uuid::from_u128(1));
    let enqueue = format!(
        "outbox.enqueue('{topic}', '[1]', 'k', 'made.v1', destination => destination, message_id => '{id}')"
    );
    db.sql(&format!(
        "SELECT outbox.create_destination('hooks'); SELECT {enqueue} FROM outbox.destinations"
    ))
    .await;
    let settings = format!(
        "[destinations]\ndefault = {{ cloudevents_source = '/shop', kafka.brokers = '{}' }}\nhooks = {{ cloudevents_source = '/shop', http.url = '{}' }}",
        kafka.brokers, endpoint.url
    );
    let _relay = Relay::start(&db.url, &settings).await;
    db.until_drained().await;
    let (record, call) = (kafka.read(&topic).remove(0), endpoint.calls().remove(0));
    let call_headers = call
        .headers
        .keys()
        .map(|name| (name.to_string(), call.header(name.as_str()).to_owned()))
        .collect();
    for (kind, headers, body) in [
        ("kafka", &record.headers, record.text()),
        ("http", &call_headers, call.text()),
    ] {
        let read = output(python("suite/examples/read_cloud_event.py").args([
            kind,
            &json!(headers).to_string(),
            body,
        ]));
        assert_eq!(read, format!("1.0 {id} /shop made.v1 k [1]\n"));
    }
}

#[tokio::test]
async fn avro_framed_for_a_schema_registry_reaches_its_deserializer() {
    let (db, kafka, topic) = (Db::new().await, Kafka::shared(), unique("avro"));
    kafka.create_topic(&topic, 1, &[]).await;
    output(python("clients/python/with_avro.py").envs([
        ("DATABASE_URL", &*db.url),
        ("TOPIC", &topic),
        ("SCHEMA_ID", "70000"),
    ]));
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.until_drained().await;
    assert_eq!(
        output(python("suite/examples/read_avro.py").args([&kafka.brokers, &topic])),
        "order-é\n"
    );
}
