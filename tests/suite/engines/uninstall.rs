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
                 CREATE FUNCTION announce() RETURNS bigint LANGUAGE sql AS $$ SELECT outbox.enqueue('t', '1') $$;
                 SELECT outbox.adopt('events', topic_column => 'topic', payload_column => 'payload')",
            )
            .await;

        refused(&db.url_of(&role), "the outbox belongs to").await;
        refused(&url, "default has 1 open and 1 blocked").await;
        db.drain().await;
        refused(&url, "default has 0 open and 1 blocked").await;
        cli(&url, "discard --all --reason test").await.exits(0);
        refused(&url, "the adopted table public.events").await;
        owner.sql("SELECT outbox.unadopt('events')").await;
        refused(&url, "the function public.announce()").await;
        owner.sql("DROP FUNCTION announce").await;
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

#[tokio::test]
async fn a_worker_that_waits_does_not_deadlock_with_it() {
    for ((db, url), engine) in installations()
        .await
        .into_iter()
        .zip([Engine::Native, Engine::Sql])
    {
        db.enqueue("k").await;
        db.drain().await;
        let worker = db.session().await;
        let uninstall = async {
            db.until_waiting_on(engine.sleep_event()).await;
            cli(&url, "uninstall").await
        };
        let (_, uninstall) = tokio::join!(
            worker.attempt("SELECT outbox.wait(timeout => '5 s')"),
            uninstall
        );
        uninstall.exits(0);
    }
}

#[tokio::test]
async fn an_entry_that_damage_has_left_out_of_the_queue_counts() {
    for (db, url) in installations().await {
        db.enqueue("k").await;
        db.sql("DELETE FROM outbox._ready").await;
        assert_has(
            &cli(&url, "uninstall").await.exits(1).errors,
            "entry 1 is open",
        );
    }
}

/// This is the moment in a `wait` of the SQL engine at which `uninstall` would be the one to fail.
#[tokio::test]
async fn it_outlasts_a_worker_that_has_a_sequence_and_wants_a_table() {
    let db = Db::with(Engine::Sql, Postgres::shared()).await;
    let (url, worker) = (db.hand_to_owner().await, db.begin().await);
    worker
        .sql("SELECT pg_sequence_last_value('outbox._epoch')")
        .await;
    let want_table = async {
        db.until_waiting_on("Lock").await;
        worker
            .error("SET deadlock_timeout = '1 min'; SET lock_timeout = '3 s'; TABLE outbox._poll")
            .await
    };
    let (uninstall, _) = tokio::join!(cli(&url, "uninstall"), want_table);
    uninstall.exits(0);
}
