//! Stopping, freezing and reconnecting.

use nix::sys::signal::Signal;
use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn sigterm_finishes_what_is_being_sent_and_hands_back_the_rest() {
    let db = Db::new().await;
    let endpoint = Endpoint::start(async |call| {
        pause(if call.key() == "hangs" { 600_000 } else { 300 }).await
    })
    .await;
    db.enqueue_many("t", 90, "n % 3").await;
    db.enqueue("hangs").await;
    let settings = format!(
        "shutdown_timeout = '4s'\ndestinations.default.http = {{ url = '{}', timeout = '10m' }}",
        endpoint.url
    );
    let mut relay = Relay::start(&db.url, &settings).await;
    endpoint.until_calls(5).await;
    relay.stop().await;
    let sent = endpoint.calls().len() - 1;
    assert!(sent < 90);
    db.expect(
        "SELECT pending, leased FROM outbox.stats",
        &format!("{}|0", 91 - sent),
    )
    .await;
    db.expect(
        "SELECT max(attempts) FROM outbox.entries WHERE status = 'open'",
        "0",
    )
    .await;
}

#[tokio::test]
async fn a_relay_frozen_past_its_lease_sends_no_more_of_it() {
    let db = Db::new().await;
    db.configure("lease => '1 s'").await;
    let (endpoint, gate) = Endpoint::gated().await;
    db.enqueue_many("t", 50, "'k'").await;
    let relay = Relay::http(&db, &endpoint.url, "").await;
    // The relay is frozen while it waits for an answer, and so not halfway through starting a call.
    gate.add_permits(1);
    endpoint.until_calls(2).await;
    relay.signal(Signal::SIGSTOP);
    let taken = eventually("the takeover", async || {
        Some(db.claim("lease => '1 hour'").await).filter(|lease| !lease.ids.is_empty())
    })
    .await;
    let calls = endpoint.calls().len();
    gate.add_permits(50);
    relay.signal(Signal::SIGCONT);
    relay.until_logged("a lease was lost").await;
    pause(500).await;
    assert_eq!(endpoint.calls().len(), calls);
    db.ack(&taken).await;
}

#[tokio::test]
async fn a_relay_frozen_in_the_middle_of_a_claim_does_not_keep_its_entries() {
    let db = Db::new().await;
    db.configure("lease => '5 s'").await;
    let (endpoint, proxy) = (
        Endpoint::accepting().await,
        Proxy::to(Postgres::shared().port).await,
    );
    db.sql(
        "SELECT outbox.enqueue_bytes('t', repeat('x', 16000000)::bytea) FROM generate_series(1, 3)",
    )
    .await;
    // The claim pauses here until the lock is free, and then has more to send than the sockets hold.
    db.sql("SELECT pg_advisory_lock(1)").await;
    db.sql(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.05); END LOOP;
             RETURN NULL;
         END';
         CREATE TRIGGER pause AFTER INSERT ON outbox._lease FOR EACH ROW
         WHEN (NEW.worker IS NOT NULL) EXECUTE FUNCTION pause()",
    )
    .await;
    let url = proxy.reroute(&db.url);
    let relay = Relay::start(
        &url,
        &format!(
            "destinations.default = {{ max_in_flight_bytes = '256 MiB', http.url = '{}' }}",
            endpoint.url
        ),
    )
    .await;
    let claims_in = |event| {
        format!(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
             AND wait_event = '{event}' AND query LIKE '%outbox.exchange%'"
        )
    };
    db.until(&claims_in("PgSleep"), "1").await;
    relay.signal(Signal::SIGSTOP);
    db.sql("SELECT pg_advisory_unlock(1)").await;
    db.until(&claims_in("ClientWrite"), "1").await;
    db.until("SELECT count(*) FROM outbox.claim(max_entries => 1)", "1")
        .await;
}

#[tokio::test]
async fn a_silent_database_fails_readiness_and_the_relay_recovers_and_still_stops() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.configure("lease => '2 s'").await;
    let proxy = Proxy::to(Postgres::shared().port).await;
    let url = proxy.reroute(&db.url);
    let settings = format!(
        "database_timeout = '1s'\nshutdown_timeout = '1s'\ndestinations.default.http.url = '{}'",
        endpoint.url
    );

    // In the handshake.
    proxy.set(Link::Silent);
    let mut relay = Relay::spawn(&url, &settings, &[]);
    relay.until_logged("no answer within").await;
    assert_eq!(
        (relay.get("/readyz").await.0, relay.get("/healthz").await.0),
        (503, 200)
    );
    proxy.set(Link::Up);
    relay.until_page_has("/readyz", r#""ready":true"#).await;

    // In a query.
    for (fault, numbers) in [(Link::Silent, "1, 20"), (Link::Cut, "21, 40")] {
        proxy.set(fault);
        db.sql(&format!("SELECT outbox.enqueue('t', to_jsonb(n), (n % 3)::text) FROM generate_series({numbers}) n"))
            .await;
        relay
            .until_page_has("/readyz", r#""database":"down""#)
            .await;
        proxy.set(Link::Up);
        db.until_drained().await;
        relay.until_page_has("/readyz", r#""ready":true"#).await;
    }
    assert_complete_and_ordered(of_calls(&endpoint.calls()), 40);
    proxy.set(Link::Silent);
    relay.stop().await;
}

#[tokio::test]
async fn native_the_relay_says_which_side_to_upgrade() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    db.sql("UPDATE pg_extension SET extversion = '0.1.0' WHERE extname = 'outbox'")
        .await;
    let mut relay = Relay::spawn(&db.url, &settings, &[]);
    assert_eq!(relay.exit().await.code(), Some(1));
    assert_has(
        &relay.log(),
        "the outbox is version 0.1.0, but this relay needs 0.3.0 or later; upgrade it",
    );

    db.sql("UPDATE pg_extension SET extversion = '2.10.0' WHERE extname = 'outbox'")
        .await;
    let _relay = Relay::start(&db.url, &settings).await;
    db.enqueue("k").await;
    endpoint.until_calls(1).await;
}

#[tokio::test]
async fn a_relay_that_starts_on_a_backlog_is_ready_and_starts_no_call_after_sigterm() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.enqueue_many("t", 1000, "n").await;
    let settings = format!(
        "shutdown_timeout = '10m'\ndestinations.default.http = {{ url = '{}', rate_limit = 0.01 }}",
        endpoint.url
    );
    let mut relay = Relay::start(&db.url, &settings).await;
    db.until("SELECT leased > 0 FROM outbox.stats", "t").await;
    relay.until_page_has("/readyz", r#""ready":true"#).await;
    relay.stop().await;
    db.expect(
        "SELECT pending, leased FROM outbox.stats",
        &format!("{}|0", 1000 - endpoint.calls().len()),
    )
    .await;
}

#[tokio::test]
async fn a_slow_entry_larger_than_the_budget_delays_no_other_key() {
    let db = Db::new().await;
    let endpoint =
        Endpoint::start(async |call| pause(if call.key() == "huge" { 600_000 } else { 0 }).await)
            .await;
    db.sql("SELECT outbox.enqueue_bytes('t', repeat('x', 100000)::bytea, 'huge')")
        .await;
    let http = format!("http = {{ url = '{}', timeout = '10m' }}", endpoint.url);
    let _relay = Relay::start(
        &db.url,
        &format!("[destinations.default]\nmax_in_flight_bytes = '64 KiB'\n{http}"),
    )
    .await;
    endpoint.until_calls(1).await;
    db.enqueue("small").await;
    endpoint.until_calls(2).await;
}
