//! The relay's claims are not flushed, so a crash can make the database forget a lease that the
//! relay is still working on.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use outbox_tests::harness::*;

#[tokio::test]
async fn only_the_send_under_way_outlasts_a_forgotten_lease() {
    let (postgres, (endpoint, gate)) =
        (Postgres::start("autovacuum = off"), Endpoint::gated().await);
    let (db, proxy) = (Db::on(&postgres).await, Proxy::to(postgres.port).await);
    db.configure("on_blocked => 'hold', lease => '1 hour'")
        .await;
    db.enqueue_many("t", 5, "'k'").await;
    // Without this process, nothing writes out a commit that does not ask for it.
    let wal_writer = db
        .number("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
        .await;
    let wal_writer = Pid::from_raw(wal_writer as i32);
    kill(wal_writer, Signal::SIGSTOP).unwrap();
    let settings = format!(
        "destinations.default.http = {{ url = '{}', timeout = '1h' }}",
        endpoint.url
    );
    let relay = Relay::start(&proxy.reroute(&db.url), &settings).await;
    endpoint.until_calls(1).await;

    proxy.set(Link::Cut);
    kill(wal_writer, Signal::SIGKILL).unwrap();
    until("the crash", || db.client.is_closed()).await;
    let db = Session::reconnect(&db.url).await;
    db.expect("SELECT pending, leased FROM outbox.stats", "5|0")
        .await;
    let actions =
        "outbox.discard('{1,2}', 'no'), outbox.erase('{3}', 'no'), outbox.set_aside('{4}', 'no')";
    db.sql(&format!("SELECT {actions}")).await;
    gate.add_permits(5);
    proxy.set(Link::Up);
    relay.until_page_has("/readyz", r#""ready":true"#).await;
    db.enqueue("other").await;
    let statuses = "SELECT status FROM outbox.entries ORDER BY id";
    db.until(statuses, "discarded discarded discarded blocked open done")
        .await;

    db.sql("SELECT outbox.reopen('{4}', 'mended')").await;
    db.until_drained().await;
    assert_eq!(
        endpoint.calls().iter().map(Call::text).collect::<Vec<_>>(),
        ["1", "{}", "4", "5"]
    );
}
