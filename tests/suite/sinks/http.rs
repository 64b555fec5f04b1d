//! Delivery over HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn a_call_carries_the_entry_and_its_text_stays_text() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let headers = r#"{"traceparent": "00-ab-cd-01", "Host": "elsewhere", "Idempotency-Key": "mine", "x-tenant": "theirs"}"#;
    db.sql(&format!(
        r#"SELECT outbox.enqueue('a/b', '{{"n":1.0}}', E'é ?#\n{{type}}', 'v1', '{headers}', NULL, 7);
           SELECT outbox.enqueue('t', NULL, 'k', 'v1', tombstone => true);
           SELECT outbox.enqueue('t', '1', '..', 'v1'), outbox.enqueue('t', '1', 'untyped'), outbox.enqueue('t', '1', 'h', 'v1', '{{"a b": "c"}}')"#
    ))
    .await;
    let _relay = Relay::http(
        &db,
        &format!("{}/{{topic}}/{{key}}?type={{type}}", endpoint.url),
        "headers.x-tenant = 'ours'",
    )
    .await;
    db.until_drained().await;

    let mut calls = endpoint.calls();
    calls.sort_by(|a, b| a.path.cmp(&b.path));
    let [call, tombstone] = &calls[..] else {
        panic!("{} calls", calls.len())
    };
    assert_eq!(
        (&*call.path, call.text()),
        (
            "/a%2Fb/%C3%A9%20%3F%23%0A%7Btype%7D?type=v1",
            r#"{"n": 1.0}"#
        )
    );
    for (name, value) in [
        (
            "idempotency-key",
            &*db.sql("SELECT message_id FROM outbox.entries WHERE id = 1")
                .await,
        ),
        ("content-type", "application/json"),
        ("traceparent", "00-ab-cd-01"),
        ("host", &endpoint.url[7..]),
        ("x-tenant", "ours"),
        ("outbox-topic", "a/b"),
        ("outbox-key", "%C3%A9%20?#%0A{type}"),
        ("outbox-type", "v1"),
        ("outbox-sequence-no", "7"),
        ("outbox-attempt", "1"),
    ] {
        assert_eq!(call.header(name), value, "{name}");
    }
    assert_eq!(
        (tombstone.text(), tombstone.header("outbox-tombstone")),
        ("", "true")
    );
    let reasons = db
        .sql("SELECT last_failure FROM outbox.blocked ORDER BY id")
        .await;
    assert_has(
        &reasons,
        r#"".." cannot stand for {key} in a URL the URL needs {type}, and the entry has none the header "a b""#,
    );
}

#[tokio::test]
async fn each_status_has_its_outcome_and_no_redirect_is_followed() {
    let db = Db::new().await;
    db.configure("retry_delay => '1 hour', retry_delay_max => '1 hour'")
        .await;
    let endpoint = Endpoint::start(async |call| {
        (
            StatusCode::from_u16(call.key().parse().unwrap()).unwrap(),
            [("location", "/moved")],
        )
    })
    .await;
    db.enqueue("200 204 302 400 404 409 410 418 422 500 501")
        .await;
    let settings = "not_yet_statuses = [404]\ndone_statuses = [409]\nretry_statuses = [302, 418]\nblock_statuses = [501]";
    let _relay = Relay::http(&db, &endpoint.url, settings).await;
    db.until(
        "SELECT key, status, attempts FROM outbox.entries WHERE status = 'done' OR last_failure LIKE 'HTTP ' || key || '%' ORDER BY id",
        "200|done|1 204|done|1 302|open|1 400|blocked|1 404|open|0 409|done|1 410|blocked|1 418|open|1 422|blocked|1 500|open|1 501|blocked|1",
    )
    .await;
    assert!(endpoint.calls().iter().all(|call| call.path == "/"));
}

#[tokio::test]
async fn hostile_answers_give_a_clean_bounded_reason_and_delay() {
    let db = Db::new().await;
    db.configure("retry_delay => '1 day', retry_delay_max => '1 day'")
        .await;
    let endpoint = Endpoint::start(async |call| {
        // The first part goes with the head, since the relay reads a body for only a second.
        let endless = |gap: u64, words: usize| {
            futures_util::stream::unfold(0, move |n| async move {
                if n > 0 {
                    pause(gap).await;
                }
                (n < 10_000).then_some((Ok::<_, std::io::Error>("more ".repeat(words)), n + 1))
            })
        };
        match call.key() {
            "binary" => (StatusCode::BAD_REQUEST, &b"a\0b\xff\nc"[..]).into_response(),
            "endless" => {
                (StatusCode::BAD_REQUEST, Body::from_stream(endless(1, 300))).into_response()
            }
            "dripping" => {
                (StatusCode::BAD_REQUEST, Body::from_stream(endless(600, 20))).into_response()
            }
            "fine" => StatusCode::OK.into_response(),
            retry_after => (
                StatusCode::TOO_MANY_REQUESTS,
                [("retry-after", retry_after.to_owned())],
            )
                .into_response(),
        }
    })
    .await;
    db.enqueue("binary endless dripping fine 600 99999999999999999999999 -5")
        .await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    db.until("SELECT pending, blocked, leased FROM outbox.stats", "3|3|0")
        .await;
    db.expect(
        "SELECT last_failure FROM outbox.entries WHERE id = 1",
        "HTTP 400 Bad Request: a b\u{fffd} c",
    )
    .await;
    db.expect("SELECT octet_length(last_failure), right(last_failure, 3) FROM outbox.entries WHERE id = 2", "1000|...")
        .await;
    let minutes = "SELECT least(round(extract(epoch FROM next_attempt_at - now()) / 600) * 10, 1000) FROM outbox.entries WHERE id IN (5, 6, 7) ORDER BY id";
    // A 429 counts against its entry only once another key has succeeded since.
    eventually("the delays", async || {
        db.enqueue("fine").await;
        (db.sql(minutes).await == "10 60 1000").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_slow_key_outlives_its_lease_and_arrives_once_in_order() {
    let db = Db::new().await;
    // The ten calls take longer than the lease, whose renewal may still be four seconds late.
    db.configure("lease => '6 s'").await;
    let endpoint = Endpoint::start(async |_| pause(1000).await).await;
    let _relays = [
        Relay::http(&db, &endpoint.url, "").await,
        Relay::http(&db, &endpoint.url, "").await,
    ];
    db.enqueue_many("t", 10, "'k'").await;
    db.until_drained().await;
    assert_eq!(endpoint.calls().len(), 10);
    assert_complete_and_ordered(of_calls(&endpoint.calls()), 10);
}

#[tokio::test]
async fn keys_go_in_parallel_up_to_the_concurrency_and_the_rate() {
    let db = Db::new().await;
    let (now, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = (now, most.clone());
    let endpoint = Endpoint::start(move |_| {
        let (now, most) = counters.clone();
        async move {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            pause(150).await;
            now.fetch_sub(1, SeqCst);
        }
    })
    .await;
    db.enqueue_many("t", 40, "n % 10").await;
    let mut relay = Relay::http(&db, &endpoint.url, "concurrency = 4").await;
    db.until_drained().await;
    relay.stop().await;
    assert_eq!(most.load(SeqCst), 4);
    assert_complete_and_ordered(of_calls(&endpoint.calls()), 40);

    let _relay = Relay::http(&db, &endpoint.url, "rate_limit = 10").await;
    db.enqueue_many("limited", 21, "n").await;
    db.until_drained().await;
    db.expect("SELECT max(done_at) - min(created_at) >= '2 s' FROM outbox.entries WHERE topic = 'limited'", "t").await;
}

#[tokio::test]
async fn a_hanging_key_with_a_long_queue_delays_no_other() {
    let db = Db::new().await;
    let endpoint = Endpoint::start(async |call| {
        pause(if call.key().starts_with("slow") {
            600_000
        } else {
            0
        })
        .await
    })
    .await;
    db.enqueue_many("t", 10_000, "'slow' || n / 1000").await;
    db.enqueue_many("t", 300, "n % 7").await;
    let _relay = Relay::http(&db, &endpoint.url, "timeout = '10m'").await;
    db.until("SELECT pending FROM outbox.stats", "10000").await;
}

#[tokio::test]
async fn one_relay_serves_many_destinations_on_few_connections_beside_dead_ones() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let hanging = Endpoint::start(async |_| pause(600_000).await).await;
    let refusing = format!("http://127.0.0.1:{}", free_port());
    let url = |n: usize| {
        [&refusing, &hanging.url]
            .get(n)
            .copied()
            .unwrap_or(&endpoint.url)
    };
    let settings: String = (0..30)
        .map(|n| {
            format!(
                "destinations.d{n}.http = {{ url = '{}', timeout = '10m' }}\n",
                url(n)
            )
        })
        .collect();
    db.sql("SELECT outbox.create_destination('d' || n) FROM generate_series(0, 29) n")
        .await;
    let _relay = Relay::start(&db.url, &settings).await;
    for round in 1..=3 {
        db.sql(
            "SELECT outbox.enqueue('t', '1', n::text, destination => 'd' || n % 30) FROM generate_series(1, 3000) n",
        )
        .await;
        db.until(
            "SELECT sum(pending) FROM outbox.stats",
            &(round * 200).to_string(),
        )
        .await;
    }
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'outbox-relay' AND datname = current_database()";
    assert!(db.number(connections).await <= 7);
}

#[tokio::test]
async fn a_conflict_is_retried_only_after_the_entrys_own_timeout() {
    let db = Db::new().await;
    db.configure("retry_delay => '10 ms'").await;
    let calls = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let endpoint = Endpoint::start(move |call| {
        let before =
            (call.key() == "slow").then(|| calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
        async move {
            pause(if before == Some(0) { 60_000 } else { 0 }).await;
            axum::http::StatusCode::from_u16(if before >= Some(3) { 200 } else { 409 }).unwrap()
        }
    })
    .await;
    db.enqueue("slow").await;
    let _relay = Relay::http(&db, &endpoint.url, "timeout = '4s'").await;
    db.until_drained().await;
    db.enqueue("other").await;
    db.until(
        "SELECT status, attempts FROM outbox.entries ORDER BY id",
        "done|3 blocked|1",
    )
    .await;
}

#[tokio::test]
async fn the_log_suggests_outage_statuses_when_everything_gets_one_refusal() {
    let (db, endpoint) = (Db::new().await, Endpoint::with_status(|_| 400).await);
    db.enqueue_many("t", 30, "n").await;
    let relay = Relay::http(&db, &endpoint.url, "").await;
    relay
        .until_logged("got 400 Bad Request, and their entries are blocked")
        .await;
    assert_eq!(relay.log().matches("outage_statuses").count(), 1);
}
