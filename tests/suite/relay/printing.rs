//! `run --stdout` prints entries, and takes none that a real sink should get.

use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use outbox_tests::harness::*;

fn run_stdout(url: &str) -> Command {
    let mut command = relay_command();
    command.args(["run", "--stdout", "--database-url", url]);
    command
}

/// The lines of JSON among a command's output and its log.
pub fn json_lines(process: &Process) -> Vec<String> {
    let log = process.log();
    let whole = log
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'));
    whole
        .filter(|line| line.starts_with('{'))
        .map(String::from)
        .collect()
}

async fn stop(mut process: Process) {
    process.signal(Signal::SIGINT);
    assert!(process.exit().await.success());
}

#[tokio::test]
async fn it_prints_each_kind_of_entry_and_can_be_started_again() {
    let db = Db::new().await;
    let (url, id) = (db.url_as("worker").await, uuid::Uuid::from_u128(1));
    db.sql(&format!(
        r#"SELECT outbox.enqueue('t', '[12345678901234567890.10, "\u202e"]', 'k', 'made', '{{"h": "v"}}', message_id => '{id}');
           SELECT outbox.enqueue_bytes('t', '\x00ff', 'k', message_id => '{id}');
           SELECT outbox.enqueue('t', NULL, 'k', tombstone => true, message_id => '{id}');
           SELECT outbox.enqueue('t', '1', idempotency_key => 'op'); SELECT outbox.cancel('op')"#
    ))
    .await;
    let relay = Process::start(&mut run_stdout(&url));
    db.until_drained().await;
    let start = |n| format!(r#"{{"id":{n},"message_id":"{id}","topic":"t","key":"k","#);
    assert_eq!(
        json_lines(&relay),
        [
            start(1)
                + r#""type":"made","headers":{"h":"v"},"payload":[12345678901234567890.10, "\u202e"]}"#,
            start(2) + r#""type":null,"headers":{},"payload":null,"payload_base64":"AP8="}"#,
            start(3) + r#""type":null,"headers":{},"payload":null}"#,
        ]
    );
    stop(relay).await;

    let relay = Process::start(&mut run_stdout(&url));
    db.enqueue("again").await;
    until("the entry", || json_lines(&relay).len() == 1).await;
}

#[tokio::test]
async fn it_refuses_what_a_real_sink_has_served_even_before_a_restart_unless_forced() {
    let mut postgres = Postgres::start("fsync = off");
    let db = Db::on(&postgres).await;
    db.sql("SELECT outbox.wait(timeout => '0')").await;
    let refused = async |db: &Db| {
        let errors = cli(&db.url, "run --stdout").await.exits(1).errors;
        assert_has(&errors, "a real sink has served \"default\"");
    };
    refused(&db).await;
    db.enqueue("delivered").await;
    db.drain().await;
    db.enqueue("waits").await;

    postgres.restart();
    let db = Db::existing(&postgres, &db.name).await;
    refused(&db).await;
    db.expect("SELECT key FROM outbox.pending", "waits").await;
    let forced = Process::start(run_stdout(&db.url).arg("--force"));
    db.until_drained().await;
    assert_has(&json_lines(&forced)[0], "waits");
    stop(forced).await;
    refused(&db).await;
}

#[tokio::test]
async fn it_stops_when_a_relay_with_a_real_sink_starts() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let mut printer = Process::start(&mut run_stdout(&db.url));
    until("its start", || printer.log().contains("started")).await;
    let _real = Relay::http(&db, &endpoint.url, "").await;
    assert_eq!(printer.exit().await.code(), Some(1));
    assert_has(&printer.log(), "a relay with a real sink has started");
    cli(&db.url, "run --stdout").await.exits(1);
}

#[tokio::test]
async fn it_serves_nothing_of_a_file_and_is_no_companion_to_kafka() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql("SELECT outbox.create_destination('other'); SELECT outbox.enqueue('t', '1', destination => 'other')")
        .await;
    db.enqueue("printed").await;
    let file = scratch("printing").join("relay.toml");
    std::fs::write(
        &file,
        format!("destinations.other.http.url = '{}'", endpoint.url),
    )
    .unwrap();
    let printer = Process::start(run_stdout(&db.url).arg("--config").arg(&file));
    db.until("SELECT destination FROM outbox.pending", "other")
        .await;
    until("its start", || printer.log().contains("started")).await;
    assert_has(&printer.log(), r#"destinations=["default"]"#);
    cli(&db.url, "run --stdout --kafka-brokers 127.0.0.1:1")
        .await
        .exits(2);
}

#[tokio::test]
async fn an_entry_that_nobody_reads_stays_open() {
    let db = Db::new().await;
    db.enqueue("k").await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = tokio::process::Command::from(run_stdout(&db.url));
    let printer = command
        .stdout(writer)
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let ended = tokio::time::timeout(PATIENCE, printer.spawn().unwrap().wait_with_output()).await;
    assert_has(
        &String::from_utf8_lossy(&ended.unwrap().unwrap().stderr),
        "error: cannot print",
    );
    db.expect("SELECT attempts, leased_by FROM outbox.pending", "0|")
        .await;
}
