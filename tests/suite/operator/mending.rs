//! Commands that mend an incident, and what they tell the person who runs them.

use outbox_tests::harness::*;
use serde_json::{Value, json};

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn a_dry_run_counts_the_copies_that_the_filter_hides() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('partner'), outbox.subscribe('partner')")
        .await;
    db.enqueue("k k").await;
    db.drain().await;
    let purge = "purge --destination default --reason asked --dry-run";
    let preview = cli(&db.url, &format!("{purge} --json"))
        .await
        .exits(0)
        .json();
    assert_eq!(preview["changes"], json!({ "default": 2, "partner": 2 }));
    let preview = cli(&db.url, purge).await.exits(0).out;
    assert_has(&preview, "Risk for 2 of them: not delivered");
    assert_has(&preview, "In all, on partner: 2");
    db.expect("SELECT count(*) FROM outbox.entries WHERE erased", "0")
        .await;
}

#[tokio::test]
async fn reopen_and_discard_name_each_twin() {
    let db = Db::new().await;
    let enqueue = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op')";
    db.sql(enqueue).await;
    db.block_all("no").await;
    db.sql(enqueue).await;
    let refused = cli(&db.url, "reopen 1 --reason mended --json")
        .await
        .exits(3)
        .json();
    assert_eq!(
        refused["outcomes"],
        json!([{ "id": 1, "outcome": "has_twin", "twin_id": 2 }])
    );
    let discarded = cli(&db.url, "discard 1 --reason obsolete")
        .await
        .exits(0)
        .out;
    assert_has(
        &discarded,
        "Enqueued again by the application:\nID  TWIN_ID\n1   2",
    );
}

#[tokio::test]
async fn set_aside_blocks_the_waiting_entries_that_match() {
    let db = Db::new().await;
    db.enqueue("wrong right").await;
    cli(&db.url, "set-aside --key wrong --reason 'wrong price'")
        .await
        .exits(0);
    db.expect(
        "SELECT id, last_failure FROM outbox.blocked",
        "1|wrong price",
    )
    .await;
    db.claims("", &[2]).await;
}

#[tokio::test]
async fn backfill_copies_what_no_subscription_matches_only_when_asked() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('partner'), outbox.subscribe('partner', 'orders')")
        .await;
    db.enqueue("k").await;
    let backfill = "backfill 1 --to partner --reason asked";
    assert_has(
        &cli(&db.url, backfill).await.exits(3).out,
        "not_subscribed: 1",
    );
    assert_has(
        &cli(&db.url, &format!("{backfill} --any"))
            .await
            .exits(0)
            .out,
        "backfilled: 1",
    );
}

async fn amend(db: &Db, text: &str, flags: &str) -> Run {
    let file = scratch("amendments").join("new.jsonl");
    std::fs::write(&file, text).unwrap();
    cli(
        &db.url,
        &format!("amend --from {} --reason typo {flags}", file.display()),
    )
    .await
}

/// The procedure of the runbook. The receiver refuses the payloads that have a field `wrong`.
#[tokio::test]
async fn three_hundred_wrong_payloads_are_corrected_and_arrive_in_order_beside_a_writer() {
    let db = Db::new().await;
    let endpoint = Endpoint::with_status(|call| {
        if call.text().contains("wrong") {
            422
        } else {
            200
        }
    })
    .await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.sql("SELECT outbox.enqueue('t', jsonb_build_object('wrong', n), 'k' || n % 100, 'v1') FROM generate_series(1, 300) n").await;
    db.until("SELECT blocked, leased FROM outbox.stats", "100|0")
        .await;

    let writer = db.session().await;
    let write = async {
        for n in 301..=500 {
            writer
                .sql(&format!(
                    "SELECT outbox.enqueue('t', '{n}', 'k{}', 'v2')",
                    n % 100
                ))
                .await;
            pause(2).await;
        }
    };
    let mend = async {
        let wrong = cli(&db.url, "show --type v1 --payloads").await.exits(0).out;
        let correct = |line: &str| {
            let entry: Value = serde_json::from_str(line).unwrap();
            let payload: Value = serde_json::from_str(entry["payload"].as_str().unwrap()).unwrap();
            format!(
                "{}\n",
                json!({ "id": entry["id"], "payload": payload["wrong"] })
            )
        };
        let corrected: String = wrong.lines().map(correct).collect();
        let preview = amend(&db, &corrected, "--dry-run").await.exits(0).out;
        assert_has(
            &preview,
            "would amend: 300\nRisk for 100 of them: sent before",
        );
        assert_has(
            &amend(&db, &corrected, "").await.exits(0).out,
            "amended: 300",
        );
        cli(&db.url, "reopen --type v1 --reason amended")
            .await
            .exits(0);
    };
    tokio::join!(write, mend);
    db.until_drained().await;
    assert_complete_and_ordered(of_calls(&endpoint.accepted()), 500);

    let of_first = |call: &&Call| call.key() == "k1";
    let calls = endpoint.calls();
    let mut keys = calls
        .iter()
        .filter(of_first)
        .map(|call| call.header("idempotency-key"));
    let (refused, amended) = (keys.next().unwrap(), keys.next().unwrap());
    assert_eq!(
        amended.trim_matches('"'),
        format!("{}-1", refused.trim_matches('"'))
    );
}

#[tokio::test]
async fn a_file_of_amendments_is_read_as_people_save_it() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '{\"n\": 0.10}'), outbox.enqueue_bytes('t', 'old'), outbox.enqueue('t', '3')").await;
    let shown = cli(&db.url, "show 1 --json")
        .await
        .exits(0)
        .out
        .replace("0.10", "0.20");
    let rest = r#"{"id": "2", "payload_base64": "bmV3"}

        {"id": 3, "payload": [9007199254740993.10]}"#;
    amend(
        &db,
        &format!("\u{feff}{shown}\n{rest}").replace('\n', "\r\n"),
        "",
    )
    .await
    .exits(0);
    db.expect(
        "SELECT convert_from(payload, 'UTF8') FROM outbox.claim()",
        r#"{"n": 0.20} new [9007199254740993.10]"#,
    )
    .await;
}

#[tokio::test]
async fn one_bad_line_is_named_and_nothing_is_amended() {
    let db = Db::new().await;
    db.enqueue("a b c").await;
    for (line, cause) in [
        (r#"{"id": 2, "payload": {"#, "no valid JSON"),
        (
            r#"{"id": 2, "payload": "plain words"}"#,
            "no valid JSON text",
        ),
        (r#"{"id": 2, "payload": ["\u0000"]}"#, "NUL"),
        (r#"{"id": 2, "paylod": 1}"#, "give either payload"),
        (r#"{"payload": 1}"#, "missing field `id`"),
        (r#"{"id": "two", "payload": 1}"#, "whole number"),
        (r#"{"id": 1, "payload": 1}"#, "already amended on line 1"),
        (r#"{"id": 2, "payload_base64": "?"}"#, "no base64"),
        (r#"{"id": 2, "payload_base64": "bmV3"}"#, "entry 2 has JSON"),
        (
            r#"{"id": 2, "payload": 1, "topic": "other"}"#,
            "changes only the payload",
        ),
        (
            r#"{"id": 2, "payload": 1, "type": "where there was none"}"#,
            "changes only the payload",
        ),
        (r#"[{"id": 2, "payload": 1}]"#, "an object of its own"),
    ] {
        let text =
            format!("{{\"id\": 1, \"payload\": 1}}\n\n{line}\n{{\"id\": 3, \"payload\": 3}}\n");
        let errors = amend(&db, &text, "").await.exits(1).errors;
        assert_has(&errors, "new.jsonl: line 3");
        assert_has(&errors, cause);
    }
    db.expect(
        "SELECT count(*) FROM outbox.audit WHERE action = 'amend'",
        "0",
    )
    .await;
}

#[tokio::test]
async fn blocked_entries_are_found_by_the_time_of_the_block_and_show_what_waits() {
    let db = Db::new().await;
    db.enqueue("k").await;
    db.sql("UPDATE outbox._message SET created_at = now() - interval '2 hours'")
        .await;
    db.block_all("no").await;
    db.enqueue("k k other").await;
    let groups = cli(&db.url, "blocked --blocked-since 1h --json")
        .await
        .json();
    assert_eq!(
        [&groups[0]["entries"], &groups[0]["waiting_behind"]],
        [1, 2]
    );
    let earlier = cli(&db.url, "blocked --blocked-until 1h --json").await;
    assert_eq!(earlier.json(), json!([]));
}
