//! The console, in a real Chromium. Screenshots of every page are left in `target/screenshots`.

use std::process::Command;

use outbox_tests::harness::*;

use super::stage::{FIRST, Stage, with_blocked_entries};

async fn browse(mode: &str, url: &str) {
    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/console.js"))
        .args([mode, url])
        .arg(target().join("screenshots"));
    Run::of(node).await.exits(0);
}

#[tokio::test]
async fn a_person_signs_in_reopens_a_blocked_entry_and_sees_it_delivered() {
    let stage = Stage::start().await;
    browse("sign-in", &stage.api).await;
    assert_eq!(
        stage
            .endpoint
            .calls()
            .iter()
            .filter(|call| call.key() == "order-1")
            .count(),
        2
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
async fn the_local_console_opens_once_and_takes_no_request_without_its_token() {
    let db = with_blocked_entries().await;
    let mut console = Process::start(relay_command().args([
        "console",
        "--database-url",
        &db.url_as("outbox_operator").await,
    ]));
    console.await_start(|console| console.log().contains("works once"));
    let link = console.log().lines().next().unwrap().to_owned();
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
    browse("link", &link).await;
    db.expect(
        "SELECT actor, reason, count(*) FROM outbox.audit WHERE action = 'discard' GROUP BY 1, 2",
        "tester|obsolete|3",
    )
    .await;
}
