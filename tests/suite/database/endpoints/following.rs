//! A worker learns which endpoints have work, and which of those that it serves have changed.

use outbox_tests::harness::*;

use super::setting::{SECRET, add};

const DUE: &str = "SELECT destination FROM outbox.follow_endpoints(timeout => '0') ORDER BY 1";

#[tokio::test]
async fn only_endpoints_with_work_are_returned() {
    let db = Db::new().await;
    db.enqueue("not-an-endpoint").await;
    for name in "done expired held later leased paused ready removed retry".split(' ') {
        add(&db, name, 1).await;
    }
    db.sql(
        "SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim('done');
         SELECT outbox.claim('expired', lease => '1 us'), outbox.claim('leased', lease => '1 hour');
         SELECT outbox.block(lease_id, id, 'no') FROM outbox.claim('held');
         SELECT outbox.fail(lease_id, id, 'no', '1 hour') FROM outbox.claim('later');
         SELECT outbox.fail(lease_id, id, 'no', '0') FROM outbox.claim('retry');
         SELECT outbox.configure('paused', paused => true), outbox.remove_endpoint('removed')",
    )
    .await;
    db.expect(DUE, "expired ready retry").await;
    db.expect(
        "SELECT DISTINCT state <> 'unserved' FROM outbox.stats WHERE destination <> 'default'",
        "t",
    )
    .await;

    let role = db.new_role("").await;
    db.sql(&format!("SELECT outbox.allow('{role}', 'worker', 'ready')"))
        .await;
    let confined = Session::connect(&db.url_of(&role)).await;
    confined
        .expect(
            "SELECT url, signing_secrets FROM outbox.follow_endpoints()",
            &format!("https://ready.invalid/in|{{{SECRET}}}"),
        )
        .await;
}

#[tokio::test]
async fn a_commit_ends_the_wait_which_holds_no_lock_on_the_queue() {
    let db = Db::new().await;
    let worker = db.session().await;
    let pid = worker.number("SELECT pg_backend_pid()").await;
    let write = async {
        let sleeping = format!(
            "SELECT wait_event_type IN ('Extension', 'Timeout') FROM pg_stat_activity WHERE pid = {pid}"
        );
        db.until(&sleeping, "t").await;
        db.sql("BEGIN; SET LOCAL lock_timeout = '10 s'; LOCK outbox._ready, outbox._endpoint, outbox._destination; COMMIT")
            .await;
        add(&db, "acme", 1).await;
    };
    let follow = "SELECT destination FROM outbox.follow_endpoints(timeout => '30 s')";
    tokio::join!(worker.expect(follow, "acme"), write);
}

#[tokio::test]
async fn a_change_stops_the_worker_and_undoes_its_claim() {
    for (change, undoes_claims) in [
        ("set_endpoint('acme', 'http://b/')", true),
        (
            "remove_endpoint('acme'), outbox.set_endpoint('acme', 'https://acme.invalid/in')",
            true,
        ),
        ("configure('acme', paused => true)", false),
    ] {
        let db = Db::new().await;
        add(&db, "acme", 1).await;
        let revision = db
            .sql("SELECT revision FROM outbox.follow_endpoints()")
            .await;
        let follow = format!(
            "SELECT destination, revision FROM outbox.follow_endpoints('{{acme}}', '{{{revision}}}', 0, '0')"
        );
        db.expect(&follow, "").await;
        db.sql(&format!("SELECT outbox.{change}")).await;
        db.expect(&follow, "acme|").await;
        let require = format!("SELECT outbox.require_endpoint('acme', '{revision}')");
        assert_eq!(db.attempt(&require).await.is_err(), undoes_claims);
    }
}
