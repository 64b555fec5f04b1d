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

async fn installed_under_unusual_settings() -> Db {
    let db = Db::empty(Postgres::shared(), "").await;
    for setting in UNUSUAL {
        db.sql(&format!("ALTER DATABASE {} SET {setting}", db.name))
            .await;
    }
    let db = Db::existing(Postgres::shared(), &db.name).await;
    Engine::under_test().install(Build::under_test(), &db).await;
    db
}

/// Under `quote_all_identifiers`, our functions store their `search_path` with quotes.
#[tokio::test]
async fn its_own_inserts_are_not_taken_for_a_restore_under_unusual_settings() {
    let db = installed_under_unusual_settings().await;
    let late = db.begin().await;
    late.sql("SELECT outbox.create_destination('other')").await;
    late.enqueue("k").await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    db.claims("", &[2, 1]).await;
}

#[tokio::test]
async fn it_installs_delivers_and_is_operated_under_unusual_settings() {
    let db = installed_under_unusual_settings().await;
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

#[tokio::test]
async fn a_role_named_like_the_schema_is_refused_or_warned_of() {
    let postgres = Postgres::start("fsync = off");
    let remedy = "ALTER ROLE outbox SET search_path = public";
    let (plain, native) = (
        Db::empty(&postgres, "").await,
        Db::empty(&postgres, "").await,
    );
    plain
        .sql(&format!(
            "CREATE ROLE outbox LOGIN; ALTER DATABASE {} OWNER TO outbox",
            plain.name
        ))
        .await;
    let refused = cli(&plain.url_of("outbox"), "install").await.exits(1);
    assert_has(&refused.errors, remedy);

    native.sql("ALTER ROLE outbox SUPERUSER").await;
    cli(&native.url_of("outbox"), "install").await.exits(0);
    assert_has(&postgres.log(), "WARNING:  a role named \"outbox\"");
    assert_has(
        &native.sql("SELECT remedy FROM outbox.check()").await,
        remedy,
    );

    native
        .sql(&format!("{remedy}; ALTER ROLE outbox NOSUPERUSER"))
        .await;
    cli(&plain.url_of("outbox"), "install").await.exits(0);
    plain.expect("SELECT * FROM outbox.check()", "").await;
}
