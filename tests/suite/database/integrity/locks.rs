//! While maintenance has the tables locked, the relay waits without piling up connections.

use outbox_tests::harness::*;

#[tokio::test]
async fn no_statement_outlives_its_deadline_on_the_server() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let settings = format!(
        "database_timeout = '300ms'\ndestinations.default.http.url = '{}'",
        endpoint.url
    );
    let relay = Relay::start(&db.url, &settings).await;
    let maintenance = db.begin().await;
    maintenance
        .sql("LOCK outbox._message, outbox._destination, outbox._ready, outbox._held_key")
        .await;
    let backends = "SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'outbox-relay'";
    for _ in 0..40 {
        relay.get("/metrics").await;
        pause(200).await;
        // For delivery, waiting and metrics. A backend that the relay has given up on may be slow to
        // end, but one that still waited for the lock would stay for as long as the lock does.
        db.until(&format!("SELECT ({backends}) <= 4 + 3 + 1"), "t")
            .await;
    }
    maintenance
        .sql("SELECT outbox.enqueue('t', '1'); COMMIT")
        .await;
    db.until_drained().await;

    // Nor does a relay that is killed leave one behind.
    maintenance
        .sql("BEGIN; LOCK outbox._message, outbox._destination")
        .await;
    db.until_waiting_on("Lock").await;
    drop(relay);
    db.until(backends, "0").await;
}

#[tokio::test]
async fn reindex_does_not_deadlock_with_a_call_that_reads_before_it_writes() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    let lease = db.claim("").await;
    db.sql(&format!("SELECT outbox.block({lease}, 1, 'no')"))
        .await;
    for (table, call) in [
        ("_state", "discard('{1}', 'hopeless')".into()),
        ("_lease", format!("ack({lease}, '{{2}}')")),
    ] {
        // This only stops the call half-way.
        let (obstacle, caller, administrator) =
            (db.begin().await, db.session().await, db.session().await);
        obstacle
            .sql(&format!("SELECT FROM outbox.{table} FOR UPDATE"))
            .await;
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        tokio::join!(
            async { caller.sql(&format!("SELECT outbox.{call}")).await },
            async {
                db.until(waiting, "1").await;
                tokio::join!(
                    async {
                        administrator
                            .sql(&format!("REINDEX TABLE outbox.{table}"))
                            .await
                    },
                    async {
                        db.until(waiting, "2").await;
                        obstacle.sql("COMMIT").await
                    }
                )
            }
        );
    }
}

/// Lets the call wait for a REINDEX of each table that it writes, and rolls it back each time.
async fn wait_for_each_reindex(db: &Db, call: &str) {
    let written = "SELECT relation::regclass FROM pg_locks JOIN pg_class c ON c.oid = relation
                   WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock' AND relkind = 'r'";
    // Each time on a new connection, whose first call checks more.
    let call = format!("SELECT FROM outbox.{call}");
    let trial = db.begin().await;
    let tables = trial.sql(&format!("{call}; {written}")).await;
    trial.sql("ROLLBACK").await;
    // That one refuses a call at once, and makes none wait.
    for table in tables.split(' ').filter(|name| *name != "outbox._restore") {
        let (administrator, caller) = (db.begin().await, db.begin().await);
        // REINDEX takes this lock first, and then those on the indexes.
        administrator
            .sql(&format!("LOCK {table} IN SHARE MODE"))
            .await;
        tokio::join!(caller.sql(&call), async {
            db.until_waiting_on("Lock").await;
            administrator
                .sql(&format!("REINDEX TABLE {table}; COMMIT"))
                .await
        });
        caller.sql("ROLLBACK").await;
    }
}

#[tokio::test]
async fn reindex_does_not_deadlock_with_a_call_that_waits_for_it() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    db.sql("SELECT outbox.create_destination('copies'), outbox.create_destination('unused')")
        .await;
    let lease = db.claim("max_entries => 1").await;
    for call in [
        "enqueue('t', '1', 'k', idempotency_key => 'once', sequence_no => 1)",
        "enqueue('t', '1', not_before => now() + '1 day')",
        "replace('t', '1', idempotency_key => 'once')",
        "claim()",
        &format!("ack({lease}, '{{1}}')"),
        "discard('{2}', 'hopeless')",
        "configure('default', on_blocked => 'hold')",
        "create_destination('new')",
        "drop_destination('unused')",
        "subscribe('copies')",
        "housekeep()",
    ] {
        wait_for_each_reindex(&db, call).await;
    }
}

#[tokio::test]
async fn reindex_does_not_deadlock_with_an_operators_call_that_waits_for_it() {
    let db = Db::new().await;
    db.enqueue("done blocked").await;
    let lease = db.claim("").await;
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{1}}'), outbox.block({lease}, 2, 'no'), outbox.create_destination('copies'),
                outbox.set_endpoint('acme', 'https://acme.invalid/')"
    ))
    .await;
    for call in [
        "backfill_any('{1}', 'copies', 'why')",
        "subscribe_with_history('copies')",
        "replay('{1}', 'why')",
        "reopen('{2}', 'why')",
        "amend('{2}', '{3}', 'why')",
        "purge('{2}', 'why')",
        "set_ttl('default', '1 day')",
        "set_endpoint('acme', 'https://other.invalid/')",
        "remove_endpoint('acme')",
    ] {
        wait_for_each_reindex(&db, call).await;
    }
}

#[tokio::test]
async fn reindex_does_not_deadlock_with_the_first_entry_of_a_database() {
    let db = Db::new().await;
    for call in [
        "enqueue('t', '1')",
        "replace('t', '1', idempotency_key => 'once')",
    ] {
        wait_for_each_reindex(&db, call).await;
    }
}

/// REINDEX locks a table's indexes one after another. A plan that a connection has kept locks only
/// the index that it uses, and a transaction's next call may need another one.
#[tokio::test]
async fn reindex_does_not_deadlock_with_a_transaction_of_several_calls() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination(name) FROM unnest('{source, copies}'::text[]) name;
         SELECT outbox.subscribe('copies', source => 'source')",
    )
    .await;
    let calls = [
        "SELECT outbox.enqueue('t', '1', 'k', destination => 'source')",
        "SELECT outbox.replace('t', '1', idempotency_key => 'once', destination => 'source')",
        "SELECT outbox.cancel('once', 'source')",
    ];
    let (application, administrator) = (db.session().await, db.session().await);
    application.sql(&calls.repeat(10).join(";")).await;
    let tables_in_use =
        "SELECT DISTINCT indrelid::regclass FROM pg_locks JOIN pg_index ON indexrelid = relation
                         WHERE pid = pg_backend_pid() AND indrelid::regclass::text ^@ 'outbox.'";
    for first in calls {
        let tables = application
            .sql(&format!("BEGIN; {first}; {tables_in_use}"))
            .await;
        application.sql("ROLLBACK").await;
        for table in tables.split_whitespace() {
            application.sql(&format!("BEGIN; {first}")).await;
            let reindex = format!("REINDEX TABLE {table}");
            tokio::join!(administrator.sql(&reindex), async {
                db.until_waiting_on("Lock").await;
                application
                    .sql(&format!("{}; COMMIT", calls.join(";")))
                    .await
            });
        }
    }
}
