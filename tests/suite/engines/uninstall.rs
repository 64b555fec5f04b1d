//! `uninstall` leaves nothing of the outbox, and loses nothing that anybody still needs.

use outbox_tests::harness::*;

const HAS_SCHEMA: &str = "SELECT to_regnamespace('outbox') IS NOT NULL";

/// A database of each engine, with the URL of the role that has installed it.
async fn installations() -> [(Db, String); 2] {
    let native = Db::with(Engine::Native, Postgres::shared()).await;
    let sql = Db::with(Engine::Sql, Postgres::shared()).await;
    let (superuser, owner) = (native.url.clone(), sql.hand_to_owner().await);
    [(native, superuser), (sql, owner)]
}

#[tokio::test]
async fn it_names_each_thing_that_is_in_the_way_and_then_removes_everything() {
    for (db, url) in installations().await {
        let owner = Session::connect(&url).await;
        let role = db.new_role("writer, worker, operator").await;
        let refused = async |url: &str, cause: &str| {
            assert_has(&cli(url, "uninstall").await.exits(1).errors, cause);
            db.expect("SELECT count(*) FROM outbox.entries", "2").await;
        };
        db.enqueue("a").await;
        db.block_all("no").await;
        db.enqueue("b").await;
        owner
            .sql(
                "CREATE VIEW backlog AS TABLE outbox.stats; CREATE TABLE events (topic text, payload jsonb);
                 SELECT outbox.adopt('events', topic_column => 'topic', payload_column => 'payload')",
            )
            .await;

        refused(&db.url_of(&role), "the outbox belongs to").await;
        refused(&url, "default has 1 open and 1 blocked").await;
        db.drain().await;
        refused(&url, "default has 0 open and 1 blocked").await;
        cli(&url, "discard --all --reason test").await.exits(0);
        refused(&url, "public.events would fail").await;
        owner.sql("SELECT outbox.unadopt('events')").await;
        refused(&url, "view public.backlog depends on").await;
        owner.sql("DROP VIEW backlog").await;

        for action in ["removed", "not installed"] {
            assert_eq!(
                cli(&url, "uninstall --json").await.exits(0).json()["action"],
                action
            );
        }
        db.expect(HAS_SCHEMA, "f").await;
        db.sql(&format!("DROP ROLE {role}")).await;
        cli(&url, "install").await.exits(0);
        db.enqueue("anew").await;
        assert_eq!(db.drain().await, [1]);
    }
}

#[tokio::test]
async fn an_enqueue_that_commits_while_it_waits_is_not_lost() {
    for (db, url) in installations().await {
        let writer = db.begin().await;
        writer.enqueue("k").await;
        let commit = async {
            db.until_waiting_on("Lock").await;
            writer.sql("COMMIT").await;
        };
        let (uninstall, ()) = tokio::join!(cli(&url, "uninstall"), commit);
        assert_has(&uninstall.exits(1).errors, "default has 1 open");
    }
}

#[tokio::test]
async fn the_printed_script_is_harmless_to_repeat() {
    let script = cli("", "uninstall --print").await.exits(0).out;
    for (db, url) in installations().await {
        Session::connect(&url).await.sql(&script.repeat(2)).await;
        db.expect(HAS_SCHEMA, "f").await;
    }
}
