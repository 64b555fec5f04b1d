//! Pooling, failover, restarts and neighbours.

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

#[tokio::test]
async fn everything_works_through_pgbouncer_in_transaction_mode() {
    let db = Db::new().await;
    db.sql(&format!(
        "ALTER DATABASE {} SET default_transaction_isolation = 'repeatable read'",
        db.name
    ))
    .await;
    let pgbouncer = PgBouncer::start(Postgres::shared(), "postgres");
    let url = pgbouncer.url(&db.name);
    let (writer, sleeper) = (Session::connect(&url).await, Session::connect(&url).await);

    let wait = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT outbox.wait(timeout => '30 s'), clock_timestamp() < now() + '29 s'; COMMIT";
    tokio::join!(sleeper.expect(wait, "{default}|t"), async {
        db.until_waiting_on(Engine::under_test().sleep_event())
            .await;
        writer.enqueue_many("t", 500, "n % 9").await
    });
    let endpoint = Endpoint::with_status(|call| if call.text() == "501" { 400 } else { 200 }).await;
    let _relay = Relay::start(
        &url,
        &format!("destinations.default.http.url = '{}'", endpoint.url),
    )
    .await;
    writer.sql("SELECT outbox.enqueue('t', '501')").await;
    db.until("SELECT pending, blocked FROM outbox.stats", "0|1")
        .await;
    assert_complete_and_ordered(of_calls(&endpoint.accepted()), 500);
    cli(&url, "discard --all --reason test").await.exits(0);
}

#[tokio::test]
async fn the_relay_follows_the_writer_to_a_promoted_standby() {
    let (primary, endpoint) = (Postgres::start(""), Endpoint::accepting().await);
    let db = Db::on(&primary).await;
    db.configure("lease => '2 s'").await;
    let standby = primary.standby();
    let url = format!(
        "postgres://postgres@127.0.0.1:{},127.0.0.1:{}/{}",
        primary.port, standby.port, db.name
    );
    let relay = Relay::start(
        &url,
        &format!("destinations.default.http.url = '{}'", endpoint.url),
    )
    .await;
    db.enqueue_many("t", 50, "n % 3").await;
    db.until_drained().await;

    // The old primary turns read-only, with the relay's sockets still open.
    db.sql("SET default_transaction_read_only = off").await;
    db.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        .await;
    db.sql("SELECT pg_reload_conf()").await;
    relay
        .until_page_has("/readyz", r#""database":"down""#)
        .await;
    db.sql(
        "SELECT outbox.enqueue('t', to_jsonb(n), (n % 3)::text) FROM generate_series(51, 100) n",
    )
    .await;

    let copy = Db::existing(&standby, &db.name).await;
    copy.until(
        "SELECT pending, (SELECT count(*) FROM outbox.entries) FROM outbox.stats",
        "50|100",
    )
    .await;
    copy.sql("TABLE outbox.blocked; TABLE outbox.audit; TABLE outbox.destinations; TABLE outbox.activity").await;
    cli(&copy.url, "status").await.exits(0);
    assert_has(
        &copy.error("SELECT outbox.enqueue('t', '1')").await,
        "25006",
    );
    assert_has(&copy.error("SELECT outbox.claim()").await, "25006");

    copy.sql("SELECT pg_promote()").await;
    copy.sql("SELECT outbox.enqueue('t', '101', '2')").await;
    copy.until_drained().await;
    assert_complete_and_ordered(of_calls(&endpoint.calls()), 101);
}

#[tokio::test]
async fn a_prepared_transaction_survives_a_crash_and_keeps_its_key() {
    let mut postgres = Postgres::start("");
    let db = Db::on(&postgres).await;
    db.sql("SELECT outbox.create_destination('other')").await;
    let enqueue = "SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op'), outbox.enqueue('t', '1', destination => 'other')";
    db.sql(&format!("BEGIN; {enqueue}; PREPARE TRANSACTION 'p'"))
        .await;
    postgres.restart();

    let db = Db::existing(&postgres, &db.name).await;
    db.enqueue("k").await;
    assert_eq!(db.drain().await.len(), 1);
    assert_has(
        &db.error(&format!("SET LOCAL lock_timeout = '50 ms'; {enqueue}"))
            .await,
        "55P03",
    );
    assert_has(
        &db.error("SELECT outbox.drop_destination('other')").await,
        "55006",
    );
    db.sql("COMMIT PREPARED 'p'").await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn two_databases_of_one_cluster_keep_apart() {
    let (dbs, endpoint) = (
        [Db::new().await, Db::new().await],
        Endpoint::accepting().await,
    );
    let _relay = Relay::http(&dbs[0], &endpoint.url, "").await;
    for (db, key) in dbs.iter().zip(["served", "unserved"]).rev() {
        db.expect(
            &format!("SELECT outbox.enqueue('t', '1', '{key}', idempotency_key => 'same')"),
            "1",
        )
        .await;
    }
    dbs[0].until_drained().await;
    assert_eq!(
        endpoint.calls().iter().map(Call::key).collect::<Vec<_>>(),
        ["served"]
    );
    dbs[1].claims("", &[1]).await;
}

#[tokio::test]
async fn the_native_extension_is_dropped_and_created_under_open_connections() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let writer = db.session().await;
    let relay = Relay::http(&db, &endpoint.url, "").await;
    for round in 1..=2 {
        writer.enqueue_many("t", 20, "n").await;
        db.until_drained().await;
        assert_eq!(endpoint.calls().len(), round * 20);
        db.configure("max_payload_bytes => 1").await;
        assert_has(
            &writer.error("SELECT outbox.enqueue('t', '10')").await,
            "54000",
        );
        // Like any DROP of several tables, it can deadlock with their readers. The relay must survive losing.
        db.sql("SET deadlock_timeout = '1 min'; DROP EXTENSION outbox")
            .await;
        relay.until_logged("cannot claim").await;
        db.sql("CREATE EXTENSION outbox").await;
    }
}

#[tokio::test]
async fn the_tables_can_be_part_of_a_publication_of_all_tables() {
    let db = Db::new().await;
    db.sql("CREATE PUBLICATION everything FOR ALL TABLES").await;
    let without_identity =
        "SELECT relname FROM pg_class c WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r'
                            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
    db.expect(without_identity, "").await;
    db.enqueue("k").await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn a_cancelled_or_failed_write_leaves_the_queue_whole() {
    let mut postgres = Postgres::start("max_wal_size = 64MB");
    let db = Db::on(&postgres).await;
    db.enqueue_many("t", 20_000, "n % 3").await;
    for millis in 1..=15 {
        for work in [
            "count(outbox.enqueue('t', '1', idempotency_key => n::text)) FROM generate_series(1, 1000000) n",
            "outbox.claim(max_entries => 50000), pg_sleep(1)",
            "outbox.wait('{}')",
        ] {
            db.sql(&format!("BEGIN; SET LOCAL statement_timeout = {millis}"))
                .await;
            assert_has(&db.error(&format!("SELECT {work}")).await, "57014");
            eventually("the rollback", async || db.attempt("ROLLBACK").await.ok()).await;
        }
    }

    // A full disk: the file of the messages becomes one that takes no more bytes.
    let spare = Db::on(&postgres).await;
    let file = postgres.data().join(
        spare
            .sql("SELECT pg_relation_filepath('outbox._message')")
            .await,
    );
    postgres.shut_down();
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("/dev/full", &file).unwrap();
    postgres.restart();
    let (db, spare) = (
        Db::existing(&postgres, &db.name).await,
        Db::existing(&postgres, &spare.name).await,
    );
    assert_has(
        &spare
            .error("SELECT outbox.enqueue('t', '1', idempotency_key => 'op')")
            .await,
        "could not extend file",
    );
    spare.claims("", &[]).await;
    assert_eq!(db.drain().await, (1..=20_000).collect::<Vec<_>>());
}

#[tokio::test]
async fn while_the_synchronous_standby_is_away_connections_stay_few_and_status_says_why() {
    let postgres = Postgres::start("fsync = off");
    let db = Db::on(&postgres).await;
    db.sql("SELECT outbox.create_destination('failing')").await;
    db.sql("SET synchronous_commit = local").await;
    db.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'")
        .await;
    db.sql("SELECT pg_reload_conf()").await;
    let failing = Endpoint::with_status(|_| 500).await;
    let settings = format!(
        "database_timeout = '1s'
         destinations.default.http.url = 'http://127.0.0.1:{}'
         destinations.failing.http.url = '{}'",
        free_port(),
        failing.url
    );
    let _relay = Relay::start(&db.url, &settings).await;
    db.enqueue("a b").await;
    db.sql("SELECT outbox.enqueue('t', '1', destination => 'failing')")
        .await;

    // Each failure is recorded by a commit that waits for the standby, until the relay gives up on it.
    failing.until_calls(4).await;
    assert_has(
        &postgres.log(),
        "canceling wait for synchronous replication",
    );
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    assert!(db.number(waiting).await <= 2);
    db.until(
        "SELECT state FROM outbox.stats WHERE destination = 'default'",
        "down",
    )
    .await;
    for command in ["status", "doctor"] {
        assert_has(
            &cli(&db.url, command).await.out,
            "commits wait for a synchronous standby",
        );
    }
}
