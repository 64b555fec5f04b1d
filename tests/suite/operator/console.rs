//! The console, in a real Chromium. Screenshots of every page are left in `target/quick/screenshots`.

use std::process::Command;

use outbox_tests::harness::*;

use super::stage::{AUDIENCE, FIRST, Provider, Stage, with_blocked_entries};
use crate::relay::endpoints::{ON_LOOPBACK, set_and_enqueue};

async fn browse(scenario: &str, url: &str, db: &Db) {
    let mut node = Command::new("node");
    node.arg(repository().join(format!("tests/suite/browser/{scenario}.js")))
        .args([url, &db.url])
        .arg(target().join("screenshots"));
    Run::of(node).await.exits(0);
}

/// With its link.
async fn local_console(db: &Db) -> (Process, String) {
    let url = db.url_as("operator").await;
    let mut console = Process::start(relay_command().args(["console", "--database-url", &url]));
    console.await_start(|console| console.log().contains("works once"));
    let link = console.log().lines().next().unwrap().to_owned();
    (console, link)
}

#[tokio::test]
async fn only_a_missing_right_is_blamed_on_the_consoles_user() {
    let db = Db::new().await;
    let refused = cli(&db.url_as("writer").await, "console").await;
    assert!(refused.errors.contains("needs"), "{}", refused.errors);

    db.sql("ALTER VIEW outbox.audit RENAME TO mislaid").await;
    let failed = cli(&db.url, "console").await;
    assert!(failed.errors.contains("outbox.audit"), "{}", failed.errors);
    assert!(!failed.errors.contains("needs"), "{}", failed.errors);
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn pages_and_actions_stay_true_with_a_slow_or_failing_api_and_a_second_operator() {
    let db = with_blocked_entries().await;
    let (_console, link) = local_console(&db).await;
    browse("adversity", &link, &db).await;
    db.expect("SELECT count(discarded_at) FROM outbox.entries", "0")
        .await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn nothing_misleads_at_the_edges() {
    let db = with_blocked_entries().await;
    let (_console, link) = local_console(&db).await;
    browse("edges", &link, &db).await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_brokers_outage_and_a_refusing_receiver_come_first() {
    let (db, endpoint) = (Db::new().await, Endpoint::with_status(|_| 422).await);
    let mut kafka = Kafka::start(KafkaOptions::default());
    let topic = kafka.topic().await;
    db.sql("SELECT outbox.create_destination('picky'), outbox.create_destination('idle')")
        .await;
    let settings = format!(
        "destinations.default.kafka = {{ brokers = '{}', timeout = '2s' }}
         destinations.picky.http.url = '{url}'
         destinations.idle.http.url = '{url}'",
        kafka.brokers,
        url = endpoint.url
    );
    let _relay = Relay::start(&db.url, &settings).await;
    kafka.kill(0);
    db.enqueue_many(&topic, 3, "n").await;
    db.sql("SELECT outbox.enqueue('t', '1', destination => 'picky') FROM generate_series(1, 5)")
        .await;
    let (_console, link) = local_console(&db).await;
    browse("outage", &link, &db).await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn one_endpoint_is_found_among_many_with_its_state_and_failures() {
    let (db, customer) = (Db::new().await, Endpoint::with_status(|_| 410).await);
    db.sql("SELECT outbox.set_endpoint('+' || n, 'https://' || n || '.invalid/') FROM generate_series(1, 1000) n")
        .await;
    let url = format!("{}/gone/?token=hunter2", customer.url);
    set_and_enqueue(&db, "<b>a/c?me</b>", &url, "").await;
    let _relay = Relay::start(&db.url, ON_LOOPBACK).await;
    let (_console, link) = local_console(&db).await;
    browse("endpoints", &link, &db).await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn rights_come_from_a_claim_behind_tls_and_a_person_can_sign_out() {
    let (db, authority) = (with_blocked_entries().await, Authority::default());
    let (certificate, key) = authority.issue("localhost");
    let (port, console) = (
        free_port(),
        format!("https://localhost:{}/admin/outbox/console/", free_port()),
    );
    let settings = format!(
        "destinations.default.http.url = 'http://127.0.0.1:{}'
         [admin]
         issuer = 'https://localhost:{port}'
         audience = '{AUDIENCE}'
         rights_claim = 'realm_access.roles'
         actor_claim = 'email'
         [admin.console]
         client_id = 'confidential'
         client_secret = 'secret'
         scope = 'outbox:admin'
         parameters = {{ resource = '{AUDIENCE}' }}",
        free_port()
    );
    let mut relay = Relay::spawn(&db.url, &settings, &[("SSL_CERT_FILE", &authority.root())]);
    relay.started().await;
    let _provider = Provider::with(port, &[&console, &certificate, &key, &relay.url]);
    browse("rights", &console, &db).await;
    assert!(!relay.log().contains("rights_claim"));
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn a_person_signs_in_reopens_a_blocked_entry_and_sees_it_delivered() {
    let stage = Stage::start().await;
    browse("incident", &stage.api, &stage.db).await;
    assert_eq!(
        stage
            .endpoint
            .calls()
            .iter()
            .filter(|call| call.key() == "order-1")
            .count(),
        4
    );
    stage
        .db
        .expect(
            "SELECT actor, entry_id FROM outbox.audit WHERE action = 'reopen'",
            &format!("on-call|{FIRST}"),
        )
        .await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn the_local_console_opens_once_and_takes_no_request_without_its_token() {
    let db = with_blocked_entries().await;
    let (_console, link) = local_console(&db).await;
    assert!(link.starts_with("http://127.0.0.1:"));

    let (root, body) = (
        link.split("/console/").next().unwrap(),
        serde_json::json!({ "ids": [FIRST], "reason": "forged" }),
    );
    let forged = reqwest::Client::new()
        .post(format!("{root}/discard"))
        .header("origin", "http://localhost")
        .json(&body)
        .send()
        .await
        .unwrap();
    assert_eq!(
        (
            forged.status().as_u16(),
            forged.headers().get("access-control-allow-origin")
        ),
        (401, None)
    );
    browse("search", &link, &db).await;
    db.expect(
        "SELECT actor, reason, count(*) FROM outbox.audit WHERE action = 'erase' GROUP BY 1, 2",
        "tester|obsolete|3",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn each_database_has_its_own_pages() {
    let (eu, us, file) = (
        with_blocked_entries().await,
        with_blocked_entries().await,
        scratch("settings").join("relay.toml"),
    );
    let settings = format!(
        "[databases]\neu.url = '{}'\nus.url = '{}'\naway.url = 'postgres://127.0.0.1:{}/shop?user=me'",
        eu.url,
        us.url,
        free_port()
    );
    std::fs::write(&file, settings).unwrap();
    let mut console = Process::start(relay_command().args(["console", "--config"]).arg(file));
    console.await_start(|console| console.log().contains("works once"));
    browse("databases", console.log().lines().next().unwrap(), &us).await;
    eu.expect("SELECT blocked FROM outbox.stats", "4").await;
    us.expect("SELECT blocked FROM outbox.stats", "0").await;
}
