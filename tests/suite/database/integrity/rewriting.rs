//! Tools that copy a table while it is in use, and what they add to it.

use outbox_tests::harness::*;

use crate::shared::traffic::Traffic;

#[tokio::test]
async fn pg_repack_loses_nothing_and_disturbs_no_writer() {
    // It waits for every older transaction in its cluster.
    let postgres = Postgres::start("fsync = off");
    let db = Db::on(&postgres).await;
    db.sql("CREATE EXTENSION pg_repack").await;
    // So that copying takes long enough for writes to fall into it.
    db.enqueue_many("t", 100_000, "n").await;
    let traffic = Traffic::new(&db).await;
    let _relay = Relay::start(&db.url, &traffic.settings).await;
    let files =
        "SELECT pg_relation_filenode('outbox._message'), pg_relation_filenode('outbox._ready')";
    let before = db.sql(files).await;
    traffic
        .survives(postgres.installation.repack(postgres.port, &db.name, &[]))
        .await;
    assert_ne!(db.sql(files).await, before);
    assert_eq!(db.drain().await.len(), 100_000);
}

#[tokio::test]
async fn the_servers_own_rewrites_lose_nothing_and_disturb_no_writer() {
    let postgres = Postgres::start("fsync = off");
    let db = Db::on(&postgres).await;
    let traffic = Traffic::new(&db).await;
    let _relay = Relay::start(&db.url, &traffic.settings).await;
    let rewrites = async {
        let administrator = db.session().await;
        for table in [
            "_message",
            "_ready",
            "_lease",
            "_lane",
            "_parked",
            "_state",
            "_held_key",
        ] {
            administrator
                .sql(&format!("VACUUM FULL outbox.{table}"))
                .await;
            administrator
                .sql(&format!("CLUSTER outbox.{table} USING {table}_pkey"))
                .await;
            administrator
                .sql(&format!("REINDEX TABLE CONCURRENTLY outbox.{table}"))
                .await;
        }
    };
    traffic.survives(rewrites).await;
}

#[tokio::test]
async fn a_row_trigger_sees_every_write() {
    let db = Db::new().await;
    let tables = [
        "_message",
        "_ready",
        "_lease",
        "_lane",
        "_parked",
        "_held_key",
        "_held_sequence",
    ];
    db.sql(
        "CREATE TABLE mirror (source name, contents text); GRANT ALL ON mirror TO PUBLIC;
         CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             DELETE FROM public.mirror WHERE (source, contents) = (TG_TABLE_NAME, OLD::text);
             INSERT INTO public.mirror SELECT TG_TABLE_NAME, NEW::text WHERE TG_OP <> 'DELETE';
             RETURN NULL;
         END $$",
    )
    .await;
    for table in tables {
        db.sql(&format!(
            "CREATE TRIGGER follow AFTER INSERT OR UPDATE OR DELETE ON outbox.{table} FOR EACH ROW EXECUTE FUNCTION follow()"
        ))
        .await;
    }
    db.sql(
        "SELECT outbox.enqueue('t', '1', (n % 3)::text, NULL, NULL, (n % 9)::text, n) FROM generate_series(1, 12) n",
    )
    .await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 day')")
        .await;
    let lease = db.claim("max_entries => 5").await;
    db.sql(&format!(
        "SELECT outbox.fail({lease}, 1, 'no', '0'), outbox.ack({lease}, '{{2}}')"
    ))
    .await;
    db.claims("max_entries => 1", &[1]).await;
    for table in tables {
        let rows = db
            .sql(&format!(
                "SELECT stored::text FROM outbox.{table} stored ORDER BY 1"
            ))
            .await;
        assert_ne!(rows, "", "{table}");
        db.expect(
            &format!("SELECT contents FROM mirror WHERE source = '{table}' ORDER BY 1"),
            &rows,
        )
        .await;
    }
}

#[tokio::test]
async fn what_else_is_added_to_a_native_table_is_honoured_or_refused() {
    let db = Db::new().await;
    db.sql("CREATE TABLE topics (name text PRIMARY KEY)").await;
    db.sql(
        "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    )
    .await;
    for (addition, expected) in [
        (
            "ALTER TABLE outbox._message ADD CHECK (topic <> 't')",
            "23514",
        ),
        (
            "ALTER TABLE outbox._message ALTER type SET NOT NULL",
            "23502",
        ),
        (
            "ALTER TABLE outbox._message ADD FOREIGN KEY (topic) REFERENCES topics",
            "23503",
        ),
        (
            "ALTER TABLE outbox._message ADD EXCLUDE (topic WITH =)",
            "undo changes",
        ),
        (
            "CREATE TRIGGER t BEFORE INSERT ON outbox._ready FOR EACH ROW EXECUTE FUNCTION nothing()",
            "drop it",
        ),
        (
            "CREATE TRIGGER t AFTER INSERT ON outbox._ready REFERENCING NEW TABLE n EXECUTE FUNCTION nothing()",
            "drop it",
        ),
    ] {
        assert_has(
            &db.error(&format!("{addition}; SELECT outbox.enqueue('t', '1')"))
                .await,
            expected,
        );
    }
}
