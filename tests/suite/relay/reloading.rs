//! Changing a running relay.

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn reloads_under_load_lose_and_reorder_nothing() {
    let (db, endpoint) = (
        Db::new().await,
        Endpoint::start(async |_| pause(10).await).await,
    );
    let settings = |round| {
        format!(
            "database_connections = {}\ndestinations.default.http.url = '{}/{round}'",
            2 + round / 2,
            endpoint.url
        )
    };
    db.enqueue_many("t", 3000, "n % 10").await;
    let relay = Relay::start(&db.url, &settings(0)).await;
    for round in 1..6 {
        endpoint.until_calls(200 * round).await;
        relay.reload(&settings(round)).await;
    }
    db.until_drained().await;
    assert_complete_and_ordered(of_calls(&endpoint.accepted()), 3000);
    db.enqueue("last").await;
    db.until_drained().await;
    assert_eq!(endpoint.calls().last().unwrap().path, "/5");
}

#[tokio::test]
async fn a_reload_adds_and_removes_destinations_and_a_bad_file_changes_nothing() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let serving = |name| format!("destinations.{name}.http.url = '{}'\n", endpoint.url);
    db.sql(
        "SELECT outbox.create_destination('new'), outbox.enqueue('t', '1', destination => 'new')",
    )
    .await;
    let relay = Relay::start(&db.url, &serving("default")).await;
    for bad in ["destinations = [", "log_level = 'loud'"] {
        relay.reload(&(serving("new") + bad)).await;
    }
    assert_eq!(
        relay
            .log()
            .matches("cannot reload; nothing was changed")
            .count(),
        2
    );
    assert_has(
        &relay.get("/metrics").await.1,
        "outbox_config_last_reload_successful 0",
    );
    db.enqueue("k").await;
    db.until("SELECT destination FROM outbox.pending", "new")
        .await;

    relay.reload(&serving("new")).await;
    relay
        .until_page_has("/metrics", "outbox_config_last_reload_successful 1")
        .await;
    db.until_drained().await;
    assert_has(
        &relay.get("/readyz").await.1,
        r#""destinations":{"new":"up"}"#,
    );
    assert!(
        !relay
            .get("/metrics")
            .await
            .1
            .contains(r#"outbox_outage{destination="default"}"#)
    );
}

#[tokio::test]
async fn a_secret_is_read_again_when_its_file_changes() {
    let db = Db::new().await;
    let endpoint = Endpoint::with_status(|call| {
        if call.header("authorization") == "Bearer new" {
            200
        } else {
            401
        }
    })
    .await;
    let file = scratch("secret").join("token");
    std::fs::write(&file, "old").unwrap();
    db.enqueue("a b").await;
    let relay = Relay::http(&db, &endpoint.url, &format!("bearer_token.file = {file:?}")).await;
    relay.until_page_has("/readyz", r#""default":"down""#).await;
    assert_eq!(
        [
            relay.get("/readyz").await.0,
            relay.get("/readyz/relay").await.0
        ],
        [503, 200]
    );
    std::fs::remove_file(&file).unwrap();
    relay.until_logged("cannot use a changed file").await;
    std::fs::write(&file, "new\n").unwrap();
    db.until_drained().await;
}

#[tokio::test]
async fn a_dropped_destination_is_reported_and_the_rest_are_served() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let settings = ["default", "gone"]
        .map(|name| format!("destinations.{name}.http.url = '{}'\n", endpoint.url))
        .concat();
    db.sql("SELECT outbox.create_destination('gone')").await;
    let mut relay = Relay::start(&db.url, &settings).await;
    db.sql("SELECT outbox.drop_destination('gone')").await;
    for _ in 0..2 {
        relay
            .until_page_has("/readyz", r#"{"default":"up","gone":"down"}"#)
            .await;
        relay
            .until_logged(r#"destination \"gone\" does not exist"#)
            .await;
        db.enqueue("k").await;
        db.until_drained().await;
        relay = Relay::start(&db.url, &settings).await;
    }
    db.sql(
        "SELECT outbox.create_destination('gone'), outbox.enqueue('t', '1', destination => 'gone')",
    )
    .await;
    db.until_drained().await;
    relay.until_page_has("/readyz", r#""ready":true"#).await;
}

#[tokio::test]
async fn check_needs_no_secret_and_no_server() {
    let file = scratch("check").join("relay.toml");
    let valid = "databases.eu = { url = 'postgres://relay@127.0.0.1:1/shop', password.env = 'UNSET' }
                 [destinations]
                 a.http = { url.file = '/absent', signing_secrets = [{ env = 'UNSET' }], ca_file = '/absent' }
                 b.kafka = { brokers = '127.0.0.1:1', properties.'sasl.password'.env = 'UNSET' }
                 c.amqp.url.env = 'UNSET'
                 d.sqs.queue_url = 'https://sqs.eu-west-1.amazonaws.com/123456789012/mail.fifo'\n";
    let check = async |text: String| {
        std::fs::write(&file, text).unwrap();
        cli("", &format!("check --config {file:?}")).await
    };
    check(valid.into()).await.exits(0);
    for (wrong, message) in [
        (
            valid.replace("sasl.password", "sasl.pasword"),
            "sasl.pasword",
        ),
        (
            valid.replace("/shop", "/shop?sslmod=require"),
            "databases.eu.url",
        ),
        (
            valid.replace("databases.eu", "databases.'e u'"),
            "only letters",
        ),
        (
            format!("database_url = 'host=a'\n{valid}"),
            "set only one kind",
        ),
        (
            format!("{valid}e.nats.url = 'http://relay:hunter2@nats'"),
            "destinations.e.nats: url must be",
        ),
        (
            format!("{valid}e.amqp.url = 'rabbit://relay:hunter2@rabbit'"),
            "destinations.e.amqp: url must be",
        ),
        (
            format!("{valid}e.sqs.queue_url = 'http://127.0.0.1:1/q'"),
            "region is missing",
        ),
        (
            format!("{valid}e.http.url = 'http://host/{{id}}'"),
            "placeholders",
        ),
    ] {
        let errors = check(wrong).await.exits(1).errors;
        assert_has(&errors, message);
        assert!(!errors.contains("hunter2"), "{errors}");
    }
}

#[tokio::test]
async fn a_mistake_in_one_destinations_settings_takes_down_only_that_one() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let token = scratch("secret").join("token");
    db.sql(
        "SELECT outbox.create_destination(name), outbox.enqueue('t', '1', destination => name)
         FROM unnest('{mistyped, secretless}'::text[]) name",
    )
    .await;
    let fine = format!("destinations.default.http.url = '{}'\n", endpoint.url);
    let all = format!(
        "{fine}destinations.mistyped.http.url = 'htp://host'
         destinations.secretless.http = {{ url = '{}', bearer_token.file = {token:?} }}",
        endpoint.url
    );
    let reloaded = Relay::start(&db.url, &fine).await;
    reloaded.reload(&all).await;
    let down = r#"{"default":"up","mistyped":"down","secretless":"down"}"#;
    reloaded.until_page_has("/readyz", down).await;
    drop(reloaded);

    let restarted = Relay::start(&db.url, &all).await;
    restarted.until_page_has("/readyz", down).await;
    db.enqueue("k").await;
    db.until(
        "SELECT pending, state, outage_reason ~ 'http: url|cannot read' FROM outbox.stats ORDER BY destination",
        "0|flowing| 1|down|t 1|down|t",
    )
    .await;
    std::fs::write(&token, "mended").unwrap();
    db.until("SELECT destination FROM outbox.pending", "mistyped")
        .await;
}

#[tokio::test]
async fn a_missing_secret_of_one_database_stops_no_other() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let settings = format!(
        "databases.fine.url = '{}'\ndatabases.wrong.url.file = '/absent'\ndestinations.default.http.url = '{}'",
        db.url, endpoint.url
    );
    let relay = Relay::start("", &settings).await;
    relay.until_logged("cannot read /absent").await;
    db.enqueue("k").await;
    db.until_drained().await;
}
