//! What is claimed is what was enqueued.

use outbox_tests::harness::*;

#[tokio::test]
async fn json_arrives_as_the_text_of_its_jsonb() {
    let db = Db::new().await;
    for json in [
        r#"{"b":1.10,"a":[1e40,123456789012345678901234567890.5],"é":"\ud83d\ude00\n"}"#,
        "null",
        r#""""#,
    ] {
        db.sql(&format!("SELECT outbox.enqueue('t', '{json}')"))
            .await;
        let claimed = format!(
            "SELECT payload = convert_to('{json}'::jsonb::text, 'UTF8'), content_type FROM outbox.claim()"
        );
        db.expect(&claimed, "t|application/json").await;
        db.expect(
            &format!("SELECT payload = '{json}', payload_bytes FROM outbox.entries ORDER BY id DESC LIMIT 1"),
            "t|",
        )
        .await;
    }
}

#[tokio::test]
async fn bytes_empty_payloads_and_tombstones_stay_apart() {
    let db = Db::new().await;
    db.sql(r"SELECT outbox.enqueue_bytes('t', '\x00ff0a'), outbox.enqueue_bytes('t', '', content_type => 'text/csv')")
        .await;
    db.sql("SELECT outbox.enqueue('t', NULL, 'k', tombstone => true), outbox.enqueue_bytes('t', NULL, 'k', tombstone => true)").await;
    db.expect(
        "SELECT payload, content_type FROM outbox.claim()",
        r"\x00ff0a|application/octet-stream \x|text/csv | |",
    )
    .await;
    db.expect(
        "SELECT payload, payload_bytes FROM outbox.entries ORDER BY id",
        r"|\x00ff0a |\x | |",
    )
    .await;
}

#[tokio::test]
async fn toasted_and_compressed_arguments_at_their_limits_are_whole() {
    let db = Db::new().await;
    db.sql(
        "CREATE TABLE source AS SELECT to_jsonb(repeat('ab', 8388607)) AS payload,
             (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 128) n) AS key,
             jsonb_build_object('h', repeat('x', 65527)) AS headers, repeat('t', 255) AS topic;
         SELECT outbox.enqueue(topic, payload, key, topic, headers, key, 1) FROM source;
         DELETE FROM source WHERE false",
    )
    .await;
    let same = "SELECT convert_from(c.payload, 'UTF8') = s.payload::text AND (c.key, c.headers, c.type) = (s.key, s.headers, s.topic),
                       length(c.payload) FROM outbox.claim() c, source s";
    db.expect(same, "t|16777216").await;
    db.expect(
        "SELECT id FROM outbox.entries WHERE key = (SELECT key FROM source)",
        "1",
    )
    .await;
    db.expect(
        "SELECT outbox.enqueue('t', '1', idempotency_key => key) FROM source",
        "",
    )
    .await;
}

#[tokio::test]
async fn ids_are_exact_past_32_and_53_bits() {
    let db = Db::new().await;
    for start in [(1 << 31) - 2, (1 << 53) - 2, i64::MAX - 4] {
        db.sql(&format!("SELECT setval('outbox._message_id_seq', {start})"))
            .await;
        db.enqueue("a - a -").await;
        let expected: Vec<i64> = (1..=4).map(|n| start + n).collect();
        db.sql(&format!(
            "SELECT outbox.release({})",
            db.claims("", &expected).await
        ))
        .await;
        assert_eq!(db.drain().await, expected);
    }
    db.expect(
        "SELECT count(*) FROM outbox.entries WHERE status = 'done'",
        "12",
    )
    .await;
    db.configure("retention => '0'").await;
    db.expect("SELECT outbox.housekeep()", "12").await;
    db.expect("SELECT count(*) FROM outbox.entries", "0").await;
}

#[tokio::test]
async fn an_index_that_an_administrator_adds_is_maintained() {
    let db = Db::new().await;
    db.enqueue("before").await;
    db.sql("CREATE INDEX ON outbox._message (upper(key)) WHERE topic = 't'; CREATE INDEX ON outbox._message USING gin (headers)").await;
    db.sql(r#"SELECT outbox.enqueue('t', '1', 'after', headers => '{"a": "b"}') FROM generate_series(1, 2); SET enable_seqscan = off"#).await;
    db.expect(
        "SELECT id FROM outbox._message WHERE upper(key) = 'AFTER' AND topic = 't' ORDER BY 1",
        "2 3",
    )
    .await;
    db.expect(
        "SELECT count(*) FROM outbox._message WHERE headers ? 'a'",
        "2",
    )
    .await;
}

#[tokio::test]
async fn a_large_transaction_keeps_few_bytes_for_each_entry() {
    const ENTRIES: i64 = 40_000;
    // Memory is taken from the system in blocks.
    const SLACK: i64 = 1 << 20;
    let db = Db::new().await;
    let own_bytes = "SELECT 1024 * substring(pg_read_file('/proc/self/status') FROM 'RssAnon:[^0-9]*([0-9]+) kB')::bigint";
    let thousand =
        "SELECT count(outbox.enqueue('t', '1', random()::text)) FROM generate_series(1, 1000)";
    db.sql(&format!("BEGIN; {thousand}")).await;
    let before = db.number(own_bytes).await;
    for _ in 0..ENTRIES / 1000 {
        db.sql(thousand).await;
    }
    let grown = db.number(own_bytes).await - before;
    assert!(grown < 16 * ENTRIES + SLACK, "{grown} bytes");
}
