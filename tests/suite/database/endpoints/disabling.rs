//! An endpoint that only fails is called less often, and is disabled in the end.

use outbox_tests::harness::*;

use super::setting::add;

const STATE: &str = "SELECT state FROM outbox.stats WHERE destination = 'acme'";
const DUE: &str = "SELECT destination FROM outbox.follow_endpoints(timeout => '0')";

async fn report(db: &Db, arguments: &str) -> String {
    db.sql(&format!(
        "SELECT outbox.report_endpoint('acme', revision, {arguments}) FROM outbox._endpoint"
    ))
    .await
}

async fn let_pass(db: &Db, time: &str) {
    db.sql(&format!(
        "UPDATE outbox._endpoint_failure SET since = since - interval '{time}'"
    ))
    .await;
}

#[tokio::test]
async fn three_days_of_nothing_but_failure_disable_an_endpoint_until_it_is_resumed() {
    let db = Db::new().await;
    add(&db, "acme", 1).await;
    let failure = "'HTTP 500 Internal Server Error: an echo'";
    report(&db, failure).await;
    let_pass(&db, "2 days").await;
    report(&db, "NULL").await;
    report(&db, failure).await;
    let_pass(&db, "2 days").await;
    assert_eq!(report(&db, failure).await, "f");
    let_pass(&db, "1 day").await;

    let operator = db.begin().await;
    operator.sql("SELECT outbox.set_ttl('acme', NULL)").await;
    assert_eq!(report(&db, failure).await, "f");
    operator.sql("ROLLBACK").await;
    assert_eq!(report(&db, failure).await, "t");
    db.expect(STATE, "paused").await;
    let reason = db
        .sql("SELECT reason FROM outbox.audit WHERE command = 'pause'")
        .await;
    assert_has(&reason, "disabled after nothing but failure since");
    assert!(!reason.contains("echo"), "{reason}");

    db.sql("SELECT outbox.configure('acme', paused => false)")
        .await;
    db.sql("UPDATE outbox._endpoint_failure SET last_at = last_at - interval '1 minute'")
        .await;
    assert_eq!(report(&db, failure).await, "f");
    db.expect(DUE, "acme").await;
}

#[tokio::test]
async fn an_endpoint_that_is_down_gets_a_break_which_a_new_url_ends() {
    let db = Db::new().await;
    add(&db, "acme", 1).await;
    report(&db, "'no connection', true").await;
    let_pass(&db, "1 day").await;
    report(&db, "'no connection', true").await;
    db.expect(DUE, "").await;
    db.expect(STATE, "down").await;
    db.expect(
        "SELECT next_call_at - last_at FROM outbox._endpoint_failure",
        "00:01:00",
    )
    .await;

    let former = db.sql("SELECT revision FROM outbox._endpoint").await;
    db.sql("SELECT outbox.set_endpoint('acme', 'http://b/')")
        .await;
    let late = format!("SELECT outbox.report_endpoint('acme', '{former}', 'HTTP 410', true, '0')");
    db.expect(&late, "f").await;
    db.expect(DUE, "acme").await;
    db.expect(STATE, "flowing").await;
}

#[tokio::test]
async fn two_failures_with_four_quiet_days_between_them_disable_nothing() {
    let db = Db::new().await;
    add(&db, "acme", 1).await;
    report(&db, "'HTTP 422'").await;
    db.sql("UPDATE outbox._endpoint_failure SET (since, last_at) = (now() - interval '4 days', now() - interval '4 days')").await;
    assert_eq!(report(&db, "'HTTP 503'").await, "f");
}
