//! A copy of the outbox refuses to work until it is whole and its ids will ascend.

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};

async fn assert_refuses_work(db: &Session) {
    for call in [
        "enqueue('t', '1', 'k')",
        "enqueue('t', '1', not_before => now() + '1 day')",
        "claim()",
        "wait()",
    ] {
        let error = db.error(&format!("SELECT outbox.{call}")).await;
        assert!(
            error.starts_with("55000") && error.contains("outbox.repair()"),
            "{call}: {error}"
        );
    }
}

#[tokio::test]
async fn a_logical_replica_syncs_and_works_after_repair() {
    let (publisher, subscriber) = (
        Postgres::start("wal_level = logical"),
        Postgres::start("wal_retrieve_retry_interval = 100"),
    );
    // Filled before the first copy, and afterwards.
    for filled_first in [true, false] {
        let (source, copy) = (Db::on(&publisher).await, Db::on(&subscriber).await);
        copy.claims("", &[]).await;
        let early = if filled_first {
            Some(fill(&source).await)
        } else {
            None
        };
        source
            .sql("CREATE PUBLICATION everything FOR ALL TABLES")
            .await;
        copy.sql(&format!(
            "CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION everything",
            source.url
        ))
        .await;
        copy.until(
            "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel",
            "t",
        )
        .await;
        let lease = match early {
            Some(lease) => lease,
            None => fill(&source).await,
        };
        let before = contents(&source).await;
        eventually("the replica to catch up", async || {
            (contents(&copy).await == before).then_some(())
        })
        .await;
        copy.sql("DROP SUBSCRIPTION s").await;

        assert_refuses_work(&copy).await;
        for call in [
            "create_destination('new')",
            "replay('{1}', 'again')",
            "discard('{7}', 'no')",
        ] {
            assert_has(
                &copy.error(&format!("SELECT outbox.{call}")).await,
                "outbox.repair()",
            );
        }
        copy.expect(
            "SELECT problem, count(*) FROM outbox.check() GROUP BY 1",
            "sequence behind|3",
        )
        .await;
        copy.expect(
            "SELECT count(*) FROM outbox.repair(); SELECT count(*) FROM outbox.check()",
            "0",
        )
        .await;
        copy.expect(
            "DELETE FROM outbox._audit WHERE action = 'repair' RETURNING role",
            "postgres postgres postgres",
        )
        .await;
        assert_whole(&copy, &before, &lease).await;
    }
}

#[tokio::test]
async fn a_former_primary_refuses_a_writer_that_has_stayed_connected() {
    let (publisher, subscriber) = (Postgres::start("wal_level = logical"), Postgres::start(""));
    let (source, former) = (Db::on(&publisher).await, Db::on(&subscriber).await);
    for _ in 0..3 {
        former.enqueue("k").await;
    }
    source
        .sql("SELECT setval('outbox._message_id_seq', 1000000); CREATE PUBLICATION everything FOR ALL TABLES")
        .await;
    let subscribe = format!(
        "CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION everything WITH (copy_data = false)",
        source.url
    );
    former.sql(&subscribe).await;
    source.enqueue("k").await;
    former
        .until("SELECT count(*) FROM outbox.entries", "4")
        .await;
    former.sql("DROP SUBSCRIPTION s").await;
    // The extension trusts its last check for a tenth of a second.
    pause(150).await;
    assert_has(
        &former.error("SELECT outbox.enqueue('t', '1', 'k')").await,
        "behind",
    );
}

#[tokio::test]
async fn a_restore_is_refused_work_at_every_step_and_then_needs_nothing() {
    let (source, copy) = (Db::new().await, Db::empty(Postgres::shared(), "").await);
    let lease = fill(&source).await;
    let (installation, file) = (Installation::shared(), scratch("dump").join("dump"));
    Postgres::give_to_server(file.parent().unwrap());
    output(
        installation
            .command("pg_dump")
            .args(["-Fc", &source.url, "-f"])
            .arg(&file),
    );
    let restore =
        |options: &[&str]| output(installation.command("pg_restore").args(options).arg(&file));
    restore(&["-d", &copy.url, "--schema-only"]);
    let listing = restore(&["--list"]);
    let mut has_entries = false;
    for item in listing
        .lines()
        .filter(|line| line.contains("TABLE DATA") || line.contains("SEQUENCE SET"))
    {
        if has_entries {
            assert_refuses_work(&copy).await;
        }
        std::fs::write(file.with_extension("list"), item).unwrap();
        restore(&[
            "-d",
            &copy.url,
            "-L",
            file.with_extension("list").to_str().unwrap(),
        ]);
        has_entries =
            (has_entries || item.contains("_held_key")) && !item.contains("_message_id_seq");
    }
    assert_whole(&copy, &contents(&source).await, &lease).await;
}

#[tokio::test]
async fn a_table_that_is_still_loading_stops_work_though_the_sequences_are_set() {
    let db = Db::new().await;
    db.enqueue("k k").await;
    db.sql("SELECT outbox.fail(lease_id, id, 'no', '1 hour') FROM outbox.claim(max_entries => 1)")
        .await;
    db.sql("CREATE TABLE dumped AS TABLE outbox._lane; DELETE FROM outbox._lane")
        .await;
    let restore = db.begin().await;
    restore.sql("INSERT INTO outbox._lane TABLE dumped").await;
    assert_refuses_work(&db.session().await).await;
    assert_has(&db.error("SELECT outbox.repair()").await, "still copying");
    restore.sql("COMMIT").await;
    db.claims("", &[]).await;
}

#[tokio::test]
async fn a_sequence_that_would_break_the_order_is_refused_until_it_is_repaired() {
    for change in [
        "ALTER SEQUENCE @ CACHE 20",
        "ALTER SEQUENCE @ RESTART",
        "SELECT setval('@', 2)",
    ] {
        let db = Db::new().await;
        db.enqueue("k k k k k k").await;
        db.sql(&change.replace('@', "outbox._message_id_seq")).await;
        assert_refuses_work(&db).await;
        db.expect("SELECT count(*) FROM outbox.check()", "1").await;
        db.expect("SELECT count(*) FROM outbox.repair()", "1").await;
        db.enqueue("k").await;
        assert_eq!(db.drain().await, (1..=7).collect::<Vec<_>>(), "{change}");
    }
}

#[tokio::test]
async fn a_writer_that_keeps_trying_is_still_refused_by_a_sequence_that_is_behind() {
    for level in ISOLATION_LEVELS {
        let db = Db::new().await;
        db.sql(&format!("SET default_transaction_isolation = '{level}'"))
            .await;
        for _ in 0..6 {
            db.enqueue("k").await;
        }
        db.sql("SELECT setval('outbox._message_id_seq', 2)").await;
        for _ in 0..10 {
            let refusal = db.error("SELECT outbox.enqueue('t', '1', 'k')").await;
            assert_has(&refusal, "behind");
        }
    }
}

#[tokio::test]
async fn a_sequence_that_is_set_back_by_one_never_hands_out_a_stored_id() {
    for level in ISOLATION_LEVELS {
        let db = Db::new().await;
        let writer = db.session().await;
        writer
            .sql(&format!("SET default_transaction_isolation = '{level}'"))
            .await;
        // By now the writer has checked the tables, and does not check them again.
        for _ in 0..3 {
            writer.enqueue("k").await;
        }
        db.sql("SELECT setval('outbox._message_id_seq', 2)").await;
        // An engine may refuse the enqueue until the repair, or skip the number.
        match writer.attempt("SELECT outbox.enqueue('t', '1', 'k')").await {
            Ok(id) => assert_eq!(id, "4", "{level}"),
            Err(refusal) => assert_has(&refusal, "behind"),
        }
        db.sql("SELECT outbox.repair()").await;
        db.enqueue("k").await;
        assert_eq!(db.drain().await[..4], [1, 2, 3, 4], "{level}");
    }
}

#[tokio::test]
async fn a_sequence_that_was_set_back_below_an_open_transaction_is_refused_after_its_commit() {
    let db = Db::new().await;
    let (open, worker) = (db.begin().await, db.session().await);
    db.sql("SELECT setval('outbox._message_id_seq', 1000000)")
        .await;
    open.enqueue("k").await;
    db.sql("SELECT setval('outbox._message_id_seq', 1)").await;
    // Nobody can see the open transaction's entry yet, so these calls find all in order.
    db.enqueue("other other").await;
    worker.drain().await;
    open.sql("COMMIT").await;

    assert_has(&worker.error("SELECT outbox.claim()").await, "behind");
    eventually("the writer to be refused", async || {
        let attempt = db.attempt("SELECT outbox.enqueue('t', '1', 'other')").await;
        attempt.err().map(|refusal| assert_has(&refusal, "behind"))
    })
    .await;
}

#[tokio::test]
async fn the_very_first_entry_is_not_taken_for_a_copy() {
    // The native engine's writer would stop at the same obstacle.
    let db = Db::with(Engine::Sql, Postgres::shared()).await;
    let (obstacle, worker) = (db.begin().await, db.session().await);
    // The writer checks the tables now, so that it need not below.
    db.sql("SELECT outbox.wait(timeout => '0')").await;
    // This stops the worker once it has seen that no id was ever drawn.
    obstacle.sql("LOCK outbox._held_sequence").await;
    tokio::join!(
        worker.expect("SELECT outbox.wait(timeout => '30 s')", "{default}"),
        async {
            db.until_waiting_on("Lock").await;
            db.enqueue("k").await;
            obstacle.sql("COMMIT").await;
        }
    );
}
