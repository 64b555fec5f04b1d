//! A receiver's answer is treated as the payload is, and the relay's own secrets are never stored.

use axum::http::StatusCode;
use outbox_tests::harness::*;

const PERSONAL: &str = "born 1961-08-04";

/// Answers with the status that the key begins with, and with the whole request.
async fn echoing_endpoint() -> Endpoint {
    Endpoint::start(async |call| {
        let echo = [
            call.text(),
            &call.path,
            call.header("authorization"),
            call.header("x-api-key"),
        ];
        (
            call.key()[..3].parse::<StatusCode>().unwrap(),
            echo.join(" "),
        )
    })
    .await
}

#[tokio::test]
async fn an_echoed_payload_is_shown_only_to_those_who_may_read_payloads() {
    let endpoint = echoing_endpoint().await;
    for (keys, state) in [("422", "held"), ("500", "retrying"), ("503a, 503b", "down")] {
        let db = Db::new().await;
        db.configure("on_blocked => 'hold'").await;
        db.sql(&format!(
            r#"SELECT outbox.enqueue('t', '"{PERSONAL}"', unnest('{{{keys}}}'::text[]))"#
        ))
        .await;
        let settings = format!(
            "log_level = 'debug'\ndestinations.default.http.url = '{}'",
            endpoint.url
        );
        let mut relay = Relay::start(&db.url, &settings).await;
        db.until("SELECT state FROM outbox.stats", state).await;
        let mut for_anybody = vec![db.sql("TABLE outbox.stats").await];
        for command in ["status --json", "doctor"] {
            for_anybody.push(cli(&db.url, command).await.out);
        }
        relay.stop().await;
        for_anybody.push(relay.log());
        assert_has(&relay.log(), &format!("HTTP {}", &keys[..3]));
        for text in for_anybody {
            assert!(!text.contains(PERSONAL), "{text}");
        }

        assert_has(
            &db.sql("SELECT last_failure FROM outbox.entries").await,
            PERSONAL,
        );
        db.sql("SELECT outbox.erase('{1,2}', 'asked')").await;
        let mut dump = Postgres::shared().installation.command("pg_dump");
        assert!(!output(dump.arg(&db.url)).contains(PERSONAL));
    }
}

#[tokio::test]
async fn an_echoed_secret_is_not_stored() {
    let endpoint = echoing_endpoint().await;
    let with_password = endpoint.url.replace("//", "//relay:hunter2@");
    for (url, settings, expected) in [
        (
            endpoint.url.clone(),
            "bearer_token = 'hunter2'\nheaders.x-api-key = 'open-sesame'",
            "{} / Bearer [secret] [secret]",
        ),
        (
            format!("{with_password}/hooks/0123456789abcdefXYZ?v=2"),
            "",
            "{} /hooks/[secret]?v=2 Basic [secret]",
        ),
    ] {
        let db = Db::new().await;
        db.enqueue("400").await;
        let _relay = Relay::http(&db, &url, settings).await;
        db.until_drained().await;
        let reason = format!("HTTP 400 Bad Request: {expected}");
        db.expect("SELECT last_failure FROM outbox.blocked", &reason)
            .await;
    }
}

#[tokio::test]
async fn the_status_line_ends_where_an_answer_begins() {
    let db = Db::new().await;
    for (line, answer) in [
        ("HTTP 521 <unknown status code>", ": a: HTTP 500 b: c"),
        (
            "waited 4 h; the last answer: HTTP 404 Not Found",
            ": no order 7",
        ),
        ("SQS: InvalidParameterValue", ": Value x is invalid"),
        ("SQS: dispatch failure: io error", ""),
        ("HTTP: client error (Connect): Connection refused", ""),
    ] {
        db.expect(
            &format!("SELECT outbox.status_line('{line}{answer}')"),
            line,
        )
        .await;
    }
}
