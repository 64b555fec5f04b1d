//! Rows that were lost or came back, as pg_repack left them under 0.1.0, are reported and mended.

use outbox_tests::harness::*;

use crate::shared::stored::fill;

#[tokio::test]
async fn a_lost_entry_holds_only_its_key_and_is_not_spun_on() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    db.enqueue("a a a b").await;
    db.sql("DELETE FROM outbox._message WHERE id = 2").await;
    assert_eq!(db.drain().await, [1, 4]);
    db.expect("SELECT outbox.wait(timeout => '50 ms')", "{}")
        .await;

    let _relay = Relay::http(&db, &endpoint.url, "").await;
    let report = cli(&db.url_as("worker").await, "doctor").await.exits(3).out;
    assert_has(&report, "entries lost: ids {2}");
    let operator = Session::connect(&db.url_as("operator").await).await;
    assert_has(
        &operator.sql("SELECT * FROM outbox.repair()").await,
        "their keys go on: ids {2}",
    );
    db.until(
        "SELECT id, status FROM outbox.entries WHERE key = 'a' ORDER BY id",
        "1|done 3|done",
    )
    .await;
    db.expect(
        "SELECT entry_id FROM outbox.audit WHERE action = 'repair' AND reason LIKE 'entries lost%'",
        "2",
    )
    .await;
    cli(&db.url, "doctor").await.exits(0);
}

#[tokio::test]
async fn each_kind_of_damage_is_listed_exactly_and_mended() {
    // See `fill`: 7 is ready, 5 leased, 2 holds 3, 4 retries and 8 is scheduled.
    for (damage, found, deliverable) in [
        (
            "DELETE FROM @_ready WHERE id = 7",
            "entries not queued|ids {7}",
            &[7][..],
        ),
        ("DELETE FROM @_lease", "entries not queued|ids {5}", &[5, 7]),
        (
            "DELETE FROM @_lane; DELETE FROM @_parked",
            "entries not queued|ids {2,3,4,8}",
            &[7],
        ),
        (
            "DELETE FROM @_lane",
            "keys stuck|the queues of 3 keys are damaged",
            &[7],
        ),
        (
            "DELETE FROM @_message WHERE id IN (2, 5, 7, 8)",
            "entries lost|ids {2,5,7,8}",
            &[3],
        ),
        (
            "INSERT INTO @_ready VALUES (1, 1, 0), (4, 4, 0)",
            "entries queued again|ids {1,4}",
            &[7],
        ),
        (
            "UPDATE @_held_key SET free_at = NULL",
            "idempotency keys not freed|ids {1}",
            &[7],
        ),
        (
            "DELETE FROM @_destination WHERE name = 'other'",
            "destination missing|entries wait for destination number 1, which is gone",
            &[7],
        ),
        (
            "DELETE FROM @_parked WHERE first_id = 4; UPDATE @_lane SET due_at = now() WHERE first_id = 4",
            "entries not queued|ids {4} keys stuck|the queues of 1 keys are damaged",
            &[7],
        ),
    ] {
        let db = Db::new().await;
        fill(&db).await;
        db.expect(
            "SELECT * FROM outbox.check() UNION ALL SELECT *, NULL FROM outbox.repair()",
            "",
        )
        .await;
        db.sql(&damage.replace('@', "outbox.")).await;
        db.expect("SELECT problem, detail FROM outbox.check()", found)
            .await;
        db.sql("BEGIN").await;
        // One claim parks a lost entry, and the next stops its key.
        db.drain().await;
        db.drain().await;
        db.expect("SELECT outbox.wait(timeout => '0'); ROLLBACK", "{}")
            .await;

        assert_ne!(
            db.sql("SELECT * FROM outbox.repair()").await,
            "",
            "{damage}"
        );
        db.expect("SELECT * FROM outbox.check()", "").await;
        assert_eq!(db.drain().await, deliverable, "{damage}");
    }
}

#[tokio::test]
async fn changes_that_only_a_person_can_undo_are_reported_with_their_remedy() {
    let db = Db::new().await;
    for change in [
        "_ready SET UNLOGGED",
        "_destination DISABLE TRIGGER invalidate_caches",
    ] {
        db.sql(&format!("ALTER TABLE outbox.{change}")).await;
        let remedy = db.sql("SELECT remedy FROM outbox.check()").await;
        db.sql(remedy.strip_prefix("Run ").unwrap().trim_end_matches('.'))
            .await;
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
    db.sql("CREATE TRIGGER t AFTER INSERT ON outbox._message EXECUTE FUNCTION suppress_redundant_updates_trigger()")
        .await;
    db.expect(
        "SELECT problem, detail FROM outbox.check()",
        "trigger misses writes|t on outbox._message",
    )
    .await;
}
