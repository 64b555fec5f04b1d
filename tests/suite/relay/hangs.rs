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

/// Sets the limit as an administrator would.
async fn limit_statements(db: &Db, timeout: &str) {
    let limit = format!(
        "ALTER DATABASE {} SET statement_timeout = '{timeout}'",
        db.name
    );
    db.sql(&limit).await;
}

#[tokio::test]
async fn a_wait_that_always_times_out_does_not_leave_a_destination_asleep() {
    for statement_timeout in ["0", "1 s"] {
        let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
        db.sql(ENDLESS_WAIT).await;
        limit_statements(&db, statement_timeout).await;
        let relay = Relay::start(&db.url, &impatient(&endpoint)).await;
        relay.until_logged("cannot wait for work").await;
        db.enqueue("k").await;
        db.until_drained().await;
    }
}

#[tokio::test]
async fn a_search_for_endpoints_that_always_times_out_is_logged() {
    let db = Db::new().await;
    db.sql(
        "ALTER FUNCTION outbox.follow_endpoints RENAME TO real_follow_endpoints;
         CREATE FUNCTION outbox.follow_endpoints(text[], uuid[], int, interval) RETURNS void
         LANGUAGE sql AS 'SELECT pg_sleep(60)'",
    )
    .await;
    limit_statements(&db, "1 s").await;
    let relay = Relay::start(&db.url, super::endpoints::ON_LOOPBACK).await;
    relay.until_logged("cannot follow the endpoints").await;
}

#[tokio::test]
async fn a_long_poll_ends_before_a_short_statement_timeout_would_cancel_it() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.sql(
        "CREATE TABLE asked (timeout interval);
         CREATE OR REPLACE FUNCTION outbox.wait(
             destinations text[] DEFAULT '{default}', timeout interval DEFAULT '1 second')
         RETURNS text[] LANGUAGE sql AS $$
             INSERT INTO public.asked VALUES (timeout);
             SELECT '{}'::text[] FROM pg_sleep_for(timeout) $$",
    )
    .await;
    limit_statements(&db, "1 s").await;
    let _relay = Relay::start(&db.url, &impatient(&endpoint)).await;
    db.until("SELECT max(timeout) FROM asked", "00:00:00.5")
        .await;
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
