//! Tokens are those of AWS's own libraries, and are renewed. The keys are made up, and nothing here
//! calls AWS or asks for an instance's metadata.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use outbox_tests::harness::*;

const OFFLINE: [(&str, &str); 2] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_REGION", "eu-west-1"),
];
const KEYS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE"),
    ("AWS_SECRET_ACCESS_KEY", "made/up+secret"),
    ("AWS_SESSION_TOKEN", "made/up+session=="),
];
const FAKE_TIME: [(&str, &str); 3] = [
    ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1"),
    ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ("TZ", "UTC"),
];

/// The token that AWS's library makes at this time, which is written as in a token.
fn token_of_aws(time: &str, arguments: &[&str]) -> String {
    let mut command = python("suite/platform/aws_token.py");
    command.env_clear().envs(OFFLINE).envs(KEYS).envs(FAKE_TIME);
    let token = output(command.env("FAKETIME", frozen(time)).args(arguments));
    token.trim().into()
}

fn frozen(time: &str) -> String {
    let part = |start, length| &time[start..start + length];
    let date = [part(0, 4), part(4, 2), part(6, 2)].join("-");
    format!(
        "{date} {}",
        [part(9, 2), part(11, 2), part(13, 2)].join(":")
    )
}

/// The server knows one token at a time, as the role's password.
#[tokio::test]
async fn each_connection_to_rds_gets_a_new_token_and_never_sends_it_unencrypted_by_default() {
    let (postgres, endpoint) = (Postgres::start(""), Endpoint::accepting().await);
    let (db, clock) = (Db::on(&postgres).await, scratch("clock").join("now"));
    db.sql("CREATE ROLE \"re lay\" LOGIN; SELECT outbox.allow('re lay', 'worker')")
        .await;
    let rules = "local all all trust\nhost all \"re lay\" all password\nhost all all all trust\n";
    std::fs::write(db.sql("SHOW hba_file").await, rules).unwrap();
    db.sql("SELECT pg_reload_conf()").await;
    let set_time = async |time| {
        let token = token_of_aws(time, &["127.0.0.1", &postgres.port.to_string(), "re lay"]);
        db.sql(&format!("ALTER ROLE \"re lay\" PASSWORD '{token}'"))
            .await;
        std::fs::write(clock.with_extension("new"), frozen(time)).unwrap();
        std::fs::rename(clock.with_extension("new"), &clock).unwrap();
    };
    set_time("20260301T120000Z").await;

    let follows_file = [
        ("FAKETIME_TIMESTAMP_FILE", clock.to_str().unwrap()),
        ("FAKETIME_NO_CACHE", "1"),
    ];
    let variables = [&OFFLINE[..], &KEYS, &FAKE_TIME, &follows_file].concat();
    let settings = format!(
        "database_aws_iam = true\ndestinations.default.http.url = '{}'",
        endpoint.url
    );
    let url = db.url_of("re%20lay");
    Relay::spawn(&url, &settings, &variables)
        .until_logged("server does not support TLS")
        .await;
    let mut relay = Relay::spawn(&format!("{url}?sslmode=disable"), &settings, &variables);
    relay.started().await;

    set_time("20260301T130000Z").await;
    db.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 're lay'",
    )
    .await;
    db.enqueue("k").await;
    db.until_drained().await;
    assert!(!relay.log().contains("X-Amz"));
}

/// A token's parameters, but for the name of the library that has made it.
fn parameters(token: &str) -> BTreeSet<String> {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
    let parts = url
        .split(['?', '&'])
        .filter(|part| !part.starts_with("User-Agent="));
    parts.map(String::from).collect()
}

#[tokio::test]
#[ignore = "needs a broker of its own; in make test-more"]
async fn tokens_for_msk_are_renewed_before_their_credentials_expire() {
    let (db, port, folder) = (Db::new().await, free_port(), scratch("aws"));
    let listener = "listener.name.sasl_plaintext.oauthbearer";
    let kafka = Kafka::start(KafkaOptions {
        settings: format!(
            "sasl.enabled.mechanisms=OAUTHBEARER\n\
             {listener}.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;\n\
             {listener}.sasl.server.callback.handler.class=example.PrintingTokenValidator\n\
             {listener}.connections.max.reauth.ms=3000"
        ),
        listeners: vec![format!("SASL_PLAINTEXT://127.0.0.1:{port}")],
        ..Default::default()
    });
    let [id, secret, session] = KEYS.map(|(_, value)| value);
    let script = format!(
        r#"/bin/date -u -d '+6 seconds' '+{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "{secret}",
           "SessionToken": "{session}", "Expiration": "%FT%TZ"}}'"#
    );
    let (config, keys) = (folder.join("config"), folder.join("keys"));
    std::fs::write(&keys, script).unwrap();
    std::fs::write(
        &config,
        format!("[default]\ncredential_process = /bin/sh {}", keys.display()),
    )
    .unwrap();
    let variables = [
        &OFFLINE[..],
        &[
            ("AWS_CONFIG_FILE", config.to_str().unwrap()),
            ("PATH", "/bin"),
        ],
    ]
    .concat();
    let settings = format!(
        "[destinations.default.kafka]\nbrokers = '127.0.0.1:{port}'\naws_iam = true\nproperties.security.protocol = 'SASL_PLAINTEXT'"
    );
    let (topic, relay) = (
        kafka.topic().await,
        Relay::spawn(&db.url, &settings, &variables),
    );

    let tokens = || -> BTreeSet<String> {
        let log = kafka.log(0);
        log.lines()
            .filter_map(|line| line.strip_prefix("token "))
            .map(String::from)
            .collect()
    };
    eventually("four tokens", async || {
        db.enqueue_many(&topic, 10, "'hot'").await;
        db.until_drained().await;
        (tokens().len() >= 4).then_some(())
    })
    .await;
    db.expect("SELECT count(last_failure) FROM outbox.entries", "0")
        .await;
    let ours = parameters(&tokens().pop_last().unwrap());
    let time = ours
        .iter()
        .find_map(|part| part.strip_prefix("X-Amz-Date="))
        .unwrap();
    assert_eq!(ours, parameters(&token_of_aws(time, &["msk"])));
    assert!(!relay.log().contains(secret));

    std::fs::write(folder.join("relay.toml"), settings).unwrap();
    let mut doctor = relay_command();
    doctor
        .envs(variables)
        .args(["doctor", "--database-url", &db.url, "--config"]);
    doctor.arg(folder.join("relay.toml"));
    assert_has(&Run::of(doctor).await.out, "the cluster answers");
}
