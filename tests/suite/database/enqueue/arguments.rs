//! Bad input gets an error with its SQLSTATE, the argument and the limit.

use outbox_tests::harness::*;

#[tokio::test]
async fn each_bad_argument_is_named() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('small'), outbox.configure('small', max_payload_bytes => 10)").await;
    for (call, expected) in [
        ("enqueue(NULL, '1')", "22004 topic"),
        ("enqueue('t', NULL)", "22004 payload"),
        ("enqueue_bytes('t', NULL, 'k')", "22004 payload"),
        ("enqueue('', '1')", "22023 topic must not be empty"),
        (
            "enqueue(repeat('é', 128), '1')",
            "54000 topic is 256 bytes; the limit is 255",
        ),
        (
            "enqueue('t', '1', type => repeat('x', 256))",
            "54000 type is 256 bytes; the limit is 255",
        ),
        (
            r"enqueue('t', '1', type => E'a\nb')",
            "22023 type must not hold a control",
        ),
        (
            "enqueue('t', '1', repeat('x', 4097))",
            "54000 key is 4097 bytes; the limit is 4096",
        ),
        (
            "enqueue('t', '1', idempotency_key => repeat('x', 4097))",
            "54000 idempotency_key",
        ),
        (
            "enqueue('t', '1', idempotency_key => '')",
            "22023 idempotency_key",
        ),
        (
            "enqueue('t', '1', sequence_no => 1)",
            "22023 sequence_no needs a key",
        ),
        (
            "enqueue('t', NULL, tombstone => true)",
            "22023 tombstone needs a key",
        ),
        (
            "enqueue('t', '1', 'k', tombstone => true)",
            "22023 a tombstone must have a NULL payload",
        ),
        (
            "enqueue('t', '1', destination => 'nope')",
            r#"42704 destination "nope""#,
        ),
        (
            "enqueue('t', '1', not_before => 'infinity')",
            "22023 not_before",
        ),
        ("enqueue('t', '1', headers => '[]')", "22023 headers"),
        (
            r#"enqueue('t', '1', headers => '{"a": 1}')"#,
            r#"22023 headers must be a flat JSON object of strings, but "a""#,
        ),
        (
            r#"enqueue('t', '1', headers => '{"Content-Type": "x"}')"#,
            r#"22023 headers must not hold "Content-Type""#,
        ),
        (
            r#"enqueue('t', '1', headers => '{"a": "b\r\nc: d"}')"#,
            r#"22023 the value of "a" in headers"#,
        ),
        (
            r#"enqueue('t', '1', headers => '{"a\t": "b"}')"#,
            "22023 a name in headers",
        ),
        (
            "enqueue('t', '1', headers => jsonb_build_object('h', repeat('x', 65528)))",
            "54000 headers is 65537 bytes; the limit is 65536",
        ),
        (
            "enqueue('t', '1e10', destination => 'small')",
            "54000 payload (see max_payload_bytes) is 11 bytes; the limit is 10",
        ),
        (
            "enqueue('t', to_jsonb(repeat('x', 9999)), destination => 'small')",
            "54000 payload (see max_payload_bytes) is over the limit",
        ),
        (
            "enqueue_bytes('t', repeat('x', 16777217)::bytea)",
            "54000 payload",
        ),
        (
            r"enqueue_bytes('t', '', content_type => E'a\rb')",
            "22023 content_type",
        ),
        ("claim(max_entries => 0)", "22023 max_entries"),
        ("claim(max_bytes => -1)", "22023 max_bytes"),
        ("claim(lease => '61 min')", "22023 lease"),
        ("claim(worker => repeat('x', 256))", "54000 worker"),
        (
            "begin_request('s', 'k', repeat('x', 4097))",
            "54000 fingerprint",
        ),
        ("claim('nope')", "42704"),
        ("wait(timeout => '-1 s')", "22023 timeout"),
        ("wait('{NULL}')", "22004"),
        ("ack(NULL, '{}')", "22004 lease_id"),
        ("fail(gen_random_uuid(), 1, NULL)", "22004 reason"),
        ("fail(gen_random_uuid(), 1, 'x', '-1 s')", "22023 delay"),
        ("extend(gen_random_uuid(), '2 hours')", "22023 lease"),
        (
            "configure('default', on_blocked => 'skip')",
            "22023 on_blocked",
        ),
        (
            "configure('default', block_after_attempts => 0)",
            "22023 block_after_attempts",
        ),
        ("configure('nope', paused => true)", "42704"),
        ("reopen('{1}', ' ')", "22023 reason"),
        ("discard(NULL, 'x')", "22004 ids"),
        ("housekeep(0)", "22023 max_rows"),
    ] {
        let error = db.error(&format!("SELECT outbox.{call}")).await;
        assert!(error.starts_with(expected), "{call}: {error}");
    }
    db.expect("SELECT count(*) FROM outbox.entries", "0").await;
}

#[tokio::test]
async fn null_for_an_optional_argument_means_its_default() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue_bytes('t', '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) FROM generate_series(1, 101)").await;
    db.expect(
        "SELECT outbox.wait(NULL, NULL), outbox.housekeep(NULL)",
        "{default}|0",
    )
    .await;
    db.expect(
        "SELECT count(*), min(content_type) FROM outbox.claim(NULL, NULL, NULL, NULL, NULL)",
        "100|application/octet-stream",
    )
    .await;
}

/// This is how psycopg and SQLAlchemy bind Python's `None` to a `jsonb` argument.
#[tokio::test]
async fn the_json_null_means_no_headers_and_for_a_tombstone_no_payload() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.enqueue('t', 'null', headers => 'null'), outbox.enqueue_bytes('t', 'x', headers => 'null'),
                outbox.replace('t', '1', headers => 'null', idempotency_key => 'op'),
                outbox.enqueue('t', 'null', 'k', tombstone => true)",
    )
    .await;
    db.expect(
        "SELECT headers IS NULL, convert_from(payload, 'UTF8') FROM outbox.claim()",
        "t|null t|x t|1 t|",
    )
    .await;
}

/// Calls each function with awkward values for one argument at a time. The connection must survive.
#[tokio::test]
async fn no_argument_crashes_the_server_or_raises_an_internal_error() {
    let db = Db::new().await;
    db.sql("CREATE TABLE plain ()").await;
    let values = |kind: &str| -> &[&str] {
        match kind {
            "text" => &["'default'", "''", "repeat('é', 1000000)", r"E'\x01%s''{}'"],
            "jsonb" => &[
                "'{}'",
                "'1e131071'",
                "(repeat('[', 5000) || repeat(']', 5000))",
                "jsonb_build_object('a', 1e9999)",
            ],
            "bytea" => &["''", r"'\x00'"],
            "integer" => &["1", "0", "2147483647", "'-2147483648'"],
            "bigint" => &["1", "9223372036854775807", "'-9223372036854775808'"],
            "bigint[]" => &[
                "'{1,2}'",
                "'{}'",
                "'{{1,NULL},{-1,9223372036854775807}}'",
                "'[5:6]={1,2}'",
            ],
            "text[]" => &[
                "'{default}'",
                "'{}'",
                "'{{default},{NULL}}'",
                "'[0:0]={default}'",
            ],
            "interval" => &[
                "'1 ms'",
                "'0'",
                "'178000000 years'",
                "'-178000000 years'",
                "'2147483647 days'",
                "'1 month -30 days'",
            ],
            "timestamp with time zone" => {
                &["now()", "'-infinity'", "'4713-01-01 BC'", "'294276-12-31'"]
            }
            "uuid" => &[
                "(SELECT lease_id FROM outbox.claim(max_entries => 1))",
                "'00000000-0000-0000-0000-000000000000'",
            ],
            "interval[]" => &["'{1 s}'", "'{}'", "'{{-1 s},{NULL}}'"],
            "uuid[]" => &[
                "ARRAY(SELECT lease_id FROM outbox.claim())",
                "'{}'",
                "'{{NULL}}'",
                "ARRAY[gen_random_uuid()]",
            ],
            "jsonb[]" => &["'{1,2}'", "'{}'", "'{{1,NULL},{1e131071,2}}'"],
            "bytea[]" => &["'{a,b}'", "'{}'", "'{NULL,NULL}'"],
            "boolean" => &["false", "true"],
            "regclass" => &["'plain'", "0"],
            other => panic!("no values for {other}"),
        }
    };
    let list = r"SELECT string_agg(proname || ':' || oidvectortypes(proargtypes), ';') FROM pg_proc
                 WHERE pronamespace = 'outbox'::regnamespace AND proname NOT LIKE '\_%'";
    let mut calls = 0;
    for function in db.sql(list).await.split(';') {
        let (name, kinds) = function.split_once(':').unwrap();
        let kinds: Vec<_> = kinds.split_terminator(", ").collect();
        for (place, kind) in kinds.iter().enumerate() {
            for value in values(kind).iter().chain(&["NULL"]) {
                let argument = |(n, kind): (usize, &&str)| {
                    format!(
                        "{}::{kind}",
                        if n == place { value } else { values(kind)[0] }
                    )
                };
                let arguments: Vec<_> = kinds.iter().enumerate().map(argument).collect();
                let sql = format!(
                    "BEGIN; SELECT outbox.enqueue('t', '1', 'k'); SELECT count(*) FROM outbox.{name}({})",
                    arguments.join(", ")
                );
                let result = db.attempt(&sql).await;
                assert!(
                    !result.as_ref().is_err_and(|error| error.starts_with("XX")),
                    "{sql}: {result:?}"
                );
                db.sql("ROLLBACK").await;
                calls += 1;
            }
        }
    }
    assert!(calls > 300);
}

#[tokio::test]
async fn a_database_that_is_not_utf8_is_refused() {
    let db = Db::empty(Postgres::shared(), "ENCODING 'LATIN1' LOCALE 'C'").await;
    assert_has(
        &db.error("CREATE EXTENSION outbox").await,
        "0A000 outbox needs a UTF8 database, but this one is LATIN1",
    );
}

#[tokio::test]
async fn an_interval_is_checked_as_it_is_used() {
    let db = Db::new().await;
    db.enqueue("a").await;
    for call in [
        "receive('c', 'm', '-1 year 361 days')",
        "begin_request('s', 'k', keep => '-1 year 361 days')",
        "claim(lease => '1 year -360 days 1 s')",
        "configure('default', lease => '1 year -360 days 1 s')",
        "configure('default', retention => '-1 year 361 days')",
        "extend(gen_random_uuid(), '1 year -360 days 1 s')",
        "wait(timeout => '-1 year 361 days')",
        "exchange(patience => '1 year -360 days')",
    ] {
        assert_has(&db.error(&format!("SELECT outbox.{call}")).await, "22023");
    }
    db.claims("lease => '1 year -365 days -5 hours -50 minutes'", &[1])
        .await;
    db.expect(
        "SELECT leased_until - now() BETWEEN '5 minutes' AND '10 minutes' FROM outbox.entries",
        "t",
    )
    .await;
}

#[tokio::test]
async fn json_that_would_print_as_gigabytes_is_refused_in_little_memory() {
    let db = Db::new().await;
    db.sql(
        "CREATE TABLE stored AS SELECT jsonb_agg(number::jsonb) AS huge
         FROM unnest('{1e131071, 0e-16383}'::text[]) number, generate_series(1, 4000) GROUP BY number",
    )
    .await;
    for json in ["huge", "jsonb_build_object('in memory', huge)"] {
        for (arguments, row) in [("@", 0), ("@", 1), ("'1', headers => @", 0)] {
            let arguments = arguments.replace('@', json);
            let sql = format!(
                "SELECT outbox.enqueue('t', {arguments}) FROM (TABLE stored LIMIT 1 OFFSET {row}) one"
            );
            assert_has(&db.error(&sql).await, "54000");
        }
    }
    let peak =
        "SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:[^0-9]*([0-9]+) kB')";
    assert!(
        db.number(peak).await < 120_000,
        "{} kB",
        db.number(peak).await
    );

    // The estimate never refuses what fits.
    let mixed = "(SELECT jsonb_agg(n * 10.0 ^ (n % 600 - 300)) || '[1e5000, -0.5, \"é\", null, {}]' FROM generate_series(1, 900) n)";
    db.configure(&format!("max_payload_bytes => octet_length({mixed}::text)"))
        .await;
    db.expect(&format!("SELECT outbox.enqueue('t', {mixed})"), "1")
        .await;
}

/// Each engine has a shortcut for plain headers, with a list of its own.
#[tokio::test]
async fn every_name_that_the_refusal_calls_reserved_is_refused() {
    let db = Db::new().await;
    let refusal = async |name: &str| {
        let headers = format!("jsonb_build_object('{name}', 'x')");
        db.error(&format!(
            "SELECT outbox.enqueue('t', '1', headers => {headers})"
        ))
        .await
    };
    let first = refusal("id").await;
    let listed = first.split(": ").nth(1).unwrap();
    for name in listed.trim_end_matches(" are reserved").split(", ") {
        assert_has(&refusal(name).await, "are reserved");
    }
}

#[tokio::test]
async fn default_message_ids_differ_in_more_than_their_time_even_for_equal_entry_ids() {
    let mut random_parts = std::collections::HashSet::new();
    for _ in 0..2 {
        let db = Db::new().await;
        for before in [
            "BEGIN; SELECT outbox.enqueue('t', '1'); ROLLBACK",
            "SELECT 1",
            "RESET ALL",
            "DISCARD ALL",
        ] {
            db.sql(before).await;
            db.enqueue("k k").await;
        }
        let ends = "SELECT right(message_id::text, 12) FROM outbox.entries";
        random_parts.extend(db.sql(ends).await.split(' ').map(String::from));
    }
    assert_eq!(random_parts.len(), 16, "{random_parts:?}");
}

#[tokio::test]
async fn the_default_message_id_is_a_version_7_uuid_with_the_time_of_the_enqueue() {
    let db = Db::new().await;
    let now = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint";
    let before: u64 = db.sql(now).await.parse().unwrap();
    db.enqueue_many("t", 100, "n").await;
    let after: u64 = db.sql(now).await.parse().unwrap();
    let ids = db.sql("SELECT message_id FROM outbox.entries").await;
    for id in ids.split(' ') {
        let id = uuid::Uuid::parse_str(id).unwrap();
        assert_eq!(id.get_version_num(), 7);
        assert_eq!(id.get_variant(), uuid::Variant::RFC4122);
        // The first 48 bits are the milliseconds, which the engines round differently.
        let milliseconds = (id.as_u128() >> 80) as u64;
        assert!((before - 1..=after).contains(&milliseconds), "{id}");
    }
    db.expect(
        "SELECT count(DISTINCT message_id) FROM outbox.entries",
        "100",
    )
    .await;
}
