//! What test suites do to a database between tests.

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

const TABLES: &str =
    "SELECT string_agg(format('%I.%I', schemaname, tablename), ', ' ORDER BY tablename)
                      FROM pg_tables WHERE schemaname = 'outbox'";

/// Delivers, cleans under an idle relay, and delivers more than before, all on the same connections.
async fn works_again_after(clean: impl Fn(&str) -> Vec<String>) {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.configure("dedup_window => '1 day'").await;
    let _relay = Relay::http(&db, &endpoint.url, "").await;
    let (writer, mut earlier) = (db.session().await, 0);
    for count in [300, 600, 900] {
        let enqueue = "outbox.enqueue('t', to_jsonb(n), (n % 7)::text, idempotency_key => n::text)";
        writer
            .sql(&format!(
                "SELECT count({enqueue}) FROM generate_series(1, {count}) n"
            ))
            .await;
        db.until(
            "SELECT count(*) FROM outbox.entries WHERE status = 'done'",
            &count.to_string(),
        )
        .await;
        assert_complete_and_ordered(of_calls(&endpoint.calls()[earlier..]), count);
        earlier += count;
        for statement in clean(&db.sql(TABLES).await) {
            // The relay has taken its bearings since the last statement.
            let now = db.sql("SELECT clock_timestamp()").await;
            let asleep = format!(
                "wait_event_type = '{}' AND datname = current_database() AND query_start > '{now}'",
                Engine::under_test().sleep_event()
            );
            db.until(
                &format!("SELECT count(*) > 0 FROM pg_stat_activity WHERE {asleep}"),
                "t",
            )
            .await;
            db.sql(&statement).await;
        }
        db.expect("SELECT destination, pending FROM outbox.stats", "default|0")
            .await;
    }
}

#[tokio::test]
async fn truncating_every_table_leaves_an_empty_working_outbox() {
    works_again_after(|tables| vec![format!("TRUNCATE {tables} RESTART IDENTITY")]).await;
}

#[tokio::test]
async fn a_sleeping_worker_holds_no_lock() {
    let db = Db::new().await;
    db.enqueue("k").await;
    db.drain().await;
    let (worker, tables) = (db.session().await, db.sql(TABLES).await);
    tokio::join!(
        worker.expect("SELECT outbox.wait(timeout => '30 s')", "{default}"),
        async {
            db.until_waiting_on(Engine::under_test().sleep_event())
                .await;
            db.sql(&format!(
                "SET lock_timeout = '10 s'; TRUNCATE {tables} RESTART IDENTITY"
            ))
            .await;
            db.enqueue("k").await;
        }
    );
    worker.claims("", &[1]).await;
}

#[tokio::test]
async fn deleting_every_row_and_resetting_the_sequences_does_too() {
    works_again_after(|tables| {
        let delete: String = tables
            .split(", ")
            .map(|table| format!("DELETE FROM {table}; "))
            .collect();
        let reset = "SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'";
        vec![
            format!("SET LOCAL session_replication_role = replica; {delete}"),
            reset.into(),
        ]
    })
    .await;
}

#[tokio::test]
async fn a_new_connection_works_after_an_old_one_has_written_to_the_emptied_tables() {
    for clean in [
        "TRUNCATE @",
        "DO $$ BEGIN IF EXISTS (TABLE @) THEN TRUNCATE @; END IF; END $$",
        "SET LOCAL session_replication_role = replica; DELETE FROM @",
        "ALTER TABLE @ DISABLE TRIGGER ALL; DELETE FROM @; ALTER TABLE @ ENABLE TRIGGER ALL",
    ] {
        let db = Db::new().await;
        db.enqueue("k").await;
        db.enqueue("k").await;
        db.drain().await;
        for table in db.sql(TABLES).await.split(", ") {
            db.sql(&clean.replace('@', table)).await;
        }
        db.claims("", &[]).await;
        db.enqueue("k").await;
        db.session().await.claims("", &[3]).await;
    }
}

#[tokio::test]
async fn rows_that_were_deleted_can_be_loaded_again() {
    let db = Db::new().await;
    db.enqueue("k k").await;
    for table in db.sql(TABLES).await.split(", ") {
        db.sql(&format!(
            "CREATE TABLE dumped AS TABLE {table}; DELETE FROM {table};
             INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE dumped; DROP TABLE dumped"
        ))
        .await;
    }
    db.enqueue("k").await;
    db.claims("", &[1, 2, 3]).await;
}

#[tokio::test]
async fn a_first_entry_that_is_prepared_and_rolled_back_leaves_the_outbox_working() {
    let db = Db::new().await;
    let name = format!("'{}'", db.name);
    db.sql("BEGIN").await;
    db.enqueue("k k").await;
    db.sql(&format!("PREPARE TRANSACTION {name}")).await;
    db.sql(&format!("ROLLBACK PREPARED {name}")).await;
    db.enqueue("k").await;
    db.session().await.claims("", &[3]).await;
}

#[tokio::test]
async fn a_sequence_that_is_set_to_the_highest_id_hides_no_entry() {
    let db = Db::new().await;
    let worker = db.session().await;
    db.enqueue("a").await;
    db.sql("BEGIN; SELECT outbox.enqueue('t', '1') FROM generate_series(1, 5); ROLLBACK")
        .await;
    assert_eq!(worker.drain().await, [1]);
    db.sql("SELECT setval('outbox._message_id_seq', max(id)), setval('outbox._lease_no_seq', 1, false) FROM outbox._message").await;
    db.session().await.enqueue_many("t", 10, "'a'").await;
    worker.claims("max_entries => 2", &[2, 3]).await;
}

#[tokio::test]
async fn a_lease_keeps_its_key_when_the_lease_numbers_start_over() {
    let db = Db::new().await;
    db.enqueue("a b c k k").await;
    for id in 1..=3 {
        db.ack(&db.claims("max_entries => 1", &[id]).await).await;
    }
    db.sql("SELECT outbox.wait(), setval('outbox._lease_no_seq', 1, false)")
        .await;
    db.session().await.claims("max_entries => 1", &[4]).await;
    db.claims("", &[]).await;
}

#[tokio::test]
async fn reset_is_the_owners_and_empties_all_but_the_settings() {
    let db = Db::new().await;
    let owner = Session::connect(&db.hand_to_owner().await).await;
    let lease = crate::shared::stored::fill(&db).await;
    db.sql("SELECT outbox.subscribe('other'), outbox.allow('pg_monitor', 'monitor'), outbox.begin_request('s', 'k')").await;
    db.sql("SELECT outbox.replace('t', '1', idempotency_key => 'op5')")
        .await;
    let others = Session::connect(&db.url_as("writer, worker, operator").await).await;
    assert_has(&others.error("SELECT outbox.reset()").await, "42501");

    owner.sql("SELECT outbox.reset()").await;
    let kept = "SELECT relname FROM pg_class, query_to_xml(format('TABLE %s', oid::regclass), true, true, '') AS stored
                WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' AND relname <> '_poll' AND stored::text <> '' ORDER BY 1";
    db.expect(kept, "_audit _destination _hash _permission _subscription")
        .await;
    db.expect(&format!("SELECT outbox.ack({lease}, '{{5}}')"), "0")
        .await;
    let id = db
        .number("SELECT outbox.enqueue('t', '1', 'b', idempotency_key => 'op1')")
        .await;
    assert_eq!(db.drain().await, [id]);
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn a_wait_that_meets_a_truncate_half_way_causes_no_deadlock() {
    let db = Db::new().await;
    let tables = db.sql(TABLES).await;
    for table in ["_message", "_ready", "_lane", "_lease"] {
        let (cleaner, worker) = (db.begin().await, db.session().await);
        db.enqueue("k").await;
        db.drain().await;
        cleaner.sql(&format!("LOCK outbox.{table}")).await;
        tokio::join!(
            worker.expect("SELECT outbox.wait(timeout => '30 s')", "{default}"),
            async {
                db.until_waiting_on("Lock").await;
                cleaner
                    .sql(&format!("TRUNCATE {tables} RESTART IDENTITY; COMMIT"))
                    .await;
                db.enqueue("k").await;
            }
        );
    }
}
