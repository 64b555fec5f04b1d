//! Trouble with the log never stops delivery, and a relay whose delivery hangs says so.

use std::process::Command;

use outbox_tests::harness::*;

/// A named pipe, which holds up a reader until somebody writes, and a writer until somebody reads.
fn pipe_at(path: &std::path::Path) {
    output(Command::new("mkfifo").arg(path));
}

#[tokio::test]
async fn delivery_and_the_exit_go_on_when_nobody_reads_the_log() {
    let db = Db::new().await;
    let endpoint = Endpoint::with_status(|call| if call.key() == "fine" { 200 } else { 422 }).await;
    let pipe = scratch("log").join("pipe");
    pipe_at(&pipe);
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("exec \"$0\" \"$@\" 2<>{pipe:?}")])
        .arg(relay_command().get_program());
    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    let mut relay = Relay::spawn_with(command, &db.url, &settings);

    db.enqueue_many("t", 600, "repeat('k', 500) || n").await;
    db.until(
        "SELECT count(*) FROM outbox._state WHERE status = 'blocked' AND NOT unreported",
        "600",
    )
    .await;
    db.enqueue("fine").await;
    db.until_drained().await;
    relay.stop().await;
}
