//! The inbox, and deduplicated requests.

use outbox_tests::harness::*;

const RECEIVE: &str = "SELECT outbox.receive('billing', 'm1')";
const BEGIN: &str = "SELECT * FROM outbox.begin_request('orders', 'r1', 'print')";
const FINISH: &str = "SELECT outbox.finish_request('orders', 'r1', '7')";

#[tokio::test]
async fn a_concurrent_repeat_waits_for_the_first_and_takes_over_if_it_rolls_back() {
    for (call, rest, end, second_gets) in [
        (RECEIVE, "", "COMMIT", "f"),
        (RECEIVE, "", "ROLLBACK", "t"),
        (BEGIN, FINISH, "COMMIT", "f|7"),
        (BEGIN, FINISH, "ROLLBACK", "t|"),
    ] {
        let db = Db::new().await;
        let (first, second) = (db.begin().await, db.session().await);
        assert!(first.sql(call).await.starts_with('t'));
        tokio::join!(second.expect(call, second_gets), async {
            db.until_waiting_on("Lock").await;
            first.sql(&format!("{rest}; {end}")).await
        });
    }
}

#[tokio::test]
async fn a_misused_request_is_refused() {
    let db = Db::new().await;
    assert_has(&db.error(FINISH).await, "55000");
    db.sql(BEGIN).await;
    assert_has(
        &db.error(BEGIN).await,
        "55000 the request 'r1' ran without finish_request",
    );
    db.sql(FINISH).await;
    assert_has(&db.error(FINISH).await, "55000");
    assert_has(&db.error(&BEGIN.replace("print", "other")).await, "22023");
    db.expect(&BEGIN.replace("orders", "refunds"), "t|").await;
}

#[tokio::test]
async fn what_is_past_its_keep_counts_as_new_and_is_removed_without_waiting() {
    let db = Db::new().await;
    let brief = "SELECT outbox.receive('c', 'brief', '1 us'), outbox.begin_request('s', 'brief', keep => '1 us')";
    db.expect(
        "SELECT outbox.receive('ab', 'c'), outbox.receive('a', 'bc')",
        "t|t",
    )
    .await;
    db.expect(brief, "t|(t,)").await;
    let application = db.begin().await;
    application.expect(brief, "t|(t,)").await;
    db.expect("SET lock_timeout = '1 ms'; SELECT outbox.housekeep()", "0")
        .await;
    application.sql("COMMIT").await;
    db.expect(
        "SELECT outbox.housekeep(), outbox.receive('ab', 'c')",
        "2|f",
    )
    .await;
}
