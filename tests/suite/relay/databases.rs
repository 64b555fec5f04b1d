//! One relay for many databases and destinations.

use outbox_tests::harness::*;
use serde_json::json;

use crate::{assert_complete_and_ordered, of_records};

fn named(databases: &[(&str, &str)]) -> String {
    databases
        .iter()
        .map(|(name, url)| format!("databases.{name}.url = '{url}'\n"))
        .collect()
}

#[tokio::test]
async fn databases_share_a_sink_and_one_that_is_down_delays_no_other() {
    let (eu, us, late, kafka) = (
        Db::new().await,
        Db::new().await,
        Db::new().await,
        Kafka::shared(),
    );
    let (proxy, topic) = (
        Proxy::to(Postgres::shared().port).await,
        kafka.topic().await,
    );
    proxy.set(Link::Silent);
    let silent = proxy.reroute(&us.url);
    let sink = format!("destinations.default.kafka.brokers = '{}'\n", kafka.brokers);
    let databases = named(&[
        ("eu", &eu.url),
        ("us", &silent),
        ("typo", &format!("{}x", eu.url)),
    ]);
    let relay = Relay::start("", &(databases + &sink)).await;
    for (db, numbers) in [(&eu, "1, 100"), (&us, "101, 200"), (&late, "201, 300")] {
        db.sql(&format!("SELECT outbox.enqueue('{topic}', to_jsonb(n), current_database() || n % 3) FROM generate_series({numbers}) n")).await;
    }
    eu.until_drained().await;
    relay
        .until_page_has(
            "/metrics",
            r#"outbox_pending{database="eu",destination="default"} 0"#,
        )
        .await;
    assert_has(
        &relay.get("/metrics").await.1,
        r#"outbox_database_up{database="us",destination="default"} 0"#,
    );
    let (status, ready) = relay.get("/readyz/relay").await;
    assert_eq!(status, 200);
    assert_has(&ready, r#""us":{"ready":false,"database":"down""#);
    relay
        .until_logged(r#"database="typo"}: cannot use the database"#)
        .await;

    proxy.set(Link::Up);
    relay
        .reload(&(named(&[("eu", &eu.url), ("us", &silent), ("late", &late.url)]) + &sink))
        .await;
    us.until_drained().await;
    late.until_drained().await;
    assert_complete_and_ordered(of_records(&kafka.read(&topic)), 300);
    relay
        .until_page_has(
            "/readyz",
            r#"{"ready":true,"database":"up","destinations":{"default":"up"},"databases""#,
        )
        .await;
    assert!(
        !relay
            .get("/metrics")
            .await
            .1
            .contains(r#"outbox_database_up{database="typo""#)
    );
}

#[tokio::test]
async fn commands_name_the_database() {
    let (eu, us, file) = (
        Db::new().await,
        Db::empty(Postgres::shared(), "").await,
        scratch("settings").join("relay.toml"),
    );
    std::fs::write(&file, named(&[("eu", &eu.url), ("us", &us.url)])).unwrap();
    let run = async |command: &str| cli("", &format!("{command} --config {file:?}")).await;
    assert_has(
        &run("status").await.exits(3).out,
        "us: the outbox is not in this database",
    );
    assert_has(
        &run("install").await.exits(0).out,
        concat!("us: outbox ", env!("CARGO_PKG_VERSION")),
    );
    us.enqueue("k").await;
    let stats = run("status --json").await.exits(0).json();
    assert_eq!(
        json!([
            stats[0]["pending"],
            stats[1]["database"],
            stats[1]["pending"]
        ]),
        json!([0, "us", 1])
    );
    assert_has(
        &run("doctor").await.exits(3).out,
        "us: default: no relay serves it",
    );
    assert_has(
        &run("pause").await.exits(1).errors,
        "name one with --database",
    );
    run("pause --database us").await.exits(0);
    us.expect("SELECT paused FROM outbox.stats", "t").await;
    eu.expect("SELECT paused FROM outbox.stats", "f").await;
}

#[tokio::test]
async fn destinations_with_equal_settings_share_their_clients() {
    let (db, kafka, endpoint) = (
        Db::new().await,
        Kafka::shared(),
        Endpoint::accepting().await,
    );
    let topic = kafka.topic().await;
    db.sql(&format!(
        "SELECT outbox.create_destination('d' || n), outbox.enqueue('{topic}', '1', destination => 'd' || n) FROM generate_series(1, 300) n"
    ))
    .await;
    let section = |n| match n {
        ..=100 => format!("destinations.d{n}.kafka.brokers = '{}'\n", kafka.brokers),
        _ => format!("destinations.d{n}.http.url = '{}/{n}'\n", endpoint.url),
    };
    let relay = Relay::start(&db.url, &(1..=300).map(section).collect::<String>()).await;
    db.until_drained().await;
    assert_eq!(
        (kafka.read(&topic).len(), endpoint.calls().len()),
        (100, 200)
    );
    assert!(
        relay.threads() < 50 && relay.peak_memory() < 100 << 20,
        "{} threads, {} bytes",
        relay.threads(),
        relay.peak_memory()
    );
}
