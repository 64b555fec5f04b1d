//! The outbox works whatever a database or a role has set for its sessions.

use outbox_tests::harness::*;

const UNUSUAL: [&str; 9] = [
    "standard_conforming_strings = off",
    "backslash_quote = off",
    "array_nulls = off",
    "transform_null_equals = on",
    "quote_all_identifiers = on",
    "extra_float_digits = -15",
    "bytea_output = escape",
    "IntervalStyle = sql_standard",
    "DateStyle = 'German, DMY'",
];

#[tokio::test]
async fn it_installs_delivers_and_is_operated_under_unusual_settings() {
    let db = Db::empty(Postgres::shared(), "").await;
    for setting in UNUSUAL {
        db.sql(&format!("ALTER DATABASE {} SET {setting}", db.name))
            .await;
    }
    let db = Db::existing(Postgres::shared(), &db.name).await;
    Engine::under_test().install(Build::under_test(), &db).await;
    db.sql("SELECT outbox.create_destination('other'), outbox.receive('c', 'm')")
        .await;
    let endpoint = Endpoint::start(async |call| match call.key() {
        "fine" => (axum::http::StatusCode::OK, String::new()),
        _ => (
            axum::http::StatusCode::BAD_REQUEST,
            format!("no such\norder {}", call.key()),
        ),
    })
    .await;
    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    let _relay = Relay::start(&db.url_as("worker").await, &settings).await;
    db.enqueue("fine 17 23").await;
    db.until(
        "SELECT entries, variant_count, last_failure FROM outbox.failures",
        "2|1|HTTP 400 Bad Request: no such order 17",
    )
    .await;
    for command in [
        "status",
        "failures",
        "show 1",
        "discard --all --reason obsolete",
    ] {
        cli(&db.url, command).await.exits(0);
    }
    db.expect("SELECT * FROM outbox.check()", "").await;
}
