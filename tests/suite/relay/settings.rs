//! Flags, variables and the file.

use outbox_tests::harness::*;

async fn refusal(database_url: &str, file: &[u8]) -> String {
    let path = scratch("settings").join("relay.toml");
    std::fs::write(&path, file).unwrap();
    cli(database_url, &format!("run --config {path:?}"))
        .await
        .exits(1)
        .errors
}

#[tokio::test]
async fn a_wrong_or_unknown_setting_is_refused_by_name_and_no_secret_is_shown() {
    let db = Db::new().await;
    let kafka = format!(
        "[destinations.default.kafka]\nbrokers = '127.0.0.1:{}'\n",
        free_port()
    );
    let http = format!(
        "[destinations.default.http]\nurl = 'http://127.0.0.1:{}'\n",
        free_port()
    );
    for (file, expected) in [
        (
            format!("{kafka}properties.acks = 0"),
            "acks must be all or -1: an entry is done only when",
        ),
        (
            format!("{kafka}properties.'topic.request.required.acks' = '1'"),
            "acks must be all",
        ),
        (
            format!("{kafka}properties.enable.idempotence = false"),
            "enable.idempotence must be true: without it",
        ),
        (
            format!("{kafka}properties.'sasl.pasword' = 'hunter2'"),
            "property sasl.pasword: No such configuration property",
        ),
        (
            format!("{kafka}properties.'sasl.password' = {{ env = 'UNSET' }}"),
            "sasl.password: the variable UNSET is not set",
        ),
        (
            format!("{kafka}broker = 'x'"),
            "line 3, column 1: destinations.default.kafka.broker: unknown field `broker`",
        ),
        (
            format!("{kafka}timeout = 10"),
            "destinations.default.kafka.timeout: invalid type: integer `10`, expected a duration",
        ),
        (
            format!("{http}bearer_token = hunter2"),
            "line 3, column 16: not valid TOML",
        ),
        (
            format!("{http}bearer_token = “hunter2”"),
            "line 3, column 16: not valid TOML",
        ),
        (
            format!("{http}signing_secrets = 'hunter2!'"),
            "signing_secrets: a secret must be base64",
        ),
        (
            format!("{http}headers = 'Authorization: hunter2'"),
            "http.headers: invalid type: a string, expected a map",
        ),
        (
            format!("{kafka}properties = 'sasl.password=hunter2'"),
            "kafka.properties: invalid type: a string",
        ),
        (
            format!("{http}concurrency = 0"),
            "http.concurrency must be between",
        ),
        (
            format!("{http}done_statuses = [404]\nblock_statuses = [404]"),
            "404 is in another list too",
        ),
        (format!("{http}{kafka}"), "only one of them"),
        (
            http.replace("127.0.0.1", "{key}.localhost"),
            "placeholders only after the host",
        ),
        (
            http.replace("default", "absent"),
            r#"destination "absent" does not exist"#,
        ),
        (
            format!("listen = '9464'\n{http}"),
            "listen: invalid socket address",
        ),
        (format!("log_level = 'loud'\n{http}"), "log_level"),
        (format!("worker\u{a0}= 'a'\n{http}"), "a no-break space"),
        (format!("worker = “a”\n{http}"), "a curly quote"),
        (String::new(), "no destination to serve"),
        ("#".repeat(2 << 20), "over the limit of 1 MiB"),
    ] {
        let message = refusal(&db.url, file.as_bytes()).await;
        assert_has(&message, expected);
        assert!(!message.contains("hunter2"), "{message}");
    }
    let valid_toml = refusal(&db.url, format!("workr = 'the shop’s'\n{http}").as_bytes()).await;
    assert!(
        valid_toml.contains("workr") && !valid_toml.contains("curly"),
        "{valid_toml}"
    );
    let utf16: Vec<u8> = format!("\u{feff}{http}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_has(&refusal(&db.url, &utf16).await, "as UTF-8 text");
    assert_has(
        &refusal(&format!("{}?sslmod=require", db.url), http.as_bytes()).await,
        "sslmod",
    );
    assert_has(
        &refusal(&db.url_as("").await, http.as_bytes()).await,
        "outbox.allow(its name, 'worker')",
    );
    assert_has(
        &refusal(&Postgres::shared().url("postgres"), http.as_bytes()).await,
        "CREATE EXTENSION outbox",
    );
    assert!(
        !cli("postgres://me:hunter2@127.0.0.1/x", "run --help")
            .await
            .exits(0)
            .out
            .contains("hunter2")
    );
}

#[tokio::test]
async fn flags_override_variables_which_override_a_file_saved_on_windows() {
    let (db, kafka) = (Db::new().await, Kafka::shared());
    let (topic, path) = (kafka.topic().await, scratch("settings").join("relay.toml"));
    let file = format!(
        "\u{feff}# saved with a byte-order mark\r\ndatabase_url = '{}'\r\nworker = 'file'\r\nlog_format = 'text'\r\n\r\n\
         \t[destinations.default.kafka] \r\nbrokers = '127.0.0.1:{}'\r\nproperties = {{ compression.type = 'zstd' }}",
        db.url,
        free_port()
    );
    std::fs::write(&path, file).unwrap();
    let mut command = relay_command();
    command
        .args(["run", "--worker", "flag"])
        .env("OUTBOX_CONFIG", path)
        .env("OUTBOX_WORKER", "variable");
    let relay = Process::start(
        command
            .env("OUTBOX_LOG_FORMAT", "json")
            .env("OUTBOX_KAFKA_BROKERS", &kafka.brokers),
    );
    db.enqueue_many(&topic, 1, "n").await;
    db.until_drained().await;
    until("its start", || relay.log().contains("started")).await;
    let lines: Vec<serde_json::Value> = relay
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines
            .iter()
            .any(|line| line["message"] == "started" && line["worker"] == "flag"),
        "{lines:?}"
    );
}

#[tokio::test]
async fn the_log_names_the_database_and_warns_that_a_variable_overrides_the_file() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let (user, path) = (
        db.new_role("worker").await,
        scratch("settings").join("relay.toml"),
    );
    let settings = format!(
        "database_url = 'postgres://127.0.0.1:1/staging'\ndestinations.default.http.url = '{}'",
        endpoint.url
    );
    let warning = "overrides the file's database_url";
    let log = Relay::start(&db.url_of(&user), &settings).await.log();
    let login = format!(
        r#"host="127.0.0.1:{}" dbname="{}" user="{user}""#,
        Postgres::shared().port,
        db.name
    );
    assert_has(&log, &login);
    assert_has(&log, warning);
    std::fs::write(&path, settings).unwrap();
    let status = cli(&db.url, &format!("status --config {path:?}")).await;
    assert_has(&status.exits(0).errors, warning);
}
