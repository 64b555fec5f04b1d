//! What one endpoint costs does not grow with the number of others.

use outbox_tests::harness::*;

/// Each of them has one entry.
async fn with_endpoints(count: usize) -> Db {
    let db = Db::new().await;
    db.sql(&format!(
        "SELECT count(outbox.set_endpoint('c' || n, 'https://c.invalid')) FROM generate_series(1, {count}) n;
         SELECT count(outbox.enqueue('t', '1', 'k', destination => 'c' || n)) FROM generate_series(1, {count}) n"
    ))
    .await;
    db
}

#[tokio::test]
async fn a_call_for_a_few_endpoints_does_not_read_the_others() {
    let db = with_endpoints(1000).await;
    let rows_read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
                     WHERE relnamespace = 'outbox'::regnamespace AND relname ~ '^_(destination|ready)'";
    let lease = db.claim("'c1'").await;
    db.sql("SELECT outbox.wait('{c2}', '0')").await;
    for call in [
        "set_endpoint('new', 'https://c.invalid')",
        &format!("fail({lease}, 1, 'no')"),
        &format!("settle({lease})"),
        "wait(ARRAY(SELECT 'c' || n FROM generate_series(1, 40) n), '0')",
    ] {
        db.sql("BEGIN").await;
        let before = db.number(rows_read).await;
        db.sql(&format!("SELECT outbox.{call}")).await;
        let read = db.number(rows_read).await - before;
        assert!(read < 700, "{call} read {read} rows");
        db.sql("COMMIT").await;
    }
}

/// On the SQL engine, destinations whose ids are 1,024 apart share a connection's cursor.
#[tokio::test]
async fn one_connection_serves_more_endpoints_than_it_has_cursors() {
    let db = with_endpoints(1025).await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', destination => 'c1025')")
        .await;
    for (name, id) in [("c1025", 1025), ("c1025", 1026), ("c1", 1)] {
        db.ack(&db.claims(&format!("'{name}', 1"), &[id]).await)
            .await;
    }
}
