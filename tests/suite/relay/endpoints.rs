//! A relay follows customers' endpoints with no file and no signal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use outbox_tests::harness::*;
use standardwebhooks::Webhook;

pub const ON_LOOPBACK: &str = "[endpoints]\nallowed_networks = ['127.0.0.1/32']\n";
const OLD: &str = "whsec_dGhlLW9sZC1zZWNyZXQtb2YtYWNtZQ==";
const NEW: &str = "whsec_dGhlLW5ldy1zZWNyZXQtb2YtYWNtZQ==";

/// Sets the endpoint and enqueues an entry for it, in one transaction.
pub async fn set_and_enqueue(db: &Db, name: &str, url: &str, secrets: &str) {
    db.sql(&format!(
        "SELECT outbox.set_endpoint('{name}', '{url}', '{{{secrets}}}');
         SELECT outbox.enqueue('t', '\"{name}\"', 'k', destination => '{name}')"
    ))
    .await;
}

async fn start(db: &Db, more: &str) -> Relay {
    Relay::start(&db.url_as("worker").await, &format!("{ON_LOOPBACK}{more}")).await
}

#[tokio::test]
async fn the_next_entry_follows_each_change_of_url_and_secrets() {
    let (db, customer) = (Db::new().await, Endpoint::accepting().await);
    let relay = start(&db, "headers = { User-Agent = 'shop', X-Plan = 'any' }").await;
    let steps = [
        ("/a", OLD.to_owned(), [true, false]),
        ("/a", format!("{OLD},{NEW}"), [true, true]),
        ("/b", NEW.to_owned(), [false, true]),
    ];
    db.sql(r#"SELECT outbox.set_endpoint('acme', 'http://unused.invalid/', NULL, '{"x-plan": "gold"}')"#)
        .await;
    for (path, secrets, expected) in steps {
        set_and_enqueue(&db, "acme", &format!("{}{path}", customer.url), &secrets).await;
        db.until_drained().await;
        let call = customer.calls().pop().unwrap();
        let verifies = |secret| {
            let webhook = Webhook::new(secret).unwrap();
            webhook.verify(&call.body, &call.headers).is_ok()
        };
        assert_eq!((&*call.path, [OLD, NEW].map(verifies)), (path, expected));
        assert_eq!(
            [call.header("user-agent"), call.header("x-plan")],
            ["shop", "gold"]
        );
    }
    assert_eq!(customer.calls().len(), 3);
    assert!(!relay.log().contains("WARN"), "{}", relay.log());
}

#[tokio::test]
async fn a_name_that_passes_from_customer_to_customer_never_mixes_them_up() {
    let (db, customers) = (Db::new().await, Endpoint::accepting().await);
    let _relays = [start(&db, "").await, start(&db, "").await];
    for n in 0..30 {
        db.sql(&format!(
            "SELECT outbox.remove_endpoint('acme'), outbox.set_endpoint('acme', '{}/{n}');
             SELECT outbox.enqueue('t', '{n}', destination => 'acme') FROM generate_series(1, 50)",
            customers.url
        ))
        .await;
        let has_one = || {
            customers
                .calls()
                .iter()
                .any(|call| call.text() == n.to_string())
        };
        until("a call to the new customer", has_one).await;
    }
    db.until("SELECT count(*) FROM outbox.pending", "0").await;
    for call in customers.calls() {
        assert_eq!(call.path, format!("/{}", call.text()));
    }
}

#[tokio::test]
async fn a_410_disables_at_once_and_a_resume_delivers_what_waited() {
    let (db, status) = (Db::new().await, Arc::new(AtomicU16::new(410)));
    let answer = status.clone();
    let customer = Endpoint::with_status(move |_| answer.load(SeqCst)).await;
    let relay = start(&db, "").await;
    set_and_enqueue(&db, "acme", &customer.url, OLD).await;
    let shop = Session::connect(&db.url_as("endpoints").await).await;
    shop.until(
        "SELECT pending, summary FROM outbox.endpoints",
        "1|disabled after HTTP 410 Gone; nothing is sent until it is resumed",
    )
    .await;
    relay.until_logged("an endpoint is disabled").await;
    status.store(200, SeqCst);
    shop.sql("SELECT outbox.configure('acme', paused => false)")
        .await;
    shop.until(
        "SELECT pending, state, failing_since FROM outbox.endpoints",
        "0|flowing|",
    )
    .await;
}

#[tokio::test]
async fn customers_in_trouble_hold_up_nobody_and_raise_no_alarm() {
    let db = Db::new().await;
    let (healthy, (hanging, _gate)) = (Endpoint::accepting().await, Endpoint::gated().await);
    let echoing = Endpoint::start(async |call: Call| {
        let echo = format!("{} {} is wrong", call.header("authorization"), call.path);
        (axum::http::StatusCode::UNPROCESSABLE_ENTITY, echo)
    })
    .await;
    let relay = start(&db, "timeout = '1 hour'\ndisable_after = '1 hour'").await;
    let token = "hunter2-hunter2-hunter2";
    db.sql(&format!(
        r#"SELECT outbox.set_endpoint('echoing', '{}/{token}', NULL, '{{"Authorization": "Bearer {token}!"}}'),
                  outbox.enqueue('t', '1', destination => 'echoing')"#,
        echoing.url
    ))
    .await;
    for (name, url) in [
        ("down", format!("http://127.0.0.1:{}/{token}", free_port())),
        ("hanging", hanging.url.clone()),
        ("mistyped", "http://127.0.0.300/".into()),
    ] {
        set_and_enqueue(&db, name, &url, OLD).await;
    }
    db.sql("SELECT count(outbox.enqueue('t', '1', destination => 'hanging')) FROM generate_series(1, 1000)")
        .await;
    hanging.until_calls(8).await;
    set_and_enqueue(&db, "healthy", &healthy.url, OLD).await;
    db.until(
        "SELECT destination, state FROM outbox.endpoints WHERE destination <> 'hanging' ORDER BY 1",
        "down|down echoing|refused healthy|flowing mistyped|down",
    )
    .await;
    assert_eq!(hanging.calls().len(), 8);

    assert_eq!(relay.get("/readyz").await.0, 200);
    for series in [
        r#"outbox_outage{destination="(endpoints)"} 0"#,
        r#"outbox_blocked{destination="(endpoints)"} 1"#,
        r#"outbox_oldest_pending_age_seconds{destination="(endpoints)"} 0"#,
        r#"outbox_blocks_total{destination="(endpoints)",cause="permanent"} 1"#,
    ] {
        relay.until_page_has("/metrics", series).await;
    }
    assert!(!relay.get("/metrics").await.1.contains("healthy"));
    let shown = [
        relay.log(),
        db.sql("SELECT last_failure FROM outbox.entries UNION ALL SELECT e::text FROM outbox.endpoints e").await,
    ];
    assert_has(&shown[1], "Bearer [secret]");
    assert!(
        !shown[0].contains("ERROR") && !shown.concat().contains("hunter2"),
        "{shown:?}"
    );

    // Without the lock, a report that has already read the old time would write it back.
    db.sql(
        "BEGIN; LOCK outbox._endpoint_failure IN EXCLUSIVE MODE;
         UPDATE outbox._endpoint_failure SET since = since - interval '1 hour'; COMMIT",
    )
    .await;
    db.until(
        "SELECT destination FROM outbox.endpoints WHERE paused ORDER BY 1",
        "down mistyped",
    )
    .await;
}

#[tokio::test]
async fn more_endpoints_than_max_active_take_turns() {
    let db = Db::new().await;
    let (healthy, (hanging, _gate)) = (Endpoint::accepting().await, Endpoint::gated().await);
    for name in ["a", "b", "c"] {
        set_and_enqueue(&db, name, &hanging.url, OLD).await;
    }
    let _relay = start(&db, "max_active = 2\ntimeout = '1s'").await;
    hanging.until_calls(2).await;
    for n in 0..20 {
        set_and_enqueue(&db, &format!("healthy-{n}"), &healthy.url, OLD).await;
    }
    db.until("SELECT pending FROM outbox.endpoint_totals", "3")
        .await;
    for name in ["\"a\"", "\"b\"", "\"c\""] {
        until(name, || {
            hanging.calls().iter().any(|call| call.text() == name)
        })
        .await;
    }
}

#[tokio::test]
async fn status_and_doctor_have_one_line_for_all_endpoints() {
    let db = Db::new().await;
    let nowhere = format!("http://127.0.0.1:{}/", free_port());
    for name in ["acme", "other"] {
        set_and_enqueue(&db, name, &nowhere, OLD).await;
    }
    let doctor = cli(&db.url, "doctor").await.exits(3).out;
    assert_has(&doctor, "Start a relay with [endpoints]");
    let _relay = start(&db, "").await;
    db.until("SELECT down FROM outbox.endpoint_totals", "2")
        .await;
    let (status, doctor) = (
        cli(&db.url, "status").await,
        cli(&db.url, "doctor").await.exits(0),
    );
    assert_has(&status.out, "(endpoints)");
    assert_has(&doctor.out, "2 in all, of which");
    assert!(!status.out.contains("acme") && !doctor.out.contains("acme"));
}

#[tokio::test]
async fn a_reload_begins_and_ends_serving_endpoints() {
    let (db, customer) = (Db::new().await, Endpoint::accepting().await);
    let relay = Relay::http(&db, &customer.url, "").await;
    let own = format!("destinations.default.http.url = '{}'\n", customer.url);
    set_and_enqueue(&db, "acme", &customer.url, OLD).await;
    relay.reload(&format!("{own}{ON_LOOPBACK}")).await;
    db.until_drained().await;
    let series = r#"outbox_outage{destination="(endpoints)"}"#;
    relay.until_page_has("/metrics", series).await;
    relay.reload(&own).await;
    assert!(!relay.get("/metrics").await.1.contains(series));
}

#[tokio::test]
async fn the_section_takes_no_url_or_credential_and_names_each_mistake() {
    let file = scratch("endpoints").join("relay.toml");
    for (line, cause) in [
        ("url = 'http://a/'", "unknown field `url`"),
        ("bearer_token = 'x'", "unknown field `bearer_token`"),
        ("headers.Authorization = 'x'", "would go to every customer"),
        (
            "allowed_networks = ['10.2.0.7']",
            "one address as 10.2.0.7/32",
        ),
        ("disable_after = 'never'", "line 2"),
        ("concurrency = 0", "concurrency must be between"),
        ("done_statuses = [99]", "not between 200 and 599"),
    ] {
        std::fs::write(&file, format!("[endpoints]\n{line}")).unwrap();
        let refusal = cli("", &format!("check --config {file:?}")).await.exits(1);
        assert_has(&refusal.errors, cause);
    }
    std::fs::write(
        &file,
        "\u{feff}[endpoints]\r\ndisable_after = \"3 days\"\r\n",
    )
    .unwrap();
    cli("", &format!("check --config {file:?}")).await.exits(0);
}

#[tokio::test]
async fn a_report_that_the_relay_may_no_longer_make_holds_up_no_other() {
    let db = Db::new().await;
    let ((slow, gate), gone) = (
        Endpoint::gated().await,
        Endpoint::with_status(|_| 410).await,
    );
    let role = db.new_role("").await;
    set_and_enqueue(&db, "a", &slow.url, OLD).await;
    db.sql(&format!(
        "SELECT outbox.set_endpoint('b', '{}');
         SELECT outbox.allow('{role}', 'worker', name) FROM unnest('{{a, b}}'::text[]) name",
        gone.url
    ))
    .await;
    let _relay = Relay::start(&db.url_of(&role), ON_LOOPBACK).await;
    db.until("SELECT sum(leased) FROM outbox.stats", "1").await;
    db.sql(&format!("SELECT outbox.disallow('{role}', 'worker', 'a')"))
        .await;
    gate.add_permits(1);
    slow.until_calls(1).await;
    set_and_enqueue(&db, "b", &gone.url, OLD).await;
    db.until(
        "SELECT paused FROM outbox.destinations WHERE destination = 'b'",
        "t",
    )
    .await;
}
