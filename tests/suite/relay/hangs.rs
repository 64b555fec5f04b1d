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

#[tokio::test]
async fn both_probes_fail_while_deliverys_thread_hangs() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let file = scratch("secret").join("token");
    std::fs::write(&file, "token").unwrap();
    let relay = Relay::http(&db, &endpoint.url, &format!("bearer_token.file = {file:?}")).await;
    assert_eq!(relay.get("/healthz").await.0, 200);

    // The relay reads the file again, as it might from a network drive that has stopped answering.
    pipe_at(&file.with_extension("new"));
    std::fs::rename(file.with_extension("new"), &file).unwrap();
    relay.until_page_has("/healthz", "delivery hangs").await;
    for probe in ["/healthz", "/readyz/relay"] {
        assert_eq!(relay.get(probe).await.0, 503);
    }
}

/// Makes `outbox.wait` outlast any timeout.
const ENDLESS_WAIT: &str = "
    CREATE OR REPLACE FUNCTION outbox.wait(
        destinations text[] DEFAULT '{default}', timeout interval DEFAULT '1 second')
    RETURNS text[] LANGUAGE sql AS $$ SELECT '{}'::text[] FROM pg_advisory_xact_lock(0), pg_sleep(60) $$";

fn impatient(endpoint: &Endpoint) -> String {
    format!(
        "database_timeout = '2s'\ndestinations.default.http.url = '{}'",
        endpoint.url
    )
}

#[tokio::test]
async fn a_wait_that_always_times_out_does_not_leave_a_destination_asleep() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql(ENDLESS_WAIT).await;
    let _relay = Relay::start(&db.url, &impatient(&endpoint)).await;
    let is_waiting = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
                      WHERE locktype = 'advisory' AND objid = 0 AND datname = current_database()";
    db.until(is_waiting, "1").await;
    db.enqueue("k").await;
    db.until_drained().await;
}

#[tokio::test]
async fn an_unrelated_error_at_the_start_is_not_blamed_on_the_role() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql(&ENDLESS_WAIT.replace("pg_sleep(60)", "div(1, 0)"))
        .await;
    let relay = Relay::spawn(&db.url, &impatient(&endpoint), &[]);
    relay.until_logged("division by zero").await;
    assert!(!relay.log().contains("role needs"), "{}", relay.log());
}
