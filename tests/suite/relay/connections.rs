//! What can change about a database under a running relay, and what it costs the server.

use outbox_tests::harness::*;

#[tokio::test]
async fn a_url_means_what_it_means_to_psql_or_is_refused_by_name() {
    let db = Db::new().await;
    let accepted = "keepalives_count=3&sslsni=0&ssl_min_protocol_version=TLSv1.3";
    cli(&format!("{}?{accepted}", db.url), "status")
        .await
        .exits(0);
    let refused = cli(&format!("{}?require_auth=scram-sha-256", db.url), "status").await;
    assert_has(
        &refused.exits(1).errors,
        "require_auth (or PGREQUIREAUTH) is not supported",
    );
    let mut command = relay_command();
    command
        .args(["status", "--database-url", &db.url])
        .env("PGSSLCRL", "revoked.pem");
    assert_has(
        &Run::of(command).await.exits(1).errors,
        "PGSSLCRL) is not supported",
    );
}

#[tokio::test]
async fn a_changed_password_is_read_from_its_file() {
    let (postgres, endpoint) = (Postgres::start(""), Endpoint::accepting().await);
    let (db, file) = (Db::on(&postgres).await, scratch("secret").join("password"));
    db.sql("CREATE ROLE relay LOGIN PASSWORD 'old'; SELECT outbox.allow('relay', 'worker')")
        .await;
    let rules = "local all all trust\nhost all relay all scram-sha-256\nhost all all all trust\n";
    std::fs::write(db.sql("SHOW hba_file").await, rules).unwrap();
    db.sql("SELECT pg_reload_conf()").await;
    std::fs::write(&file, "old").unwrap();
    let settings = format!(
        "database_password.file = {file:?}\ndestinations.default.http.url = '{}'",
        endpoint.url
    );
    let relay = Relay::start(&db.url.replace("postgres@", "relay@"), &settings).await;

    db.sql("ALTER ROLE relay PASSWORD 'new'").await;
    db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'relay'")
        .await;
    db.enqueue("k").await;
    relay.until_logged("password authentication failed").await;
    std::fs::write(&file, "new\n").unwrap();
    db.until_drained().await;
}

/// The names come from a hosts file of the test's own.
#[tokio::test]
async fn a_silent_address_is_passed_over_and_a_new_one_is_followed() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let (proxy, hosts) = (
        Proxy::to(Postgres::shared().port).await,
        scratch("hosts").join("hosts"),
    );
    let _silent = std::net::TcpListener::bind(("127.0.0.2", proxy.port)).unwrap();
    std::fs::write(
        &hosts,
        "127.0.0.2 db.test\n127.0.0.1 db.test\n127.0.0.1 receiver.test\n",
    )
    .unwrap();
    let _relay = Relay::spawn(
        &proxy.reroute(&db.url).replace("127.0.0.1", "db.test"),
        &format!(
            "database_timeout = '4s'\ndestinations.default.http.url = 'http://receiver.test:{}'",
            endpoint.port
        ),
        &[
            ("LD_PRELOAD", "libnss_wrapper.so"),
            ("NSS_WRAPPER_HOSTS", hosts.to_str().unwrap()),
        ],
    );
    db.enqueue("k").await;
    db.until_drained().await;

    let moved = |port| async move {
        tokio::net::TcpListener::bind(("127.0.0.3", port))
            .await
            .unwrap()
    };
    let (database, receiver) = (moved(proxy.port).await, moved(endpoint.port).await);
    std::fs::write(&hosts, "127.0.0.1 db.test\n127.0.0.3 receiver.test\n").unwrap();
    eventually("a call at the new address", async || {
        db.enqueue("k").await;
        tokio::time::timeout(std::time::Duration::from_secs(1), receiver.accept())
            .await
            .ok()
    })
    .await
    .unwrap();
    std::fs::write(&hosts, "127.0.0.3 db.test\n127.0.0.3 receiver.test\n").unwrap();
    tokio::time::timeout(PATIENCE, database.accept())
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test]
async fn a_quiet_database_keeps_two_connections() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql("SELECT outbox.create_destination('d' || n), outbox.enqueue('t', '1', destination => 'd' || n) FROM generate_series(1, 8) n").await;
    let settings: String = (1..=8)
        .map(|n| format!("destinations.d{n}.http.url = '{}'\n", endpoint.url))
        .collect();
    let relay = Relay::start(&db.url, &settings).await;
    db.until_drained().await;
    relay.until_page_has("/metrics", "outbox_pending{").await;
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'outbox-relay'";
    assert!(db.number(connections).await > 2);
    db.until(connections, "2").await;
}

#[tokio::test]
async fn a_url_works_as_providers_hand_it_out() {
    let db = Db::new().await;
    for parameters in [
        "fallback_application_name=shop&sslcompression=0&ssl=false",
        "pgbouncer=true&supa=base-pooler.x&connection_limit=1&schema=public",
    ] {
        cli(&format!("{}?{parameters}", db.url), "status")
            .await
            .exits(0);
    }
    // This server has no certificate, so a client that insists on TLS must refuse it.
    let insisting = cli(&format!("{}?ssl=true", db.url), "status").await;
    assert_has(&insisting.exits(1).errors, "does not support TLS");
}
