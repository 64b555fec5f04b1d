//! `set_endpoint` belongs to its transaction, and refuses bad input with its cause.

use outbox_tests::harness::*;

pub const SECRET: &str = "whsec_c2VjcmV0LW9mLWEtY3VzdG9tZXI=";

/// Adds an endpoint that no test calls, and gives it this many entries on one key.
pub async fn add(session: &Session, name: &str, entries: usize) {
    session
        .sql(&format!(
            "SELECT outbox.set_endpoint('{name}', 'https://{name}.invalid/in', '{{{SECRET}}}');
             SELECT outbox.enqueue('t', '1', 'k', destination => '{name}') FROM generate_series(1, {entries})"
        ))
        .await;
}

#[tokio::test]
async fn an_endpoint_and_its_first_entry_commit_or_roll_back_together() {
    let db = Db::new().await;
    let shop = Session::connect(&db.url_as("writer, endpoints").await).await;
    for isolation in ISOLATION_LEVELS {
        for end in ["ROLLBACK", "COMMIT"] {
            shop.sql(&format!("BEGIN ISOLATION LEVEL {isolation}"))
                .await;
            add(&shop, &unique(end), 1).await;
            shop.sql(end).await;
        }
    }
    db.expect(
        "SELECT left(destination, 6), pending FROM outbox.stats ORDER BY pending",
        "defaul|0 COMMIT|1 COMMIT|1 COMMIT|1",
    )
    .await;
}

#[tokio::test]
async fn two_transactions_that_add_one_name_take_turns() {
    let db = Db::new().await;
    let (first, second) = (db.begin().await, db.session().await);
    add(&first, "acme", 1).await;
    let commit = async {
        db.until_waiting_on("Lock").await;
        first.sql("COMMIT").await;
    };
    tokio::join!(add(&second, "acme", 1), commit);
    db.expect("SELECT pending FROM outbox.stats ORDER BY 1", "0 2")
        .await;
}

#[tokio::test]
async fn null_keeps_secrets_and_headers_and_a_repeat_changes_nothing() {
    let db = Db::new().await;
    let stored = "SELECT url, cardinality(signing_secrets), headers FROM outbox._endpoint";
    for (arguments, expected) in [
        (
            format!(r#"'http://a/', '{{{SECRET}}}', '{{"X-Key": "k"}}'"#),
            r#"http://a/|1|{"X-Key": "k"}"#,
        ),
        ("'http://b/'".into(), r#"http://b/|1|{"X-Key": "k"}"#),
        ("'http://b/'".into(), r#"http://b/|1|{"X-Key": "k"}"#),
        (
            "'http://b/', NULL, 'null'".into(),
            r#"http://b/|1|{"X-Key": "k"}"#,
        ),
        ("'http://b/', '{}', '{}'".into(), "http://b/|0|{}"),
    ] {
        db.sql(&format!("SELECT outbox.set_endpoint('acme', {arguments})"))
            .await;
        db.expect(stored, expected).await;
    }
    db.expect("SELECT count(*) FROM outbox.audit", "3").await;
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_is_not_quoted() {
    let db = Db::new().await;
    for (arguments, cause) in [
        ("NULL", "22004 url"),
        ("''", "url must not be empty"),
        ("'hunter2.invalid/in'", "must start with https://"),
        ("'ftp://hunter2.invalid/'", "must start with https://"),
        ("' https://hunter2.invalid/'", "space"),
        ("E'https://hunter2.invalid/\\n'", "control character"),
        ("'https:///hunter2'", "no host"),
        ("'https://me:hunter2@/'", "no host"),
        ("'https://hunter2.invalid:http/'", "port that is no number"),
        ("'https://hunter2.invalid:65536/'", "port between"),
        (
            "'https://hunter2%2e.invalid/'",
            "neither a name nor an address",
        ),
        ("'https://[hunter2]/'", "neither a name nor an address"),
        ("'https://{key}.invalid/'", "neither a name nor an address"),
        ("E'https://a.invalid\\\\@hunter2/'", "backslash"),
        ("'https://a.invalid/#hunter2'", "fragment"),
        ("'https://a.invalid/{hunter2}'", "braces"),
        (
            "'https://a.invalid/' || repeat('hunter2', 300)",
            "54000 url",
        ),
        ("'https://a.invalid/', '{hunter2}'", "base64"),
        ("'https://a.invalid/', '{hunter2=}'", "base64"),
        ("'https://a.invalid/', '{whsec_}'", "base64"),
        ("'https://a.invalid/', '{NULL}'", "22004"),
        (
            "'https://a.invalid/', '{YWJj,YWJj,YWJj,YWJj,YWJj}'",
            "between 0 and 4",
        ),
        ("'https://a.invalid/', NULL, '[]'", "flat JSON object"),
        (
            r#"'https://a.invalid/', NULL, '{"Key: hunter2": ""}'"#,
            "only letters",
        ),
        (
            r#"'https://a.invalid/', NULL, '{"a": "hunter2\r\nb: c"}'"#,
            "control character",
        ),
        (
            r#"'https://a.invalid/', NULL, '{"HOST": "hunter2"}'"#,
            "the relay sets",
        ),
        (
            r#"'https://a.invalid/', NULL, '{"Webhook-Id": "hunter2"}'"#,
            "the relay sets",
        ),
    ] {
        let error = db
            .error(&format!("SELECT outbox.set_endpoint('acme', {arguments})"))
            .await;
        assert_has(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
    let on_two_lines = "SELECT outbox.set_endpoint('a\u{2028}b', 'https://a.invalid/')";
    assert_has(&db.error(on_two_lines).await, "control character");
    for url in [
        "HTTPS://A.invalid",
        "http://[2001:db8::1]:8080/{topic}?k={key}",
        "https://me:p%40ss@bücher.invalid?a=b@c",
    ] {
        db.sql(&format!("SELECT outbox.set_endpoint('acme', '{url}')"))
            .await;
    }
}

#[tokio::test]
async fn endpoints_and_other_destinations_cannot_take_each_others_names() {
    let db = Db::new().await;
    add(&db, "acme", 0).await;
    db.sql(
        "SELECT outbox.create_destination('billing'), outbox.create_destination('gone'), outbox.drop_destination('gone')",
    )
    .await;
    for (call, code) in [
        ("set_endpoint('default', 'http://a/')", "42710"),
        ("set_endpoint('billing', 'http://a/')", "42710"),
        ("set_endpoint('gone', 'http://a/')", "42710"),
        ("create_destination('acme')", "42809"),
        ("drop_destination('acme')", "42809"),
    ] {
        assert_has(&db.error(&format!("SELECT outbox.{call}")).await, code);
    }
    let others = Session::connect(&db.url_as("writer, worker, operator").await).await;
    assert_has(
        &others
            .error("SELECT outbox.set_endpoint('acme', 'http://a/')")
            .await,
        "42501",
    );
}
