//! The time in the outbox shows in the application's trace.

use outbox_tests::harness::*;

use crate::examples::docs::{blocks, page};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

fn start(db: &Db, endpoint: &Endpoint, collector: &str, protocol: &str) -> Relay {
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ];
    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    Relay::spawn(&db.url, &settings, &variables)
}

async fn enqueue(db: &Db, count: usize, traceparent: &str) {
    db.sql(&format!(
        r#"SELECT count(outbox.enqueue('other', '1', headers => '{{"traceparent": "{traceparent}"}}')) FROM generate_series(1, {count})"#
    ))
    .await;
}

#[tokio::test]
#[ignore = "needs Go; in make test-more"]
async fn a_sampled_entry_gets_one_span_from_its_enqueue_with_its_failures() {
    for protocol in ["http/protobuf", "grpc"] {
        let (db, collector) = (Db::new().await, Collector::start("detailed"));
        let endpoint = Endpoint::start(async |call: Call| match call.header("outbox-attempt") {
            "1" => (axum::http::StatusCode::INTERNAL_SERVER_ERROR, "an echo"),
            _ => (axum::http::StatusCode::OK, ""),
        })
        .await;
        db.configure("retry_delay => '0'").await;
        db.sql(blocks(&page("docs/how-to/traces.md")).next().unwrap().1)
            .await;
        db.sql("UPDATE outbox._message SET created_at = '2020-06-15 12:00Z'")
            .await;
        for traceparent in [
            format!("00-{TRACE}-{PARENT}-00"),
            format!("00-{}-{PARENT}-01", "é".repeat(16)),
            "".into(),
        ] {
            enqueue(&db, 1, &traceparent).await;
        }
        let url = if protocol == "grpc" {
            &collector.grpc_url
        } else {
            &collector.http_url
        };
        let mut relay = start(&db, &endpoint, url, protocol);
        db.until_drained().await;
        until("the span", || collector.printed().contains("SpanLink")).await;
        relay.stop().await;

        let printed = collector
            .printed()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        for part in [
            "service.name: Str(outbox-relay)",
            &format!("Trace ID : {TRACE} Parent ID : {PARENT}"),
            "Name : send orders Kind : Client",
            "Start time : 2020-06-15",
            "messaging.destination.name: Str(orders)",
            "outbox.attempt: Int(2)",
            "outbox.reason: Str(HTTP 500 Internal Server Error)",
        ] {
            assert_has(&printed, part);
        }
        assert_eq!(printed.matches("Span #").count(), 1);
        assert!(!printed.contains("echo") && !printed.contains("order-42"));
        let sent = endpoint
            .calls()
            .into_iter()
            .find(|call| call.key() == "order-42")
            .unwrap();
        assert_eq!(
            sent.header("traceparent"),
            format!("00-{TRACE}-{PARENT}-01")
        );
    }
}

#[tokio::test]
async fn a_collector_that_hangs_is_down_or_is_mistyped_holds_up_nothing() {
    let (hanging, _gate) = Endpoint::gated().await;
    let nowhere = format!("http://127.0.0.1:{}", free_port());
    for (collector, protocol, entries, logged) in [
        (&hanging.url, "http/protobuf", 3000, "started"),
        (&nowhere, "grpc", 10, "cannot export spans"),
        (&nowhere, "udp", 10, "the protocol must be"),
    ] {
        let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
        enqueue(&db, entries, &format!("00-{TRACE}-{PARENT}-01")).await;
        let mut relay = start(&db, &endpoint, collector, protocol);
        db.until_drained().await;
        relay.until_logged(logged).await;
        relay.stop().await;
    }
    assert_eq!(hanging.calls()[0].path, "/v1/traces");
}
