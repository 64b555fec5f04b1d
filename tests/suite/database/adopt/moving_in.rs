//! Taking over from another outbox.

use outbox_tests::harness::*;

fn recipe(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("sql/recipes/{name}.sql"))).unwrap()
}

#[tokio::test]
async fn a_hand_written_table_is_adopted_in_order_and_given_back() {
    let db = Db::new().await;
    db.sql("GRANT CREATE ON SCHEMA public TO PUBLIC").await;
    let (owner, application) = (
        Session::connect(&db.url_as("writer").await).await,
        Session::connect(&db.url_as("").await).await,
    );
    owner
        .sql(
            r#"CREATE TABLE "Old Outbox" (id uuid DEFAULT gen_random_uuid(), aggregate_type text DEFAULT 'orders', aggregate_id int DEFAULT 1,
                   sequence_no int UNIQUE, event_type text, payload json, occurred_at timestamptz, published_at timestamp(3));
               GRANT ALL ON "Old Outbox" TO PUBLIC"#,
        )
        .await;
    let insert = |rows: &str| {
        format!(
            r#"INSERT INTO "Old Outbox" (sequence_no, payload, published_at) VALUES {rows} ON CONFLICT DO NOTHING"#
        )
    };
    application
        .sql(&insert(
            r#"(3, '{"b":1,"a":3}', NULL), (1, '1', '2020-01-01'), (2, '2', NULL)"#,
        ))
        .await;
    let adopt =
        |more| format!(r#"SELECT outbox.adopt('public."Old Outbox"', 'hand_written'{more})"#);
    assert_has(
        &owner.error(&adopt(", key_column => 'nope'")).await,
        "has no column nope; set key_column",
    );
    assert_has(
        &owner.error(&adopt(", destination => 'nope'")).await,
        "42704",
    );
    assert_has(
        &db.error(&adopt("")).await,
        "42501 only its owner can adopt",
    );
    owner.expect(&adopt(""), "2").await;
    assert_has(&owner.error(&adopt("")).await, "adopted already");

    application
        .sql(&format!("BEGIN; {}; ROLLBACK", insert("(4, '0', NULL)")))
        .await;
    application
        .sql(&insert(
            "(3, '0', NULL), (4, '4', NULL), (5, '0', '2020-01-01')",
        ))
        .await;
    owner
        .sql(r#"SELECT outbox.unadopt('public."Old Outbox"')"#)
        .await;
    application.sql(&insert("(6, '6', NULL)")).await;

    let claimed = "SELECT topic, key, sequence_no, convert_from(payload, 'UTF8'), content_type FROM outbox.claim()";
    db.expect(
        claimed,
        r#"orders|1|2|2|application/json orders|1|3|{"b":1,"a":3}|application/json orders|1|4|4|application/json"#,
    )
    .await;
    db.expect(
        r#"SELECT sequence_no FROM "Old Outbox" WHERE published_at IS NULL"#,
        "6",
    )
    .await;
    db.expect(
        r#"SELECT count(*) FROM "Old Outbox" o JOIN outbox.entries ON message_id = o.id"#,
        "3",
    )
    .await;
}

#[tokio::test]
async fn our_records_match_debeziums_and_the_cut_over_keeps_order() {
    let (postgres, kafka) = (Postgres::start("wal_level = logical"), Kafka::shared());
    let (db, connect, aggregate) = (
        Db::on(&postgres).await,
        Connect::start(kafka, false),
        unique("order"),
    );
    let topic = format!("outbox.event.{aggregate}");
    kafka.create_topic(&topic, 5, &[]).await;
    Connect::prepare(&db).await;
    connect.route(&postgres, &db, serde_json::json!({})).await;
    let insert = |numbers: &str| {
        format!(
        "INSERT INTO outboxevent SELECT md5(n::text)::uuid, '{aggregate}', 'é' || n % 9, 'made', jsonb_build_object('n', n, 'x', 1.50)
         FROM generate_series({numbers}) n; DELETE FROM outboxevent"
    )
    };
    db.sql(&insert("1, 50")).await;

    // The steps of docs/how-to/moving-in.md. The same rows then go our way.
    db.configure("paused => true").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.sql("BEGIN; SELECT outbox.adopt('outboxevent', 'debezium'); ALTER PUBLICATION events DROP TABLE outboxevent; COMMIT").await;
    db.sql(&insert("1, 50")).await;
    let arrived = kafka.counter(&topic);
    until("Debezium to catch up", || arrived() == 50).await;
    connect.remove(&db).await;
    db.configure("paused => false").await;
    db.until_drained().await;

    let records = kafka.read(&topic);
    let mut switched = std::collections::BTreeSet::new();
    for record in &records {
        if record.headers.contains_key("content-type") {
            switched.insert(record.partition);
        } else {
            assert!(
                !switched.contains(&record.partition),
                "Debezium's {} came after one of ours",
                record.text()
            );
        }
    }
    let of = |ours: bool| {
        let mut records: Vec<_> = records
            .iter()
            .filter(|record| record.headers.contains_key("content-type") == ours)
            .collect();
        // Neither promises an order between keys.
        records.sort_by_key(|record| &record.key);
        records
            .into_iter()
            .map(|record| {
                (
                    record.partition,
                    &record.key,
                    &record.headers["id"],
                    record.text(),
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!((of(true).len(), of(true)), (50, of(false)));
}

#[tokio::test]
async fn the_vanillabp_recipe_keeps_blocked_rows_blocked() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination('vanillabp');
         CREATE TABLE vanillabp_phase_two_outbox (
             id varchar(36) PRIMARY KEY, workflow_module_id varchar(255), bpmn_process_id varchar(255), operation varchar(255),
             aggregate_id varchar(1024), adapter_id varchar(255), args varchar(2048), idempotency_key varchar(512), dedup_key varchar(512),
             status varchar(16), created_at timestamp, attempts int, next_attempt_at timestamp, done_at timestamp, last_failure text);
         INSERT INTO vanillabp_phase_two_outbox (id, workflow_module_id, bpmn_process_id, operation, aggregate_id, args, idempotency_key, status, created_at, last_failure)
         SELECT gen_random_uuid(), 'loans', 'approval', 'START_WORKFLOW', '7', 'a=' || n, 'op', status, now() + n * interval '1 s', 'refused'
         FROM (VALUES (3, 'OPEN'), (1, 'DONE'), (2, 'BLOCKED')) rows (n, status)",
    )
    .await;
    db.sql(&recipe("vanillabp").repeat(2)).await;
    db.expect(
        "SELECT on_blocked FROM outbox.destinations WHERE destination = 'vanillabp'",
        "pass",
    )
    .await;
    let entries =
        "SELECT key, payload->>'args', status, last_failure FROM outbox.entries ORDER BY id";
    db.expect(
        entries,
        "loans/approval/7|a=2|blocked|refused loans/approval/7|a=3|open|",
    )
    .await;
    db.expect("SELECT twin_id FROM outbox.blocked", "2").await;
}

#[tokio::test]
async fn the_gruelbox_recipe_keeps_order_delays_blocks_and_finished_keys() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination('gruelbox'), outbox.configure('gruelbox', on_blocked => 'pass');
         CREATE TABLE txno_outbox (
             id varchar(36) PRIMARY KEY, invocation text, nextattempttime timestamp(6), attempts int, blocked boolean, version int,
             uniquerequestid varchar(250) UNIQUE, processed boolean, lastattempttime timestamp(6), topic varchar(250), seq bigint);
         INSERT INTO txno_outbox (id, attempts, uniquerequestid, invocation, nextattempttime, blocked, processed, topic, seq)
         SELECT gen_random_uuid(), 5, name, name, now() + days * interval '1 day', name = 'blocked', name ~ 'done', topic, seq FROM (VALUES
             ('blocked', 0, '*', NULL), ('due', 0, '*', NULL), ('later', 1, '*', NULL), ('long done', -1, '*', NULL),
             ('done', 3, 'a', 1), ('first', 0, 'a', 2), ('delayed', 1, 'a', 3), ('behind', 0, 'a', 4), ('last', 2, 'a', 5)
         ) rows (name, days, topic, seq)",
    )
    .await;
    assert_has(&db.error(&recipe("gruelbox")).await, "set dedup_window");
    db.sql("SELECT outbox.configure('gruelbox', dedup_window => '7 days')")
        .await;
    db.sql(&recipe("gruelbox").repeat(2)).await;
    db.expect(
        "SELECT on_blocked FROM outbox.destinations WHERE destination = 'gruelbox'",
        "hold",
    )
    .await;
    db.expect(
        "SELECT convert_from(payload, 'UTF8') FROM outbox.claim('gruelbox')",
        "first due",
    )
    .await;
    let days = "SELECT idempotency_key, round(date_part('epoch', next_attempt_at - now()) / 86400)::int FROM outbox.pending ORDER BY id";
    db.expect(days, "first|0 delayed|1 behind|0 last|2 due|0 later|1")
        .await;
    db.expect(
        "SELECT last_failure FROM outbox.blocked",
        "blocked in gruelbox after 5 attempts",
    )
    .await;
    let again = |key| {
        format!(
            "outbox.enqueue('t', '1', idempotency_key => '{key}', destination => 'gruelbox') IS NULL"
        )
    };
    db.expect(
        &format!("SELECT {}, {}", again("done"), again("long done")),
        "t|f",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn the_mongodb_recipe_keeps_blocked_documents_blocked_with_their_reasons() {
    let (db, folder, port) = (Db::new().await, scratch("mongodb"), free_port());
    let tool = |name| {
        let mut command = std::process::Command::new(cache().join("mongodb/bin").join(name));
        command
            .args(["--port", &port.to_string()])
            .current_dir(&folder);
        command
    };
    let mut server = Process::start(tool("mongod").args([
        "--dbpath",
        ".",
        "--bind_ip",
        "127.0.0.1",
        "--nounixsocket",
    ]));
    server.await_port(port);
    let document = |n: u128, status, more: serde_json::Value| {
        let mut document = serde_json::json!({
            "_id": uuid::Uuid::from_u128(9 - n).to_string(), "workflowModuleId": "loans", "bpmnProcessId": "approval", "aggregateId": "7",
            "operation": "START_WORKFLOW", "args": { "note": format!("{n} \"é\"\t\\") }, "idempotencyKey": "op", "status": status,
            "createdAt": { "$date": format!("2026-03-01T14:00:0{n}Z") }, "attempts": 3,
        });
        document
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().cloned().unwrap_or_default());
        document.to_string()
    };
    let documents = [
        document(4, "OPEN", serde_json::Value::Null),
        document(1, "DONE", serde_json::Value::Null),
        document(
            2,
            "BLOCKED",
            serde_json::json!({ "lastFailure": "no such process" }),
        ),
        document(3, "BLOCKED", serde_json::Value::Null),
    ];
    std::fs::write(folder.join("stored"), documents.join("\n")).unwrap();
    let collection = ["--db", "shop", "--collection", "vanillabp-phase-two-outbox"];
    output(tool("mongoimport").args(collection).arg("stored"));
    output(
        tool("mongoexport")
            .args(collection)
            .args(["--out", "vanillabp-outbox.json"]),
    );

    db.sql("SELECT outbox.create_destination('vanillabp')")
        .await;
    for _ in 0..2 {
        let mut psql =
            std::process::Command::new(Postgres::shared().installation.bin().join("psql"));
        output(
            psql.arg(&db.url)
                .arg("-f")
                .arg(repository().join("sql/recipes/vanillabp-mongodb.sql"))
                .current_dir(&folder),
        );
    }
    db.expect(
        "SELECT key, payload #>> '{args,note}', status, last_failure FROM outbox.entries ORDER BY id",
        "loans/approval/7|2 \"é\"\t\\|blocked|no such process \
         loans/approval/7|3 \"é\"\t\\|blocked|blocked in VanillaBP after 3 attempts \
         loans/approval/7|4 \"é\"\t\\|open|",
    )
    .await;
}

#[tokio::test]
async fn a_partitioned_table_is_adopted_unless_sending_would_move_its_rows() {
    let db = Db::new().await;
    for (table, key) in [("by_number", "n"), ("by_sent", "sent")] {
        db.sql(&format!(
            "CREATE TABLE {table} (n int, body jsonb, sent timestamptz) PARTITION BY LIST ({key});
             CREATE TABLE {table}_rest PARTITION OF {table} DEFAULT; INSERT INTO {table} VALUES (1, '1')"
        ))
        .await;
    }
    let mapping =
        "topic_prefix => 't', payload_column => 'body', sent_column => 'sent', order_column => 'n'";
    assert_has(
        &db.error(&format!(
            "SELECT outbox.adopt(source => 'by_sent', {mapping})"
        ))
        .await,
        "partition key",
    );
    db.sql(&format!(
        "SELECT outbox.adopt('by_number', {mapping}); INSERT INTO by_number VALUES (2, '2')"
    ))
    .await;
    db.expect("SELECT payload FROM outbox.entries ORDER BY id", "1 2")
        .await;
}

pub fn adopt_payloads_of(column_type: &str) -> String {
    format!(
        "CREATE TABLE events (payload {column_type});
         SELECT outbox.adopt('events', topic_prefix => 't', payload_column => 'payload')"
    )
}

#[tokio::test]
async fn an_adopted_column_delivers_its_contents_or_is_refused() {
    let db = Db::new().await;
    db.sql("CREATE DOMAIN blob AS bytea; CREATE DOMAIN picture AS blob; CREATE DOMAIN lob AS oid")
        .await;
    for (column_type, value, content_type) in [
        (
            "oid",
            "lo_from_bytea(0, '<a/>')",
            "application/octet-stream",
        ),
        (
            "lob",
            "lo_from_bytea(0, '<a/>')",
            "application/octet-stream",
        ),
        ("picture", "'<a/>'", "application/octet-stream"),
        ("varchar(9)", "'<a/>'", "application/json"),
    ] {
        db.sql(&adopt_payloads_of(column_type)).await;
        db.expect(
            &format!(
                "INSERT INTO events VALUES ({value});
                 SELECT convert_from(payload_bytes, 'UTF8'), content_type FROM outbox.entries ORDER BY id DESC LIMIT 1"
            ),
            &format!("<a/>|{content_type}"),
        )
        .await;
        db.sql("SELECT outbox.unadopt('events'); DROP TABLE events")
            .await;
    }
    for column_type in ["bigint", "text[]"] {
        let error = db.error(&adopt_payloads_of(column_type)).await;
        assert_has(&error, &format!("but payload is {column_type}"));
    }
}
