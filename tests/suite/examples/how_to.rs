//! The examples of the how-to pages do what the pages say.

use outbox_tests::harness::*;

use super::docs::{blocks, page};

/// The page's blocks in that language.
fn examples(name: &str, wanted: &str) -> Vec<String> {
    let page = page(&format!("docs/how-to/{name}.md"));
    let blocks = blocks(&page).filter(|(language, _)| *language == wanted);
    blocks.map(|(_, block)| block.into()).collect()
}

#[tokio::test]
async fn roles_get_their_access() {
    let db = Db::new().await;
    for role in ["shop", "relay", "on_call", "grafana", "billing_team"] {
        _ = db.attempt(&format!("CREATE ROLE {role}")).await;
    }
    db.sql(&examples("access", "sql").concat()).await;
    db.expect(
        "SELECT * FROM outbox.permissions ORDER BY role",
        "billing_team|operator|billing on_call|operator| relay|worker| shop|writer|",
    )
    .await;
}

#[tokio::test]
async fn a_reminder_is_moved_and_called_off_and_a_code_expires() {
    let db = Db::new().await;
    db.sql(&examples("schedule", "sql").concat()).await;
    db.expect(
        "SELECT status, expires_at IS NOT NULL FROM outbox.entries ORDER BY id",
        "discarded|f discarded|f open|t",
    )
    .await;
}

#[tokio::test]
async fn subscribers_get_the_history_and_a_backfill() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('orders', '1', 'order-42', 'order.paid')")
        .await;
    for example in examples("subscriptions", "sql") {
        db.sql(&example).await;
    }
    db.until(
        "SELECT outbox.housekeep(); SELECT destination FROM outbox.pending ORDER BY 1",
        "archive default partner",
    )
    .await;
}

#[tokio::test]
async fn urgent_mail_passes_the_bulk_and_a_payment_has_its_own_retries() {
    let (db, mail) = (Db::new().await, Endpoint::accepting().await);
    let billing = Endpoint::with_status(|_| 500).await;
    db.sql("CREATE TABLE readers AS SELECT generate_series(1, 10000) AS id")
        .await;
    db.sql(&examples("separate-traffic", "sql").concat()).await;
    let settings = examples("separate-traffic", "toml")
        .concat()
        .replace("https://mail.example/send", &mail.url)
        .replace("https://billing.example/events", &billing.url);
    let _relay = Relay::start(&db.url, &settings).await;
    db.until(
        "SELECT destination, pending > 0, blocked FROM outbox.stats ORDER BY 1",
        "bulk|t|0 default|f|0 payments|f|1",
    )
    .await;
    assert_eq!(billing.calls().len(), 3);
}

#[tokio::test]
async fn a_staging_copy_has_nothing_to_send_and_no_secret() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.set_endpoint('acme', 'https://acme.example/', '{whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw}');
         SELECT outbox.create_destination('partner');
         SELECT outbox.enqueue('t', '1', destination => destination) FROM outbox.destinations",
    )
    .await;
    db.sql(&examples("backups", "sql").concat()).await;
    db.expect(
        "SELECT count(outbox.enqueue('t', '2', destination => name)) FROM unnest('{acme,default,partner}'::text[]) name",
        "2",
    )
    .await;
    db.expect(
        "SELECT id FROM outbox.destinations, outbox.claim(destination)",
        "",
    )
    .await;
    db.expect("SELECT url, signing_secrets FROM outbox._endpoint", "|{}")
        .await;
}

#[tokio::test]
async fn the_settings_for_production_are_valid() {
    let file = scratch("production").join("relay.toml");
    std::fs::write(&file, &examples("run-in-production", "toml")[0]).unwrap();
    cli("", &format!("check --config {file:?}")).await.exits(0);
}
