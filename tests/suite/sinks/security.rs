//! TLS, passwords and ACLs, against the real servers.

use std::collections::BTreeSet;
use std::process::Command;

use outbox_tests::harness::*;

#[tokio::test]
async fn postgres_over_tls_with_the_urls_that_psql_takes() {
    let (authority, stranger) = (Authority::default(), Authority::default());
    let ((server_cert, server_key), (cert, key), root) = (
        authority.issue("localhost"),
        authority.issue("by_cert"),
        authority.root(),
    );
    Postgres::give_to_server(server_key.as_ref());
    let mut postgres = Postgres::init(Installation::shared());
    postgres.configure(&format!(
        "ssl = on\nssl_cert_file = '{server_cert}'\nssl_key_file = '{server_key}'\nssl_ca_file = '{root}'"
    ));
    let rules = "host all postgres,shop_owner all trust\nhostssl all by_cert all cert\nhostssl all by_password all scram-sha-256\nlocal all all trust";
    std::fs::write(postgres.data().join("pg_hba.conf"), rules).unwrap();
    postgres.restart();
    let db = Db::on(&postgres).await;
    db.sql("CREATE ROLE by_cert LOGIN; CREATE ROLE by_password LOGIN PASSWORD 'hunter2/@'; SELECT outbox.allow('by_cert', 'worker'), outbox.allow('by_password', 'worker')").await;

    let (port, name, dead, password_file) = (
        postgres.port,
        &db.name,
        free_port(),
        scratch("secret").join("password"),
    );
    let url = |host: &str, query: &str| {
        format!("postgres://by_password:hunter2%2F%40@{host}:{port}/{name}?{query}")
    };
    for (url, refusal) in [
        (
            url(
                "localhost",
                &format!("sslmode=verify-full&sslrootcert={root}&channel_binding=require"),
            ),
            None,
        ),
        (
            url(
                &format!("127.0.0.1:{dead},localhost"),
                "sslmode=require&target_session_attrs=primary",
            ),
            None,
        ),
        (
            url(
                "127.0.0.1",
                &format!("sslmode=verify-ca&sslrootcert={root}"),
            ),
            None,
        ),
        (url("127.0.0.1", ""), None),
        (
            format!(
                "host=localhost port={port} dbname={name} user=by_cert sslmode=verify-full sslrootcert={root} sslcert={cert} sslkey={key}"
            ),
            None,
        ),
        (
            format!(
                "postgres://by_cert@:{port}/{name}?host={}",
                postgres.folder.display()
            ),
            None,
        ),
        (
            url(
                "127.0.0.1",
                &format!("sslmode=verify-full&sslrootcert={root}"),
            ),
            Some("certificate verify failed"),
        ),
        (
            url(
                "localhost",
                &format!("sslmode=verify-ca&sslrootcert={}", stranger.root()),
            ),
            Some("certificate verify failed"),
        ),
        (
            url("localhost", "sslmode=verify-full"),
            Some("certificate verify failed"),
        ),
        (
            url("localhost", "sslmode=verify-ca"),
            Some("needs sslrootcert"),
        ),
        (
            url("localhost", "sslmode=require&sslrootcert=system"),
            Some("needs sslmode=verify-full"),
        ),
        (url("localhost", "sslmode=disable"), Some("no encryption")),
        (
            url("localhost", "").replace("%40", ""),
            Some("password authentication failed"),
        ),
    ] {
        let run = cli(&url, "status").await.exits(refusal.map_or(0, |_| 1));
        assert!(
            run.errors.contains(refusal.unwrap_or("")) && !run.errors.contains("hunter2"),
            "{url}: {}",
            run.errors
        );
    }

    std::fs::write(&password_file, "hunter2/@\n").unwrap();
    let endpoint = Endpoint::accepting().await;
    let settings = format!(
        "log_level = 'trace'\ndatabase_password.file = {password_file:?}\ndestinations.default.http.url = '{}'",
        endpoint.url
    );
    let port = port.to_string();
    let variables = [
        ("PGHOST", "localhost"),
        ("PGPORT", &port),
        ("PGDATABASE", name),
        ("PGUSER", "by_password"),
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", &root),
    ];
    let relay = Relay::spawn("", &settings, &variables);
    db.enqueue("k").await;
    db.until_drained().await;
    assert!(!relay.log().contains("hunter2"));
}

#[tokio::test]
async fn kafka_over_tls_and_sasl_with_the_right_to_write_one_topic_only() {
    let (authority, port) = (Authority::default(), free_port());
    let (cert, key) = authority.issue("localhost");
    let store = scratch("keystore").join("broker.pem");
    std::fs::write(
        &store,
        [key, cert]
            .map(|path| std::fs::read_to_string(path).unwrap())
            .concat(),
    )
    .unwrap();
    let module = "org.apache.kafka.common.security";
    let settings = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={}\nsasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512\n\
         listener.name.sasl_ssl.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_relay=\"hunter2\";\n\
         listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;\n\
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nsuper.users=User:ANONYMOUS",
        store.display()
    );
    let kafka = Kafka::start(KafkaOptions {
        settings,
        listeners: vec![format!("SASL_SSL://localhost:{port}")],
        ..Default::default()
    });
    let (allowed, forbidden) = (kafka.topic().await, kafka.topic().await);
    let tool = |class, arguments: String| {
        output(
            java(true, class)
                .args(["--bootstrap-server", &kafka.brokers])
                .args(arguments.split(' ')),
        )
    };
    tool(
        "kafka.admin.ConfigCommand",
        "--alter --entity-type users --entity-name relay --add-config SCRAM-SHA-512=[password=hunter2]".into(),
    );
    tool(
        "org.apache.kafka.tools.AclCommand",
        format!("--add --allow-principal User:relay --operation Write --topic {allowed}"),
    );

    let settings = |mechanism| {
        format!(
            "log_level = 'trace'\n[destinations.default.kafka]\nbrokers = 'localhost:{port}'\ntimeout = '3s'\n[destinations.default.kafka.properties]\n\
         security.protocol = 'SASL_SSL'\nssl.ca.location = '{}'\nsasl.mechanism = '{mechanism}'\nsasl.username = 'relay'\nsasl.password.env = 'SECRET'",
            authority.root()
        )
    };
    for (mechanism, total) in [("PLAIN", 50), ("SCRAM-SHA-512", 100)] {
        let db = Db::new().await;
        db.enqueue_many(&allowed, 50, "n % 2").await;
        let mut refused = Relay::spawn(&db.url, &settings(mechanism), &[("SECRET", "hunter3")]);
        db.until("SELECT attempts, last_failure ILIKE '%authentication%' FROM outbox.entries WHERE id = 1", "0|t")
            .await;
        refused.stop().await;

        let relay = Relay::spawn(&db.url, &settings(mechanism), &[("SECRET", "hunter2")]);
        db.enqueue_many(&forbidden, 1, "'other'").await;
        db.until("SELECT id, attempts > 0, last_failure LIKE '%Topic authorization failed%' FROM outbox.entries WHERE status <> 'done'", "51|t|t").await;
        // A send that outlasts the short timeout is repeated, so each message counts once.
        let records = kafka.read(&allowed);
        let ids: BTreeSet<_> = records.iter().map(|record| &record.headers["id"]).collect();
        assert_eq!(ids.len(), total);
        assert!(!(relay.log() + &refused.log()).contains("hunter"));
    }
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn https_with_a_private_authority_and_a_client_certificate() {
    let (db, authority, port) = (Db::new().await, Authority::default(), free_port());
    let ((server_cert, server_key), (cert, key), root) = (
        authority.issue("localhost"),
        authority.issue("relay"),
        authority.root(),
    );
    let script = "const [key, cert, ca] = process.argv.slice(2).map((path) => require('fs').readFileSync(path));
                  require('https').createServer({ key, cert, ca, requestCert: true }, (request, response) => {
                      console.log('from', request.socket.getPeerCertificate().subject.CN); response.end();
                  }).listen(process.argv[1], '127.0.0.1');";
    let mut server = Process::start(Command::new("node").args([
        "-e",
        script,
        &port.to_string(),
        &server_key,
        &server_cert,
        &root,
    ]));
    server.await_port(port);
    db.enqueue("k").await;
    let url = format!("https://localhost:{port}");
    let mut distrustful = Relay::http(&db, &url, "").await;
    db.until(
        "SELECT attempts, last_failure LIKE '%certificate verify failed%' FROM outbox.entries",
        "0|t",
    )
    .await;
    distrustful.stop().await;
    let _relay = Relay::http(
        &db,
        &url,
        &format!("ca_file = '{root}'\nclient_cert_file = '{cert}'\nclient_key_file = '{key}'"),
    )
    .await;
    db.until("SELECT status FROM outbox.entries", "done").await;
    assert_has(&server.log(), "from relay");
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn kafka_with_a_token_from_an_openid_provider() {
    let (db, port) = (Db::new().await, free_port());
    let provider = crate::operator::stage::Provider::start(free_port(), "http://127.0.0.1/");
    let (issuer, module) = (
        &provider.issuer,
        "org.apache.kafka.common.security.oauthbearer",
    );
    let kafka = Kafka::start(KafkaOptions {
        settings: format!(
            "sasl.enabled.mechanisms=OAUTHBEARER\nsasl.oauthbearer.jwks.endpoint.url={issuer}/jwks\nsasl.oauthbearer.expected.audience=urn:outbox\n\
             listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config={module}.OAuthBearerLoginModule required;\n\
             listener.name.sasl_plaintext.oauthbearer.sasl.server.callback.handler.class={module}.OAuthBearerValidatorCallbackHandler"
        ),
        java_options: format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={issuer}/jwks"),
        listeners: vec![format!("SASL_PLAINTEXT://127.0.0.1:{port}")],
        ..Default::default()
    });
    let (topic, secret) = (kafka.topic().await, scratch("secret").join("client"));
    std::fs::write(&secret, "wrong").unwrap();
    let settings = format!(
        "[destinations.default.kafka]\nbrokers = '127.0.0.1:{port}'\ntimeout = '3s'\n[destinations.default.kafka.properties]\n\
         security.protocol = 'SASL_PLAINTEXT'\nsasl.mechanism = 'OAUTHBEARER'\nsasl.oauthbearer.method = 'oidc'\n\
         sasl.oauthbearer.token.endpoint.url = '{issuer}/token'\nsasl.oauthbearer.client.id = 'script'\nsasl.oauthbearer.client.secret.file = {secret:?}"
    );
    db.enqueue_many(&topic, 5, "n").await;
    let _relay = Relay::start(&db.url, &settings).await;
    db.until(
        "SELECT state, outage_reason ~ 'invalid_client' FROM outbox.stats",
        "down|t",
    )
    .await;
    std::fs::write(&secret, "secret").unwrap();
    db.until_drained().await;
    assert_eq!(kafka.read(&topic).len(), 5);
}
