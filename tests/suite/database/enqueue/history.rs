//! A new subscriber gets the history and then the live entries, each once and in order per key.

use outbox_tests::harness::*;

const SUBSCRIBE: &str = "SELECT outbox.subscribe_with_history('new', 't')";
const STATE: &str = "SELECT state FROM outbox.stats WHERE destination = 'new'";

async fn with_subscriber() -> Db {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('new')").await;
    db
}

fn enqueue(number: i32, key: &str) -> String {
    format!("SELECT outbox.enqueue('t', '{number}', '{key}')")
}

async fn subscribe_and_copy_one(db: &Db) {
    db.sql(SUBSCRIBE).await;
    let step = "SELECT outbox.housekeep(1); SELECT copied FROM outbox._history";
    db.until(step, "1").await;
}

async fn finish(db: &Db) {
    let step = format!("SELECT outbox.housekeep(3); SELECT ({STATE}) = 'history'");
    db.until(&step, "f").await;
}

/// The subscriber's payloads, in the order of delivery.
async fn delivered(db: &Db, destination: &str) -> String {
    db.sql(&format!(
        "SELECT convert_from(payload, 'UTF8') FROM outbox.claim('{destination}', 100000)"
    ))
    .await
}

#[tokio::test]
async fn live_copies_wait_behind_the_history_which_has_each_retained_entry_once() {
    let db = with_subscriber().await;
    db.sql(&enqueue(1, "a")).await;
    db.drain().await;
    db.sql(
        "SELECT outbox.replay('{1}', 'again'), outbox.enqueue('other topic', '0');
         SELECT outbox.discard(ARRAY[outbox.enqueue('t', '0')], 'no');
         SELECT outbox.set_aside(ARRAY[outbox.enqueue('t', '0', idempotency_key => 'op')], 'no');
         SELECT outbox.enqueue('t', '2', idempotency_key => 'op');
         SELECT outbox.enqueue('t', '0', not_before => now() + '1 day')",
    )
    .await;
    db.sql(&enqueue(3, "a")).await;
    // The subscriber's cursor passes all ids so far.
    assert_eq!(delivered(&db, "new").await, "");

    db.expect(SUBSCRIBE, "t").await;
    db.sql(&enqueue(4, "a")).await;
    assert_eq!(delivered(&db, "new").await, "");
    db.expect("SELECT outbox.wait('{new}', '0')", "{}").await;
    db.expect(SUBSCRIBE, "f").await;
    finish(&db).await;
    db.sql(&enqueue(5, "a")).await;
    assert_eq!(delivered(&db, "new").await, "1 2 3 4 5");
    db.expect(
        "SELECT pending FROM outbox.stats WHERE destination = 'new'",
        "6",
    )
    .await;
    db.expect(SUBSCRIBE, "f").await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn it_waits_for_writers_that_were_open_and_keeps_the_order_of_their_commits() {
    let db = with_subscriber().await;
    let (open, prepared, old_snapshot) = (db.begin().await, db.begin().await, db.session().await);
    open.sql(&enqueue(2, "k")).await;
    prepared.sql(&enqueue(3, "k")).await;
    old_snapshot
        .sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        .await;
    db.expect(SUBSCRIBE, "t").await;
    // This one has a live copy, and commits before the late writers.
    db.sql(&enqueue(1, "k")).await;

    let waits_for = async |what: &str| {
        db.sql("SELECT outbox.housekeep(); SELECT outbox.housekeep()")
            .await;
        assert_has(&db.sql(&STATE.replace("state", "summary")).await, what);
    };
    waits_for(&format!(
        "process {}",
        open.sql("SELECT pg_backend_pid()").await
    ))
    .await;
    open.sql("COMMIT").await;
    let name = unique("history");
    prepared.sql(&format!("PREPARE TRANSACTION '{name}'")).await;
    waits_for(&format!(
        "process {}",
        old_snapshot.sql("SELECT pg_backend_pid()").await
    ))
    .await;
    old_snapshot
        .sql(&format!("{}; COMMIT", enqueue(4, "other")))
        .await;
    waits_for("prepared transaction").await;
    db.sql(&format!("COMMIT PREPARED '{name}'")).await;
    db.sql(&enqueue(5, "k")).await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "1 2 3 4 5");
    assert_eq!(delivered(&db, "default").await, "1 2 3 4 5");
}

#[tokio::test]
async fn under_live_writers_the_subscriber_gets_what_the_source_has_in_its_order() {
    let db = with_subscriber().await;
    db.enqueue_many("t", 500, "n % 5").await;
    let write = async |writer: i32| {
        let session = db.session().await;
        for n in 0..60 {
            let (number, key) = (writer * 1000 + n, (n % 5).to_string());
            session
                .sql(&format!(
                    "BEGIN; {}; SELECT pg_sleep(random() / 100); COMMIT",
                    enqueue(number, &key)
                ))
                .await;
        }
    };
    let operate = async {
        db.until("SELECT count(*) > 520 FROM outbox.entries", "t")
            .await;
        db.sql(SUBSCRIBE).await;
        db.until(
            &format!("SELECT outbox.housekeep(100); SELECT ({STATE}) = 'history'"),
            "f",
        )
        .await;
    };
    // Commits of one key that overlap have no order, so each writer's own are compared.
    tokio::join!(write(1), write(2), write(3), operate);
    let by_writer = |destination: &str| {
        format!(
            "SELECT count(*), md5(string_agg(body, ' ' ORDER BY writer, key, ordinality))
             FROM outbox.claim('{destination}', 100000) WITH ORDINALITY,
                  convert_from(payload, 'UTF8') AS body, div(body::int, 1000) AS writer"
        )
    };
    let source = db.sql(&by_writer("default")).await;
    assert!(source.starts_with("680|"));
    db.expect(&by_writer("new"), &source).await;
}

#[tokio::test]
async fn a_destination_that_has_those_keys_is_refused_and_unsubscribe_ends_the_wait() {
    let db = with_subscriber().await;
    db.sql(&enqueue(1, "k")).await;
    db.sql("SELECT outbox.enqueue('t', '2', 'k', destination => 'new')")
        .await;
    assert_has(
        &db.error(SUBSCRIBE).await,
        r#"already has entries of the key "k""#,
    );
    db.expect("SELECT count(*) FROM outbox.subscriptions", "0")
        .await;

    db.sql("SELECT outbox.subscribe_with_history('new', 'other')")
        .await;
    assert_eq!(delivered(&db, "new").await, "");
    db.sql("SELECT outbox.unsubscribe('new', 'other')").await;
    assert_eq!(delivered(&db, "new").await, "2");
    assert_has(
        &db.error("SELECT outbox.subscribe('new', 'ship ')").await,
        "end with a space",
    );
}

#[tokio::test]
async fn retention_keeps_what_a_history_has_yet_to_copy() {
    let db = with_subscriber().await;
    db.configure("retention => '0'").await;
    let (late, dump) = (db.begin().await, db.begin().await);
    late.sql(&enqueue(1, "k")).await;
    dump.sql("SELECT pg_current_xact_id()").await;
    db.sql(SUBSCRIBE).await;
    late.sql("COMMIT").await;
    db.drain().await;
    db.sql("SELECT outbox.housekeep()").await;
    dump.sql("COMMIT").await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "1");
    db.until(
        "SELECT outbox.housekeep(); SELECT count(*) FROM outbox.entries WHERE destination = 'default'",
        "0",
    )
    .await;
}

/// Entry 1 has a live copy, and a late writer has committed entry 2 of the same key behind it.
async fn with_early_copy() -> Db {
    let db = with_subscriber().await;
    let late = db.begin().await;
    late.sql(&enqueue(2, "k")).await;
    db.sql(SUBSCRIBE).await;
    db.sql(&enqueue(1, "k")).await;
    late.sql("COMMIT").await;
    db
}

fn id_on(destination: &str) -> String {
    format!(
        "ARRAY(SELECT id FROM outbox.entries WHERE destination = '{destination}' AND payload = '1')"
    )
}

#[tokio::test]
async fn a_live_copy_keeps_its_place_and_its_payload_whatever_becomes_of_its_original() {
    let (original, copy) = (id_on("default"), id_on("new"));
    for (change, expected) in [
        (format!("discard({original}, 'no')"), "1 2"),
        (format!("erase({original}, 'no')"), "1 2"),
        (format!("amend({copy}, '{{7}}', 'typo')"), "7 2"),
        (format!("discard({copy}, 'no')"), "2"),
    ] {
        let db = with_early_copy().await;
        db.sql(&format!("SELECT outbox.{change}")).await;
        finish(&db).await;
        assert_eq!(delivered(&db, "new").await, expected, "{change}");
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}

#[tokio::test]
async fn a_live_copy_that_is_blocked_holds_the_late_writers_entry() {
    let (db, copy) = (with_early_copy().await, id_on("new"));
    db.sql(&format!("SELECT outbox.set_aside({copy}, 'wait')"))
        .await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "");
    db.sql(&format!("SELECT outbox.reopen({copy}, 'go')")).await;
    assert_eq!(delivered(&db, "new").await, "1 2");
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn a_live_copy_that_was_cancelled_is_not_made_again() {
    let db = with_subscriber().await;
    db.sql(SUBSCRIBE).await;
    db.sql("SELECT outbox.enqueue('t', '1', idempotency_key => 'op')")
        .await;
    db.drain().await;
    db.sql("SELECT outbox.cancel('op')").await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "");
}

#[tokio::test]
async fn an_entry_is_not_copied_while_its_cancel_is_uncommitted() {
    let db = with_subscriber().await;
    db.enqueue("first").await;
    db.sql("SELECT outbox.enqueue('t', '1', idempotency_key => 'op')")
        .await;
    subscribe_and_copy_one(&db).await;
    let application = db.begin().await;
    application.expect("SELECT outbox.cancel('op')", "t").await;
    db.sql("SELECT outbox.housekeep()").await;
    application.sql("COMMIT").await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "{}");
}

#[tokio::test]
async fn repair_keeps_the_ids_that_a_history_has_reserved() {
    let db = with_subscriber().await;
    db.sql(&format!("{}; {}", enqueue(1, "k"), enqueue(2, "k")))
        .await;
    subscribe_and_copy_one(&db).await;
    // A logical replica has the rows, but not the sequence's position.
    db.sql("SELECT setval('outbox._message_id_seq', 1); SELECT outbox.repair()")
        .await;
    db.sql(&enqueue(3, "k")).await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "1 2 3");
}

#[tokio::test]
async fn the_history_stays_in_front_if_housekeep_shares_a_transaction_with_an_enqueue() {
    let db = with_subscriber().await;
    db.sql(&format!("{}; {}", enqueue(1, "k"), enqueue(2, "k")))
        .await;
    db.sql(SUBSCRIBE).await;
    db.sql(&enqueue(3, "k")).await;
    let step = format!(
        "SELECT outbox.enqueue('other', '0', 'k'); SELECT outbox.housekeep();
         SELECT ({STATE}) = 'history'"
    );
    db.until(&step, "f").await;
    assert_eq!(delivered(&db, "new").await, "1 2 3");
}

#[tokio::test]
async fn a_batch_keeps_to_max_rows_among_entries_that_were_moved_at_their_commit() {
    let db = with_subscriber().await;
    let import = db.begin().await;
    import.enqueue_many("t", 30, "'k'").await;
    db.sql(&enqueue(0, "k")).await;
    import.sql("COMMIT").await;
    db.sql(SUBSCRIBE).await;
    let step = "SELECT outbox.housekeep(5); SELECT copied > 1 FROM outbox._history";
    db.until(step, "t").await;
    assert!(db.number("SELECT copied FROM outbox._history").await <= 6);
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, delivered(&db, "default").await);
}

/// A long transaction, such as a dump, lets any number of live copies gather.
#[tokio::test]
async fn the_search_for_early_copies_keeps_to_max_rows() {
    let db = with_subscriber().await;
    let late = db.begin().await;
    late.sql(&enqueue(0, "7")).await;
    db.sql(SUBSCRIBE).await;
    db.enqueue_many("t", 2000, "n % 100").await;
    late.sql("COMMIT").await;
    let rows_read = "SELECT pg_stat_get_xact_tuples_returned('outbox._message_pkey'::regclass)";
    eventually("the history", async || {
        db.sql("BEGIN").await;
        let before = db.number(rows_read).await;
        db.sql("SELECT outbox.housekeep(100)").await;
        let read = db.number(rows_read).await - before;
        assert!(read < 2000, "{read} rows");
        db.sql("COMMIT").await;
        (db.sql(STATE).await != "history").then_some(())
    })
    .await;
    let of_key = |destination: &str| {
        format!("SELECT payload FROM outbox.claim('{destination}', 100000) WHERE key = '7'")
    };
    db.expect(&of_key("new"), &db.sql(&of_key("default")).await)
        .await;
}

#[tokio::test]
async fn a_late_writer_is_awaited_even_if_it_does_the_housekeeping_itself() {
    let db = with_subscriber().await;
    let late = db.begin().await;
    late.sql(&enqueue(2, "k")).await;
    db.sql(SUBSCRIBE).await;
    db.sql(&enqueue(1, "k")).await;
    late.sql("SELECT outbox.housekeep(); COMMIT").await;
    finish(&db).await;
    assert_eq!(delivered(&db, "new").await, "1 2");
}

/// A claim that saw the last step without the copies would begin with the live ones.
#[tokio::test]
async fn the_last_step_does_not_share_a_transaction_with_the_copies() {
    let db = with_subscriber().await;
    db.sql(&format!("{}; {}", enqueue(1, "k"), enqueue(2, "k")))
        .await;
    subscribe_and_copy_one(&db).await;
    db.sql(&"SELECT outbox.housekeep();".repeat(5)).await;
    db.expect("SELECT step, copied FROM outbox._history", "copying|2")
        .await;
}

#[tokio::test]
async fn copies_keep_their_place_if_their_own_transaction_unsubscribes_or_resets_its_settings() {
    for ending in ["SELECT outbox.unsubscribe('new', 't')", "RESET ALL"] {
        let db = with_subscriber().await;
        db.sql(&format!("{}; {}", enqueue(1, "k"), enqueue(2, "k")))
            .await;
        subscribe_and_copy_one(&db).await;
        db.sql(&enqueue(3, "k")).await;
        db.sql(&format!("SELECT outbox.housekeep(); {ending}"))
            .await;
        finish(&db).await;
        assert_eq!(delivered(&db, "new").await, "1 2 3", "{ending}");
    }
}
