//! An application's test sees what its transaction has enqueued, and nothing of anybody else's.

use outbox_tests::harness::*;

const KEYS: &str = "SELECT key FROM outbox.enqueued()";

#[tokio::test]
async fn a_writer_sees_the_entries_of_its_own_transaction_alone() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination('audit'); SELECT outbox.subscribe('audit')")
        .await;
    let writer = Session::connect(&db.url_as("writer").await).await;
    writer.enqueue("committed").await;
    writer.sql("BEGIN").await;
    writer.expect(KEYS, "").await;

    writer.enqueue("own").await;
    db.enqueue("of-another").await;
    writer
        .sql(
            "SAVEPOINT s; SELECT outbox.enqueue('t', '1', 'rolled-back'); ROLLBACK TO s;
             SELECT outbox.enqueue('t', '1', 'cancelled', idempotency_key => 'op'); SELECT outbox.cancel('op');
             SELECT outbox.enqueue('t', '1', 'scheduled', not_before => now() + '1 day'); RELEASE s",
        )
        .await;
    writer.expect(KEYS, "own scheduled").await;
    writer.sql("COMMIT").await;
    writer.expect(KEYS, "").await;

    let monitor = Session::connect(&db.url_as("monitor").await).await;
    assert_has(
        &monitor
            .error("SELECT outbox._enqueued_as(current_user)")
            .await,
        "42501",
    );
}

#[tokio::test]
async fn a_confined_writer_does_not_see_what_a_function_has_enqueued_elsewhere() {
    let db = Db::new().await;
    let role = db.new_role("").await;
    db.sql(&format!(
        "SELECT outbox.create_destination('codes'); SELECT outbox.allow('{role}', 'writer', 'default');
         CREATE FUNCTION send_code() RETURNS bigint LANGUAGE sql SECURITY DEFINER
         RETURN outbox.enqueue('t', '1234', 'secret', destination => 'codes')"
    ))
    .await;
    let writer = Session::connect(&db.url_of(&role)).await;
    writer.sql("BEGIN; SELECT send_code()").await;
    writer.enqueue("own").await;
    writer.expect(KEYS, "own").await;
}
