//! After `remove_endpoint` nothing more is sent, and the name's next owner inherits nothing.

use outbox_tests::harness::*;

use super::setting::add;

const REMOVE: &str = "SELECT outbox.remove_endpoint('acme')";
const STATUSES: &str = "SELECT status FROM outbox.entries ORDER BY id";

#[tokio::test]
async fn whatever_waits_is_discarded_and_nobody_is_waited_for() {
    let db = Db::new().await;
    add(&db, "acme", 0).await;
    db.sql(
        "SET lock_timeout = '3 s';
         SELECT outbox.enqueue('t', '1', key, destination => 'acme') FROM unnest('{done,blocked,leased,blocked}'::text[]) key",
    )
    .await;
    let lease = db.claims("'acme', lease => '1 hour'", &[1, 2, 3, 4]).await;
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{1}}'), outbox.block({lease}, 2, 'no');
         SELECT outbox.enqueue('t', '1', destination => 'acme', not_before => now() + '1 day')"
    ))
    .await;
    let late = db.begin().await;
    late.sql("SELECT outbox.enqueue('t', '1', destination => 'acme')")
        .await;

    db.expect(REMOVE, "t").await;
    db.expect(REMOVE, "f").await;
    assert_has(&db.error("SELECT outbox.claim('acme')").await, "42704");
    db.expect("SELECT * FROM outbox.check()", "").await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect(STATUSES, "done discarded open discarded discarded")
        .await;

    late.sql("COMMIT").await;
    db.sql(&format!("SELECT outbox.extend({lease}, '1 us')"))
        .await;
    db.sql("SELECT outbox.housekeep()").await;
    db.sql("SELECT outbox.housekeep()").await;
    db.expect(STATUSES, &format!("done{}", " discarded".repeat(5)))
        .await;
    db.expect("SELECT count(*) FROM outbox._endpoint", "0")
        .await;
    db.expect("SELECT outbox._endpoints_with_entries()", "{}")
        .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn housekeeping_leaves_an_entry_that_an_application_has_locked() {
    let db = Db::new().await;
    add(&db, "acme", 1).await;
    db.sql("SELECT outbox.enqueue('t', '1', idempotency_key => 'i', destination => 'acme')")
        .await;
    let shop = db.begin().await;
    shop.expect("SELECT outbox.cancel('i', 'acme')", "t").await;
    db.sql(REMOVE).await;
    db.expect("SELECT outbox.housekeep()", "0").await;
    shop.sql("ROLLBACK").await;
    db.expect("SELECT outbox.housekeep()", "2").await;
}

#[tokio::test]
async fn later_calls_of_the_application_do_nothing_and_raise_nothing() {
    let db = Db::new().await;
    let (shop, other) = (db.session().await, db.session().await);
    add(&other, "acme", 1).await;
    let calls = "SELECT outbox.enqueue('t', '1', destination => 'acme'), outbox.enqueue_bytes('t', 'x', destination => 'acme'),
                        outbox.replace('t', '1', idempotency_key => 'i', destination => 'acme'), outbox.cancel('i', 'acme')";
    shop.sql(&format!("BEGIN; {REMOVE}")).await;
    shop.expect(calls, "|||f").await;
    shop.sql("COMMIT").await;
    other.expect(calls, "|||f").await;
    assert_has(
        &db.error("SELECT outbox.enqueue('t', '1', destination => 'never')")
            .await,
        "42704",
    );
    assert_has(
        &db.error("SELECT outbox.remove_endpoint('default')").await,
        "42809",
    );
}

#[tokio::test]
async fn a_name_that_is_used_again_inherits_nothing() {
    for create in [
        "set_endpoint('acme', 'http://b/')",
        "create_destination('acme')",
    ] {
        let db = Db::new().await;
        let (team, enqueue) = (
            db.new_role("").await,
            "SELECT outbox.enqueue('t', '1', idempotency_key => 'i', destination => 'acme')",
        );
        add(&db, "acme", 1).await;
        db.ack(&db.claims("'acme'", &[1]).await).await;
        db.sql(&format!(
            "{enqueue}; SELECT outbox.subscribe('acme'), outbox.allow('{team}', 'operator', 'acme')"
        ))
        .await;
        db.sql(&format!("{REMOVE}; SELECT outbox.{create}")).await;

        db.enqueue("subscribed").await;
        db.expect(enqueue, "4").await;
        db.claims("'acme'", &[4]).await;
        db.expect(
            "SELECT id FROM outbox.entries WHERE destination = 'acme'",
            "4",
        )
        .await;
        db.expect(
            "SELECT destination ^@ 'acme (removed' FROM outbox.audit WHERE action IN ('subscribe', 'allow')",
            "t t",
        )
        .await;
        let team = Session::connect(&db.url_of(&team)).await;
        team.expect("SELECT id FROM outbox.entries ORDER BY 1", "1 2")
            .await;
        db.sql("SELECT outbox.housekeep()").await;
        db.expect("SELECT count(*) FROM outbox.subscriptions", "0")
            .await;
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}
