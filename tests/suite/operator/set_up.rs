//! The API is on only when the settings say where a person's rights are.

use outbox_tests::harness::*;

use crate::examples::docs::{blocks, page};

async fn check(settings: &str) -> Run {
    let file = scratch("check").join("relay.toml");
    std::fs::write(&file, settings).unwrap();
    let arguments =
        format!("check --config {file:?} --listen 127.0.0.1:1 --kafka-brokers 127.0.0.1:1");
    cli("postgres://127.0.0.1:1/shop", &arguments).await
}

#[tokio::test]
async fn without_rights_claim_check_fails_and_run_delivers_with_the_api_off() {
    let admin = "[admin]\nissuer = 'http://127.0.0.1:1'\naudience = 'outbox'";
    assert_has(
        &check(admin).await.exits(1).errors,
        "rights_claim is missing",
    );

    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let relay = Relay::http(&db, &endpoint.url, admin).await;
    db.enqueue("a").await;
    db.until_drained().await;
    assert_has(&relay.log(), "rights_claim is missing");
    assert_eq!(relay.get("/admin/outbox/stats").await.0, 404);
}

#[tokio::test]
async fn the_manuals_set_up_for_each_provider_is_valid_and_trusts_no_scope() {
    let page = page("docs/how-to/console.md");
    let set_ups: Vec<_> = blocks(&page)
        .filter(|(language, _)| *language == "toml")
        .collect();
    assert_eq!(set_ups.len(), 3);
    for (_, settings) in set_ups {
        check(settings).await.exits(0);
        assert!(!settings.contains("rights_claim = \"scope\""));
    }
}
