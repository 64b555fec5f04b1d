//! `outbox.wait`. Each wait here may last 30 s and returns no destination if it does.

use outbox_tests::harness::*;

async fn wakes(db: &Db, cause: impl Future) {
    let worker = db.session().await;
    // A wait checks once more at its timeout, so only an earlier return shows that it was woken.
    let woken = "SELECT outbox.wait('{default}', '30 s'), clock_timestamp() < now() + '29 s'";
    tokio::join!(worker.expect(woken, "{default}|t"), async {
        db.until_waiting_on(Engine::under_test().sleep_event())
            .await;
        cause.await
    });
}

#[tokio::test]
async fn each_kind_of_work_wakes_a_sleeper() {
    let db = Db::new().await;
    wakes(&db, db.enqueue("a a")).await;
    let lease = db.claims("max_entries => 1", &[1]).await;
    wakes(&db, db.ack(&lease)).await;
    let lease = db.claims("", &[2]).await;
    wakes(
        &db,
        db.sql(&format!("SELECT outbox.fail({lease}, 2, 'no', '200 ms')")),
    )
    .await;
    let lease = db.claims("", &[2]).await;
    wakes(
        &db,
        db.sql(&format!("SELECT outbox.extend({lease}, '200 ms')")),
    )
    .await;
    db.block_all("no").await;
    wakes(&db, db.sql("SELECT outbox.reopen('{2}', 'again')")).await;
    db.configure("paused => true").await;
    wakes(&db, db.configure("paused => false")).await;
    let undecided = db.begin().await;
    undecided.claims("", &[2]).await;
    wakes(&db, undecided.sql("ROLLBACK")).await;
}

#[tokio::test]
async fn wait_names_the_destinations_with_work() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination(name) FROM unnest('{a,b}'::text[]) name")
        .await;
    db.sql("SELECT outbox.enqueue('t', '1', destination => 'b')")
        .await;
    db.expect(
        "SELECT outbox.wait('{a,b,default,b}'), outbox.wait('{a}', '10 ms'), outbox.wait('{}', '0')",
        "{b}|{}|{}",
    )
    .await;
    assert_has(&db.error("SELECT outbox.wait('{nope}')").await, "42704");
}

#[tokio::test]
async fn wait_never_spins_on_entries_that_cannot_be_claimed() {
    let db = Db::new().await;
    db.configure("on_blocked => 'hold'").await;
    db.enqueue("leased failing held").await;
    let lease = db.claim("lease => '1 hour'").await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, 2, 'no', '1 hour'), outbox.block({lease}, 3, 'no')"
    ))
    .await;
    for more in [1, 10_000] {
        for key in ["'leased'", "'failing'", "'held'"] {
            db.enqueue_many("t", more, key).await;
        }
        // On a busy machine, one claim may run out of time before it has passed them all.
        for _ in 0..3 {
            db.claims("", &[]).await;
        }
        db.expect(
            "SELECT outbox.wait(timeout => '100 ms'), clock_timestamp() >= now() + '100 ms'",
            "{}|t",
        )
        .await;
    }
}

#[tokio::test]
async fn an_idle_native_worker_takes_no_transaction_id() {
    let db = Db::new().await;
    db.enqueue("k").await;
    db.drain().await;
    db.sql("BEGIN; SELECT outbox.wait(timeout => '0'), outbox.claim(), outbox.housekeep(), outbox.report_blocks()")
        .await;
    db.expect("SELECT pg_current_xact_id_if_assigned()", "")
        .await;
}

#[tokio::test]
async fn a_key_that_a_long_transaction_makes_due_is_not_hidden() {
    let db = Db::new().await;
    db.enqueue("a").await;
    db.block_all("no").await;
    let operator = db.begin().await;
    operator.sql("SELECT outbox.reopen('{1}', 'again')").await;
    // Meanwhile, this connection's low-water mark on due times passes that key.
    for id in 2..=5 {
        pause(600).await;
        db.enqueue("b").await;
        assert_eq!(db.drain().await, [id]);
    }
    operator.sql("COMMIT").await;
    db.claims("", &[1]).await;
}

#[tokio::test]
async fn hundreds_of_destinations_and_a_worker_that_only_settles_count_as_served() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('d' || n) FROM generate_series(1, 700) n")
        .await;
    db.sql("SELECT outbox.wait(ARRAY(SELECT destination FROM outbox.destinations), '0')")
        .await;
    db.expect(
        "SELECT count(outbox.last_polled(destination)) FROM outbox.destinations",
        "701",
    )
    .await;

    db.enqueue("a").await;
    let (lease, claimed) = (db.claim("").await, db.sql("SELECT now()").await);
    db.until(
        &format!("SELECT outbox.settle({lease}); SELECT outbox.last_polled() > '{claimed}'"),
        "t",
    )
    .await;
}

#[tokio::test]
async fn a_wait_for_many_destinations_misses_no_kind_of_work() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('d' || n) FROM generate_series(1, 100) n")
        .await;
    let (worker, wait) = (
        db.session().await,
        "SELECT outbox.wait(ARRAY(SELECT destination FROM outbox.destinations), '30 s')",
    );
    for (change, woken) in [
        ("outbox.enqueue('t', '1', destination => 'd7')", "{d7}"),
        (
            "outbox.enqueue('t', '1', destination => 'd8', not_before => now() + '300 ms')",
            "{d8}",
        ),
        (
            "outbox.enqueue('t', '1', destination => 'd9'), outbox.claim('d9', lease => '300 ms')",
            "{d9}",
        ),
    ] {
        worker.expect(&wait.replace("30 s", "0"), "{}").await;
        let change = format!("SELECT pg_sleep(0.2), {change}");
        tokio::join!(worker.expect(wait, woken), db.sql(&change));
        db.ack(
            &db.claim(&format!("'{}'", woken.trim_matches(['{', '}'])))
                .await,
        )
        .await;
    }
    let with_unknown =
        "SELECT outbox.wait(ARRAY(SELECT destination FROM outbox.destinations) || '{absent}', '0')";
    assert_has(&worker.error(with_unknown).await, "42704");
}
