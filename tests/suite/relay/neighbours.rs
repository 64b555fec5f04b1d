//! A client or a receiver that misbehaves harms only itself.

use outbox_tests::harness::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[tokio::test]
async fn idle_connections_are_capped_and_timed_out() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let mut limited = std::process::Command::new("/usr/bin/prlimit");
    limited
        .env_clear()
        .arg("--nofile=1024")
        .arg(relay_command().get_program());
    let mut relay = Relay::spawn_with(
        limited,
        &db.url,
        &format!("destinations.default.http.url = '{}'", endpoint.url),
    );
    relay.started().await;
    let mut idle = Vec::new();
    for _ in 0..1030 {
        idle.push(
            TcpStream::connect(relay.url.trim_start_matches("http://"))
                .await
                .unwrap(),
        );
    }
    let descriptors = || {
        std::fs::read_dir(format!("/proc/{}/fd", relay.pid()))
            .unwrap()
            .count()
    };
    assert!(descriptors() < 200, "{} descriptors", descriptors());
    assert_eq!(relay.get("/healthz").await.0, 200);
    db.enqueue_many("t", 50, "n").await;
    db.until_drained().await;
    for mut connection in idle {
        _ = tokio::time::timeout(PATIENCE, connection.read_to_end(&mut Vec::new()))
            .await
            .expect("it was left open");
    }
}

#[tokio::test]
async fn an_answer_without_end_is_cut_off() {
    let (db, listener) = (
        Db::new().await,
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    db.enqueue("k").await;
    let _relay = Relay::http(
        &db,
        &format!("http://{}", listener.local_addr().unwrap()),
        "timeout = '1h'",
    )
    .await;
    let (mut connection, _) = listener.accept().await.unwrap();
    assert_ne!(connection.read(&mut [0; 4096]).await.unwrap(), 0);
    // 50 MB: far more than the sockets hold.
    let interim = "HTTP/1.1 100 Continue\r\n\r\n".repeat(2_000_000);
    assert!(
        connection.write_all(interim.as_bytes()).await.is_err(),
        "the relay read it all"
    );
    db.until(
        "SELECT last_failure LIKE '%the answer does not end%' FROM outbox.entries",
        "t",
    )
    .await;
}
