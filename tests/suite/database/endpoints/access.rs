//! The access `endpoints` reaches endpoints alone, and nobody is shown a secret.

use outbox_tests::harness::*;

use super::setting::{SECRET, add};

#[tokio::test]
async fn the_role_sees_status_lines_and_mends_endpoints_and_nothing_else() {
    let db = Db::new().await;
    db.enqueue("other").await;
    db.block_all("no").await;
    add(&db, "acme", 2).await;
    let lease = db.claim("'acme'").await;
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{2}}'), outbox.block({lease}, 3, 'HTTP 422 Unprocessable Entity: an echo')"
    ))
    .await;
    let shop = Session::connect(&db.url_as("endpoints").await).await;
    for (query, expected) in [
        (
            "destination, secrets, blocked FROM outbox.endpoints",
            "acme|1|1",
        ),
        (
            "id, status, last_failure FROM outbox.endpoint_entries('acme')",
            "3|blocked|HTTP 422 Unprocessable Entity 2|done|",
        ),
        (
            "outcome FROM outbox.reopen('{1,3}', 'mended')",
            "not_blocked reopened",
        ),
        ("outcome FROM outbox.replay('{2}', 'lost')", "replayed"),
        ("outbox.configure('acme', paused => true)", ""),
        ("state FROM outbox.endpoints", "paused"),
    ] {
        shop.expect(&format!("SELECT {query}"), expected).await;
    }
    for (query, code) in [
        ("FROM outbox.entries", "42501"),
        ("FROM outbox.stats", "42501"),
        ("outbox.follow_endpoints()", "42501"),
        ("outbox.endpoint_entries('default')", "42704"),
        ("outbox.configure('default', paused => true)", "42501"),
        ("outbox.configure('acme', retention => '0')", "42501"),
    ] {
        assert_has(&shop.error(&format!("SELECT {query}")).await, code);
    }
}

#[tokio::test]
async fn a_role_can_be_confined_to_one_endpoint() {
    let db = Db::new().await;
    add(&db, "acme", 0).await;
    add(&db, "other", 0).await;
    let role = db.new_role("").await;
    let allow = |name| format!("SELECT outbox.allow('{role}', 'endpoints', '{name}')");
    assert_has(&db.error(&allow("default")).await, "42704");
    db.sql(&allow("acme")).await;
    let team = Session::connect(&db.url_of(&role)).await;
    team.sql("SELECT outbox.set_endpoint('acme', 'http://b/')")
        .await;
    team.expect("SELECT url FROM outbox.endpoints", "http://b/")
        .await;
    for call in [
        "set_endpoint('other', 'http://b/')",
        "set_endpoint('new', 'http://b/')",
        "remove_endpoint('other')",
        "endpoint_entries('other')",
    ] {
        assert_has(&team.error(&format!("SELECT outbox.{call}")).await, "42501");
    }
}

#[tokio::test]
async fn no_view_shows_a_secret() {
    let db = Db::new().await;
    db.sql(&format!(
        r#"SELECT outbox.set_endpoint('acme', 'https://me:hunter2@acme.invalid:8443/hooks/hunter2-hunter2-hunter2?t=hunter2',
                                      '{{{SECRET}}}', '{{"Authorization": "Bearer hunter2"}}');
           SELECT outbox.enqueue('t', '1', destination => 'acme')"#
    ))
    .await;
    db.expect(
        "SELECT url FROM outbox.endpoints",
        "https://acme.invalid:8443/hooks/...?...",
    )
    .await;
    let views = db
        .sql("SELECT viewname FROM pg_views WHERE schemaname = 'outbox' AND NOT viewname ^@ '_'")
        .await;
    assert_has(&views, "audit");
    for view in views.split(' ') {
        let shown = db.sql(&format!("TABLE outbox.{view}")).await;
        assert!(
            !shown.contains("hunter2") && !shown.contains(&SECRET[6..]),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn the_totals_age_leaves_out_entries_that_wait_for_their_customer() {
    let db = Db::new().await;
    let monitor = Session::connect(&db.url_as("monitor").await).await;
    let totals = "SELECT endpoints, paused, down, pending, oldest_pending_age IS NOT NULL, state FROM outbox.endpoint_totals";
    monitor.expect(totals, "").await;
    for (name, entries) in [("idle", 0), ("down", 1), ("paused", 2)] {
        add(&db, name, entries).await;
    }
    monitor.expect(totals, "3|0|0|3|t|unserved").await;
    db.sql(
        "SELECT outbox.configure('paused', paused => true);
         SELECT outbox.report_endpoint(destination, revision, 'no connection', true) FROM outbox.follow_endpoints()",
    )
    .await;
    monitor.expect(totals, "3|1|1|3|f|flowing").await;
}
