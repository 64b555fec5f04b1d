//! A key's entries arrive in the order of their commits, whatever their ids.

use outbox_tests::harness::*;

/// Entry 1 commits after entry 2. Both have the key `k`.
async fn inverted() -> Db {
    let db = Db::new().await;
    let late = db.begin().await;
    late.enqueue("k").await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    db
}

async fn assert_sound(db: &Db) {
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn writers_that_lock_their_row_late_leave_the_consumer_on_its_last_state() {
    let db = Db::new().await;
    db.sql("CREATE TABLE orders AS SELECT 'new' AS status")
        .await;
    let writers = [(db.begin().await, "paid"), (db.begin().await, "cancelled")];
    for (writer, status) in &writers {
        writer
            .sql(&format!("SELECT outbox.enqueue('t', '\"{status}\"', 'k')"))
            .await;
    }
    for (writer, status) in writers.iter().rev() {
        writer
            .sql(&format!("UPDATE orders SET status = '{status}'; COMMIT"))
            .await;
    }
    db.expect("TABLE orders", "paid").await;
    db.expect(
        "SELECT id, convert_from(payload, 'UTF8') FROM outbox.claim()",
        r#"2|"cancelled" 1|"paid""#,
    )
    .await;
}

#[tokio::test]
async fn it_holds_at_every_isolation_level_and_through_two_phase_commit() {
    for level in ISOLATION_LEVELS {
        for is_prepared in [false, true] {
            let db = Db::new().await;
            let late = db.session().await;
            late.sql(&format!("BEGIN ISOLATION LEVEL {level}")).await;
            late.enqueue("k k").await;
            db.enqueue("k").await;
            late.enqueue("k").await;
            if is_prepared {
                late.sql(&format!("PREPARE TRANSACTION '{}'", db.name))
                    .await;
                db.sql(&format!("COMMIT PREPARED '{}'", db.name)).await;
            } else {
                late.sql("COMMIT").await;
            }
            assert_sound(&db).await;
            assert_eq!(db.drain().await, [3, 1, 2, 4], "{level}");
        }
    }
}

#[tokio::test]
async fn it_holds_if_the_writer_resets_its_settings_before_the_commit() {
    let db = Db::new().await;
    let late = db.begin().await;
    late.enqueue("k").await;
    db.enqueue("k").await;
    late.sql("RESET ALL; COMMIT").await;
    assert_eq!(db.drain().await, [2, 1]);
}

#[tokio::test]
async fn savepoints_keep_the_order_within_a_transaction() {
    let db = Db::new().await;
    let late = db.begin().await;
    for step in ["SAVEPOINT a", "SAVEPOINT b", "ROLLBACK TO b", "RELEASE a"] {
        late.enqueue("k").await;
        late.sql(step).await;
    }
    late.enqueue("k").await;
    late.expect("SELECT id FROM outbox.pending ORDER BY id", "1 2 4 5")
        .await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    assert_eq!(db.drain().await, [6, 1, 2, 4, 5]);
}

#[tokio::test]
async fn an_entry_goes_behind_one_that_was_moved_itself() {
    let db = Db::new().await;
    let (first, last) = (db.begin().await, db.begin().await);
    first.enqueue("k").await;
    db.enqueue("k").await;
    last.enqueue("k").await;
    first.sql("COMMIT").await;
    last.sql("COMMIT").await;
    assert_eq!(db.drain().await, [2, 1, 3]);
}

#[tokio::test]
async fn it_holds_behind_more_entries_than_a_commit_looks_at() {
    let db = Db::new().await;
    let late = db.begin().await;
    late.enqueue("k").await;
    db.enqueue_many("t", 1500, "CASE n WHEN 1500 THEN 'k' ELSE 'other' END")
        .await;
    late.sql("COMMIT").await;
    assert!(db.drain().await.ends_with(&[1501, 1]));
}

#[tokio::test]
async fn nothing_moves_unless_its_key_was_overtaken() {
    let db = Db::new().await;
    let (first, second) = (db.begin().await, db.begin().await);
    first.sql("SAVEPOINT s").await;
    first.enqueue("k k").await;
    second.enqueue("k").await;
    db.enqueue("other").await;
    first.sql("COMMIT").await;
    second.sql("COMMIT").await;
    db.expect("SELECT id FROM outbox.entries WHERE position <> id", "")
        .await;
}

#[tokio::test]
async fn copies_arrive_in_the_order_of_their_originals() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('copies'), outbox.subscribe('copies')")
        .await;
    let late = db.begin().await;
    late.enqueue("k").await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    db.claims("", &[3, 1]).await;
    db.claims("'copies'", &[4, 2]).await;
}

#[tokio::test]
async fn a_moved_entry_keeps_its_place_however_it_comes_back() {
    for setback in [
        "release(@)",
        "fail(@, 2, 'no', '0')",
        "extend(@, '1 us')",
        "block(@, 1, 'no'), outbox.block(@, 2, 'no'), outbox.reopen('{1, 2}', 'mended')",
        "release(@), outbox.set_aside('{1}', 'wait'), outbox.reopen('{1}', 'go')",
    ] {
        let db = inverted().await;
        let lease = db.claims("", &[2, 1]).await;
        db.expect(&format!("SELECT outbox.ack({lease}, '{{1}}')"), "0")
            .await;
        db.expect(
            &format!("SELECT remaining FROM outbox.settle({lease})"),
            "{1,2}",
        )
        .await;
        db.sql(&format!("SELECT outbox.{setback}").replace('@', &lease.to_string()))
            .await;
        db.enqueue("k").await;
        assert_sound(&db).await;
        assert_eq!(db.drain().await, [2, 1, 4], "{setback}");
    }
}

#[tokio::test]
async fn its_id_still_finds_a_moved_entry_until_retention_removes_it() {
    let db = inverted().await;
    db.ack(&db.claims("max_entries => 1", &[2]).await).await;
    db.expect("SELECT id, position FROM outbox.pending", "1|3")
        .await;
    db.expect(
        "SELECT pending, oldest_pending_age > '0' FROM outbox.stats",
        "1|t",
    )
    .await;
    db.expect(
        "SELECT outcome FROM outbox.discard('{1}', 'no')",
        "discarded",
    )
    .await;
    db.configure("retention => '0'").await;
    db.expect("SELECT outbox.housekeep()", "2").await;
    db.expect("TABLE outbox._moved", "").await;
    assert_sound(&db).await;
}

#[tokio::test]
async fn a_sequence_that_is_set_back_never_hands_out_a_position_as_an_id() {
    for level in ISOLATION_LEVELS {
        let db = Db::new().await;
        let (writer, late) = (db.session().await, db.begin().await);
        writer
            .sql(&format!("SET default_transaction_isolation = '{level}'"))
            .await;
        late.enqueue("k").await;
        // The writer checks the tables now, before the sequence changes.
        writer.enqueue("k").await;
        late.sql("COMMIT").await;
        let position = db.number("SELECT max(position) FROM outbox._moved").await;
        db.sql(&format!(
            "SELECT setval('outbox._message_id_seq', {position} - 1)"
        ))
        .await;
        // An engine may refuse the enqueue until the repair, or skip the number.
        match writer.attempt("SELECT outbox.enqueue('t', '1', 'k')").await {
            Ok(id) => assert_eq!(id, (position + 1).to_string(), "{level}"),
            Err(refusal) => assert_has(&refusal, "behind"),
        }
        db.sql("SELECT outbox.repair()").await;
        db.enqueue("k").await;
        assert_eq!(db.drain().await[..2], [2, 1]);
    }
}

#[tokio::test]
async fn replays_backfills_and_previews_go_by_that_order() {
    let db = inverted().await;
    let lease = db.claim("").await;
    db.sql(&format!("SELECT outbox.block({lease}, 2, 'no')"))
        .await;
    db.expect("SELECT waiting_behind FROM outbox.blocked", "1")
        .await;
    db.sql("SELECT outbox.reopen('{2}', 'mended')").await;
    db.drain().await;
    db.expect(
        "SELECT risk FROM outbox.risks('replay', '{2}')",
        "overtaken",
    )
    .await;
    db.expect("SELECT risk FROM outbox.risks('replay', '{1}')", "")
        .await;
    db.sql(
        "SELECT outbox.create_destination('new');
         SELECT outbox.backfill('{1, 2}', 'new', 'history');
         SELECT outbox.replay('{1, 2}', 'again')",
    )
    .await;
    db.expect(
        "SELECT copy_of FROM outbox.pending ORDER BY position",
        "2 1 2 1",
    )
    .await;
}

#[tokio::test]
async fn the_command_line_keeps_that_order_across_its_parts() {
    let db = Db::new().await;
    let late = db.begin().await;
    late.enqueue("k").await;
    db.enqueue_many("t", 1100, "'k'").await;
    late.sql("COMMIT").await;
    db.drain().await;
    cli(&db.url, "replay --all --reason again").await.exits(0);
    db.expect(
        "SELECT copy_of FROM outbox.pending ORDER BY position DESC LIMIT 1",
        "1",
    )
    .await;
}

#[tokio::test]
async fn an_entry_that_its_own_transaction_has_amended_or_parked_moves_too() {
    let release = "SELECT outbox.release(lease_id) FROM outbox.claim() LIMIT 1";
    for change in [
        "SELECT outbox.amend('{2}', '{9}', 'typo')",
        "SELECT outbox.set_aside('{2}', 'wait')",
        release,
    ] {
        let db = Db::new().await;
        let late = db.begin().await;
        late.enqueue("k k").await;
        late.sql(change).await;
        db.enqueue("k").await;
        late.sql("COMMIT").await;
        db.sql("SELECT outbox.reopen('{2}', 'go')").await;
        assert_eq!(db.drain().await, [3, 1, 2], "{change}");
        assert_sound(&db).await;
    }
}

#[tokio::test]
async fn an_entry_does_not_become_that_of_the_transaction_that_amends_or_purges_it() {
    for change in ["amend('{2}', '{9}', 'typo')", "purge('{3}', 'asked')"] {
        let db = Db::new().await;
        let late = db.begin().await;
        late.enqueue("k").await;
        db.enqueue("k").await;
        db.sql("SELECT outbox.enqueue('t', NULL, 'l', tombstone => true)")
            .await;
        db.enqueue("l").await;
        late.sql(&format!("SELECT outbox.{change}")).await;
        late.enqueue("other").await;
        late.sql("COMMIT").await;
        let mut order = db.drain().await;
        order.retain(|id| *id != 5);
        assert_eq!(order, [2, 3, 4, 1], "{change}");
    }
}

#[tokio::test]
async fn the_commit_needs_no_right_of_a_role_that_enqueues_through_a_function() {
    let db = Db::new().await;
    let role = unique("stranger");
    db.sql(&format!(
        "CREATE ROLE {role} LOGIN;
         CREATE FUNCTION send() RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
             SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op');
             SELECT outbox.cancel('op');
             SELECT outbox.enqueue('t', '1', 'k') $$"
    ))
    .await;
    let late = Session::connect(&db.url_of(&role)).await;
    late.sql("BEGIN; SELECT send()").await;
    db.enqueue("k").await;
    late.sql("COMMIT").await;
    assert_eq!(db.drain().await, [3, 2]);
}
