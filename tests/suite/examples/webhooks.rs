//! The how-to's service and receiver work together, each with the rights that it is told to have.

use outbox_tests::harness::*;
use serde_json::{Value, json};

use super::docs::{blocks, page};
use crate::relay::endpoints::ON_LOOPBACK;

#[tokio::test]
async fn the_receiver_verifies_the_services_events_across_a_rotation() {
    let (db, page, port, receiver_port) = (
        Db::new().await,
        page("docs/how-to/webhooks.md"),
        free_port(),
        free_port(),
    );
    let role = db.new_role("").await;
    let steps: Vec<_> = blocks(&page)
        .filter(|(language, _)| *language == "sql")
        .collect();
    db.sql(&steps[0].1.replace("'shop'", &format!("'{role}'")))
        .await;
    db.sql(&format!("GRANT CREATE ON SCHEMA public TO {role}"))
        .await;
    let mut service = Process::start(
        python("clients/python/webhook_service.py")
            .env("DATABASE_URL", db.url_of(&role))
            .env("PORT", port.to_string()),
    );
    service.await_port(port);
    let call = async |method: &str, path: &str, body: Value| -> Value {
        let url = format!("http://127.0.0.1:{port}/acme{path}");
        let request = reqwest::Client::new().request(method.parse().unwrap(), url);
        request
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    };

    let refusal = call("PUT", "", json!({ "url": "acme.invalid" })).await;
    assert_has(&refusal.to_string(), "must start with https://");
    let added = call(
        "PUT",
        "",
        json!({ "url": format!("http://127.0.0.1:{receiver_port}/") }),
    )
    .await;
    let mut receiver = Process::start(
        python("clients/python/webhook_receiver.py")
            .env("WEBHOOK_SECRET", added["secret"].as_str().unwrap())
            .env("PORT", receiver_port.to_string()),
    );
    receiver.await_port(receiver_port);
    let _relay = Relay::start(&db.url_as("worker").await, ON_LOOPBACK).await;
    // The receiver's secret is the newest, then the one before, and then no longer in use.
    for expected in ["done|", "done|", "open|HTTP 401 Unauthorized"] {
        call("POST", "/order", json!({ "cart": "a" })).await;
        db.until(
            "SELECT status, last_failure FROM outbox.entries ORDER BY id DESC LIMIT 1",
            expected,
        )
        .await;
        call("POST", "/rotate", Value::Null).await;
    }
    assert_has(&receiver.log(), "'order': 2");
    Session::connect(&db.url_of(&role))
        .await
        .sql(steps[1].1)
        .await;
}
