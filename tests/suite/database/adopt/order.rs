//! The order in which an adopted table's rows arrive.

use outbox_tests::harness::*;

pub const TABLE: &str = "
    CREATE TABLE events (
        id uuid DEFAULT gen_random_uuid(), aggregate_type text DEFAULT 't', aggregate_id text,
        event_type text, sequence_no bigint, payload jsonb DEFAULT '1', published_at timestamptz);
    SELECT outbox.adopt('events', 'hand_written')";

/// One statement for each row, which is a key followed by a sequence number.
pub fn insert(rows: &str) -> String {
    let statement = |row: &str| {
        let (key, number) = row.split_at(1);
        format!("INSERT INTO events (aggregate_id, sequence_no) VALUES ('{key}', {number});")
    };
    rows.split(' ').map(statement).collect()
}

/// What a claim of the destination returns for each key, as `insert` names rows.
pub async fn claimed(db: &Session, destination: &str) -> String {
    db.sql(&format!(
        "SELECT concat(key, sequence_no) FROM outbox.claim('{destination}') WITH ORDINALITY
         ORDER BY key, ordinality"
    ))
    .await
}

#[tokio::test]
async fn the_rows_of_one_transaction_go_by_their_sequence_number() {
    for level in ["READ COMMITTED", "SERIALIZABLE"] {
        let db = Db::new().await;
        db.sql(TABLE).await;
        db.sql("SELECT outbox.create_destination('copies'), outbox.subscribe('copies')")
            .await;
        db.sql(&format!(
            "BEGIN ISOLATION LEVEL {level}; SELECT outbox.enqueue('t', '1', 'a');
             {} SAVEPOINT s; {} ROLLBACK TO s; {} SELECT outbox.enqueue('t', '1', 'a'); COMMIT",
            insert("a2 b7 c1"),
            insert("a4"),
            insert("a3 a1 b8 c0")
        ))
        .await;
        for destination in ["default", "copies"] {
            assert_eq!(claimed(&db, destination).await, "a a1 a2 a3 a b7 b8 c0 c1");
        }
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}

#[tokio::test]
async fn transactions_go_by_their_commits_whatever_their_numbers() {
    let db = Db::new().await;
    db.sql(TABLE).await;
    let late = db.begin().await;
    late.sql(&insert("a2 a1 b1")).await;
    db.sql(&insert("a3 b2")).await;
    late.sql("COMMIT").await;
    assert_eq!(claimed(&db, "default").await, "a3 a1 a2 b2 b1");
}

#[tokio::test]
async fn elsewhere_a_sequence_number_orders_nothing() {
    let db = Db::new().await;
    db.sql(
        "CREATE TABLE events (aggregate_id text, sequence_no bigint);
         CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM outbox.enqueue('t', '1', NEW.aggregate_id, sequence_no => NEW.sequence_no);
             RETURN NULL;
         END $$;
         CREATE TRIGGER announce AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION announce()",
    )
    .await;
    db.sql(&insert("a2 a1")).await;
    assert_eq!(claimed(&db, "default").await, "a2 a1");
}

#[tokio::test]
async fn sorting_leaves_an_entry_alone_that_the_transaction_has_only_amended() {
    let db = Db::new().await;
    db.sql(TABLE).await;
    let late = db.begin().await;
    late.sql(&insert("a4 a3")).await;
    db.sql(&insert("a8 a9")).await;
    late.sql(
        "SELECT outbox.amend(ARRAY[id], '{5}', 'typo') FROM outbox.entries
         WHERE sequence_no IN (4, 8)",
    )
    .await;
    late.expect("SELECT sequence_no FROM outbox.enqueued()", "4 3")
        .await;
    late.sql("COMMIT").await;
    assert_eq!(claimed(&db, "default").await, "a8 a9 a3 a4");
}
