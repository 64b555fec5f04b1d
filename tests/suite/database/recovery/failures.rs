//! Failures come in the groups that a person would make.

use outbox_tests::harness::*;

/// Leaves the failures as 0.1.0 recorded them.
const AS_RELEASED: &str = "UPDATE outbox._state
    SET failure_hash = NULL, failed_topic = NULL, failed_type = NULL, enqueued_at = NULL";
const GROUPS: &str = "SELECT entries FROM outbox.failures ORDER BY 1";
/// Eight letters that differ for each `id`.
const WORD: &str = "translate(left(md5(id::text), 8), '0123456789', 'ghijklmnop')";

/// `reason` is an expression of `id`, which counts from 1.
async fn refused(count: usize, reason: &str) -> Db {
    let db = Db::new().await;
    db.enqueue_many("t", count, "n").await;
    db.sql(&format!(
        "SELECT outbox.settle(lease_id, NULL, array_agg(id), array_agg('block'::text), array_agg({reason}))
         FROM outbox.claim(max_entries => {count}) GROUP BY lease_id"
    ))
    .await;
    db
}

#[tokio::test]
async fn ids_and_echoed_input_make_no_groups_of_their_own() {
    for (count, reason) in [
        (
            3,
            format!("'HTTP 400 Bad Request: request req_Ne' || {WORD} || ' failed'"),
        ),
        (
            3,
            format!("'HTTP 422: no customer ' || quote_literal({WORD})"),
        ),
        (
            3,
            "'order ' || id || ' of a' || id || '@example.org is unknown'".into(),
        ),
        (300, format!("'HTTP 422: invalid name ' || {WORD}")),
        (300, format!("'HTTP 422: ' || {WORD} || ' is no name'")),
    ] {
        let db = refused(count, &reason).await;
        assert_eq!(db.sql(GROUPS).await, count.to_string(), "{reason}");
        db.expect(
            "SELECT count(DISTINCT example) > 1 FROM outbox.failures, jsonb_path_query(variants, '$[*].examples[*]') example",
            "t",
        )
        .await;
    }
}

#[tokio::test]
async fn codes_statuses_and_wordings_stay_apart_and_each_group_selects_its_entries() {
    let reason = format!(
        r#"CASE WHEN id = 1 THEN 'HTTP 400: {{"code":1001}}' WHEN id <= 3 THEN 'HTTP 400: {{"code":4090}}'
                WHEN id <= 6 THEN 'HTTP 404: {{"code":4090}}'
                WHEN id <= 100 THEN 'HTTP 400: {{"error": "invalid city ' || {WORD} || '"}}'
                ELSE 'HTTP 400: {{"error": "invalid name ' || {WORD} || '"}}' END"#
    );
    let db = refused(300, &reason).await;
    db.expect(GROUPS, "1 2 3 94 200").await;
    let groups = cli(&db.url, "blocked --json").await.exits(0).json();
    for group in groups.as_array().unwrap() {
        let list = format!(
            "blocked --list --limit 500 --json --group {}",
            group["group"]
        );
        let listed = cli(&db.url, &list).await.exits(0).json();
        assert_eq!(listed.as_array().unwrap().len(), group["entries"]);
    }
    db.sql(AS_RELEASED).await;
    db.expect(GROUPS, "1 2 3 94 200").await;
}

#[tokio::test]
async fn retrying_entries_are_grouped_too_and_follow_their_latest_failure() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    let groups = "SELECT status, entries, last_failure FROM outbox.failures ORDER BY 1";
    db.sql("SELECT outbox.fail(lease_id, id, 'busy', '0') FROM outbox.claim()")
        .await;
    db.expect(groups, "open|3|busy").await;
    db.sql("SELECT CASE id WHEN 1 THEN outbox.block(lease_id, id, 'full') ELSE outbox.fail(lease_id, id, 'full') END FROM outbox.claim()").await;
    db.expect(groups, "blocked|1|full open|2|full").await;
    let retrying = cli(&db.url, "show --status retrying --json")
        .await
        .exits(0)
        .json();
    assert_eq!([&retrying[0]["id"], &retrying[1]["id"]], [3, 2]);
}

#[tokio::test]
async fn kafkas_failures_are_grouped_by_topic_and_error() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let small = unique("small");
    kafka
        .create_topic(&small, 1, &[("max.message.bytes", "2000")])
        .await;
    db.sql(&format!(
        "SELECT outbox.enqueue('{small}', to_jsonb(repeat('x', 3000 + n)), n::text) FROM generate_series(1, 3) n;
         SELECT outbox.enqueue('no such topic', '1', n::text) FROM generate_series(4, 5) n"
    ))
    .await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.until(
        "SELECT topic, entries, last_failure ~ 'MessageSizeTooLarge' FROM outbox.failures ORDER BY 2",
        &format!("no such topic|2|f {small}|3|t"),
    )
    .await;
}

#[tokio::test]
async fn failures_are_filtered_by_topic_type_and_time_without_reading_their_entries() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.enqueue('t' || n % 2, '1', type => nullif(n % 3, 0)::text) FROM generate_series(1, 12) n",
    )
    .await;
    db.block_all("no").await;
    let filtered = "SELECT id FROM outbox.failing
                    WHERE topic = 't1' AND type IS DISTINCT FROM '2' AND created_at < now() ORDER BY id";
    let reader = db.begin().await;
    reader.expect(filtered, "1 3 7 9").await;
    let look_ups = "SELECT pg_stat_get_xact_numscans('outbox._message_pkey'::regclass)";
    reader.expect(look_ups, "0").await;
    db.sql(AS_RELEASED).await;
    reader.expect(filtered, "1 3 7 9").await;
}

#[tokio::test]
async fn reasons_that_differ_in_quoted_words_are_groups_of_their_own() {
    let db = Db::new().await;
    db.enqueue_many("t", 100, "n").await;
    db.sql(
        r#"SELECT outbox.block(lease_id, id, format('HTTP 422 Unprocessable Entity: failed: "%s"',
               CASE WHEN id <= 21 THEN 'customer is under sanctions' ELSE 'tax region is missing' END))
           FROM outbox.claim()"#,
    )
    .await;
    db.expect(
        r#"SELECT entries, split_part(last_failure, '"', 2) FROM outbox.failures ORDER BY 1"#,
        "21|customer is under sanctions 79|tax region is missing",
    )
    .await;
}
