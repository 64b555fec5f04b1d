//! The commands for the person on call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use outbox_tests::harness::*;
use serde_json::json;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn the_whole_night() {
    let db = Db::new().await;
    db.configure("on_blocked => 'pass'").await;
    let mended = Arc::new(AtomicBool::new(false));
    let state = mended.clone();
    let endpoint = Endpoint::with_status(move |_| if state.load(SeqCst) { 200 } else { 422 }).await;
    let relay = Relay::http(&db, &endpoint.url, "").await;
    let enqueue = "SELECT count(outbox.enqueue('t', to_jsonb(n), 'k' || n % 50, idempotency_key => 'op' || n)) FROM generate_series";
    db.expect(&format!("{enqueue}(1, 5000) n"), "5000").await;
    db.until("SELECT blocked FROM outbox.stats", "5000").await;
    until("an ERROR for each block", || {
        relay.log().matches(" ERROR ").count() == 5000
    })
    .await;

    mended.store(true, SeqCst);
    db.expect(&format!("{enqueue}(1, 200) n"), "200").await;
    db.until_drained().await;

    let operator = db.url_as("operator").await;
    let groups = cli(&operator, "blocked --json").await.exits(0).json();
    assert_eq!(
        json!([groups[0]["entries"], groups[0]["twins"], groups[1]]),
        json!([5000, 200, null])
    );
    let reopen = "reopen --failure 'HTTP 422' --reason 'the endpoint is mended' --actor on-call";
    let rehearsal = cli(&operator, &format!("{reopen} --dry-run --json"))
        .await
        .exits(3)
        .json();
    assert_eq!(
        rehearsal["counts"],
        json!({ "has_twin": 200, "reopened": 4800 })
    );
    db.expect(
        "SELECT blocked, (SELECT count(entry_id) FROM outbox.audit) FROM outbox.stats",
        "5000|0",
    )
    .await;
    let run = cli(&operator, reopen).await.exits(3);
    assert_has(&run.out, "has_twin: 200\nreopened: 4800");
    assert_has(&run.errors, "3000 of 5000");

    db.until_drained().await;
    assert_eq!(endpoint.accepted().len(), 5000);
    assert_complete_and_ordered(of_calls(&endpoint.accepted()), 5000);
    let audit = "SELECT role LIKE 'user%', actor, action, reason, count(DISTINCT entry_id) FROM outbox.audit WHERE entry_id > 0 GROUP BY 1, 2, 3, 4";
    db.expect(audit, "t|on-call|reopen|the endpoint is mended|4800")
        .await;
}

#[tokio::test]
async fn looking_groups_filters_and_keeps_text_harmless() {
    let db = Db::new().await;
    db.sql("SELECT setval('outbox._message_id_seq', 1::bigint << 53)")
        .await;
    db.sql(r#"SELECT outbox.enqueue('t', '{"n": 0.10}', k) FROM unnest(ARRAY['a', 'b', E'it''s\x1b[2J']) k"#).await;
    db.sql("SELECT outbox.block(lease_id, id, CASE key WHEN 'a' THEN 'HTTP 400: bad' ELSE 'HTTP 404: no order ' || id END) FROM outbox.claim()").await;

    assert_eq!(
        cli(&db.url, "status --json").await.exits(0).json()[0]["blocked"],
        3
    );
    assert_has(
        &cli(&db.url, "status").await.exits(0).out,
        "DESTINATION  PENDING",
    );
    let groups = cli(&db.url, "blocked --json").await.json();
    assert_eq!([&groups[0]["entries"], &groups[1]["entries"]], [2, 1]);
    let listed = cli(
        &db.url,
        &format!("blocked --list --group {}", groups[0]["group"]),
    )
    .await
    .exits(0)
    .out;
    assert!(
        listed.contains(r"it's\u{1b}[2J") && !listed.contains("HTTP 400"),
        "{listed}"
    );
    assert_eq!(
        cli(&db.url, "show --key a --json").await.json()[0]["id"],
        9_007_199_254_740_993_i64
    );
    assert_has(
        &cli(&db.url, "show 9007199254740993").await.exits(0).out,
        r#"{"n": 0.10}"#,
    );
    cli(&db.url, "show 1").await.exits(3);
    cli(&db.url, r#"show --key "x' OR '1'='1""#).await.exits(3);
    assert_has(
        &cli(&db.url, "show --since whenever").await.exits(1).errors,
        "whenever",
    );
}

#[tokio::test]
async fn actions_need_a_reason_and_a_selection() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    db.ack(&db.claim("max_entries => 1").await).await;
    db.block_all("no").await;
    db.enqueue("b").await;
    for wrong in [
        "discard 2",
        "discard --reason x",
        "discard 2 --key b --reason x",
        "erase --reason x",
    ] {
        cli(&db.url, wrong).await.exits(2);
    }
    for right in ["discard --key b", "replay --all", "erase 3", "pause"] {
        cli(&db.url, &format!("{right} --reason test"))
            .await
            .exits(0);
    }
    db.expect(
        "SELECT status, erased FROM outbox.entries ORDER BY id",
        "done|f discarded|f discarded|t open|f open|f",
    )
    .await;
    db.claims("", &[]).await;
    cli(&db.url, "resume default").await.exits(0);
    db.claims("", &[4, 5]).await;
    db.expect("SELECT DISTINCT actor FROM outbox.audit", "tester")
        .await;
    assert_has(
        &cli(&db.url, "completions bash").await.exits(0).out,
        "--dry-run",
    );
}

#[tokio::test]
async fn doctor_finds_each_problem_and_says_what_to_do() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let doctor = format!("doctor --kafka-brokers {} --old-after 10ms", kafka.brokers);
    let topic = kafka.topic().await;
    db.enqueue_many(&topic, 1, "n").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;
    db.until_drained().await;
    assert_has(
        &cli(&db.url, &doctor).await.exits(0).out,
        "takes 1048588 bytes, but enqueue accepts 16777216",
    );

    db.sql("SELECT outbox.create_destination('forgotten'), outbox.enqueue('absent', '1')")
        .await;
    let _old = db.begin().await;
    pause(20).await;
    let report = cli(&db.url, &doctor).await.exits(3).out;
    for finding in [
        "forgotten: no relay serves it",
        "topic absent is missing",
        "-> Create it",
        "pg_terminate_backend",
        "version 0.",
    ] {
        assert_has(&report, finding);
    }
    assert_has(
        &cli(&db.url_as("").await, "doctor").await.exits(3).out,
        "outbox.allow(its name, 'worker')",
    );
    assert_has(
        &cli(
            &db.url,
            &format!("doctor --kafka-brokers 127.0.0.1:{}", free_port()),
        )
        .await
        .exits(3)
        .out,
        "no answer from",
    );
    assert_has(
        &cli(
            &Db::empty(Postgres::shared(), "").await.url,
            "doctor --json",
        )
        .await
        .exits(3)
        .out,
        "CREATE EXTENSION outbox",
    );
}

#[tokio::test]
async fn a_new_partner_gets_its_history_and_then_its_events_with_no_deploy() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql("SELECT outbox.create_destination('partner')").await;
    let _relay = Relay::start(
        &db.url,
        &format!("destinations.partner.http.url = '{}'", endpoint.url),
    )
    .await;
    db.enqueue_many("orders.eu", 3, "'k'").await;
    db.enqueue("unwanted").await;
    let operator = db.url_as("operator").await;
    let late = db.begin().await;
    late.sql("SELECT outbox.enqueue('orders.eu', '4', 'k')")
        .await;
    let subscribe = "subscribe partner --topic 'orders.*' --history --reason contract";
    let (subscribed, ()) = tokio::join!(cli(&operator, subscribe), async {
        let waits = "SELECT summary ~ 'waits for these to end' FROM outbox.stats WHERE destination = 'partner'";
        db.until(waits, "t").await;
        late.sql("COMMIT").await;
        db.sql("SELECT outbox.enqueue('orders.us', '5', 'k')").await;
    });
    assert_has(&subscribed.exits(0).out, "The history is copied");
    cli(&operator, subscribe).await.exits(0);
    assert_has(
        &cli(&operator, "subscriptions").await.exits(0).out,
        "orders.*",
    );
    db.until("SELECT count(done_at) FROM outbox.entries", "5")
        .await;
    assert_complete_and_ordered(of_calls(&endpoint.accepted()), 5);
    cli(&operator, "unsubscribe partner --topic orders")
        .await
        .exits(3);
    cli(&operator, "unsubscribe partner --topic 'orders.*'")
        .await
        .exits(0);
}

#[tokio::test]
async fn filters_take_what_people_type_and_guess_nothing() {
    let db = Db::new().await;
    db.enqueue("old new").await;
    db.block_all("no").await;
    db.sql("UPDATE outbox._message SET created_at = now() - interval '2 hours' WHERE id = 1")
        .await;
    let message_id = db
        .sql("SELECT message_id FROM outbox.entries WHERE id = 2")
        .await;
    for (filter, key) in [
        ("--since 1h", "new"),
        ("--until '90m ago' --since 2001-12-01", "old"),
        ("--status BLOCKED --cause Permanent --key old", "old"),
        (&format!("--message-id ' {message_id} '"), "new"),
    ] {
        let found = cli(&db.url, &format!("show --json {filter}"))
            .await
            .exits(0)
            .json();
        assert_eq!(
            json!([found[0]["key"], found[1]]),
            json!([key, null]),
            "{filter}"
        );
    }
    for (filter, message) in [
        ("--since 12/01/2026", "ambiguous"),
        ("--until '1.2.26 14:00'", "ambiguous"),
        ("--since 2026-02-30", r#""2026-02-30" is no time; write"#),
        ("--message-id 7", r#""7" is no id"#),
    ] {
        assert_has(
            &cli(&db.url, &format!("show {filter}"))
                .await
                .exits(1)
                .errors,
            message,
        );
    }
}

#[tokio::test]
async fn characters_that_reorder_or_break_a_line_are_escaped() {
    let (db, key) = (Db::new().await, "a\u{202e}b\u{2028}c\u{9b}d");
    db.sql(&format!(
        "SELECT outbox.enqueue('t', to_jsonb('{key}'::text), '{key}')"
    ))
    .await;
    db.block_all(key).await;
    for command in [
        "show 1",
        "show 1 --json",
        "show",
        "failures",
        "blocked --list",
    ] {
        let out = cli(&db.url, command).await.exits(0).out;
        assert_has(&out, "202e");
        assert!(
            !out.contains(['\u{202e}', '\u{2028}', '\u{9b}']),
            "{command}: {out}"
        );
    }
    assert_eq!(cli(&db.url, "show 1 --json").await.json()["key"], key);
}
