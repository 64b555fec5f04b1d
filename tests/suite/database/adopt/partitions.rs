//! Rows that move between the partitions of an adopted table are not delivered again.

use outbox_tests::harness::*;

pub const TABLE: &str = "CREATE TABLE events (at timestamptz NOT NULL, body jsonb, sent timestamptz) PARTITION BY RANGE (at)";
pub const ADOPT: &str =
    "SELECT outbox.adopt('events', topic_prefix => 't', payload_column => 'body'";

#[tokio::test]
async fn pg_partman_moves_rows_without_new_entries_or_is_refused() {
    for mapping in ["", ", sent_column => 'sent', order_column => 'at'"] {
        let db = Db::new().await;
        db.sql(&format!(
            "{TABLE}; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman"
        ))
        .await;
        // Version 5 renamed the arguments.
        let is_old = db
            .sql("SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
            .await
            == "t";
        let interval = if is_old {
            "'native', 'daily'"
        } else {
            "'1 day'"
        };
        db.sql(&format!(
            "SELECT partman.create_parent('public.events', 'at', {interval}); {ADOPT}{mapping})"
        ))
        .await;
        db.sql("INSERT INTO events VALUES ('2001-01-01', '1'), (now(), '2')")
            .await;
        let move_rows = "SELECT partman.partition_data_time('public.events')";
        if mapping.is_empty() {
            assert_has(
                &db.error(move_rows).await,
                "SET LOCAL outbox.moving_rows = on",
            );
            db.expect(
                &format!("SET LOCAL outbox.moving_rows = on; {move_rows}"),
                "1",
            )
            .await;
        } else {
            db.expect(move_rows, "1").await;
        }
        // Cleaning up beside an insert is no move.
        db.sql(
            "DELETE FROM events WHERE body = '2'; INSERT INTO events VALUES ('2001-01-01', '3')",
        )
        .await;
        db.expect("SELECT payload FROM outbox.entries ORDER BY id", "1 2 3")
            .await;
    }
}
