//! `outbox-relay install` changes the engine, keeping the data.

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};
use crate::shared::traffic::{Traffic, among_replacements};

async fn change(db: &Db, engine: &str) {
    let run = cli(&db.url, &format!("install --engine {engine}")).await;
    assert_has(&run.exits(0).out, "changed the engine");
    db.expect("SELECT engine FROM outbox.version()", engine)
        .await;
}

/// Every function, view and column, with the rights of PUBLIC.
pub async fn schema(db: &Db) -> String {
    db.sql(
        "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
         UNION ALL SELECT viewname || definition FROM pg_views WHERE schemaname = 'outbox'
         UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'outbox'
         UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger
         UNION ALL SELECT concat_ws(' ', table_name, column_name, data_type, column_default)
                   FROM information_schema.columns WHERE table_schema = 'outbox'
         UNION ALL SELECT concat_ws(' ', identity, grantee::regrole) FROM outbox._objects, aclexplode(acl)
                   WHERE grantee = 0
         UNION ALL SELECT nspname FROM pg_namespace WHERE nspname ^@ 'outbox'
         ORDER BY 1",
    )
    .await
}

#[tokio::test]
async fn every_entry_and_right_comes_through_a_change_of_engine() {
    for (from, steps, to) in [
        (Engine::Native, &["sql"][..], Engine::Sql),
        (Engine::Sql, &["native"], Engine::Native),
        (Engine::Native, &["sql", "native"], Engine::Native),
    ] {
        let db = Db::with(from, Postgres::shared()).await;
        let (allowed, granted) = (unique("allowed"), unique("granted"));
        let lease = fill(&db).await;
        db.sql(&format!(
            "CREATE ROLE {allowed}; CREATE ROLE {granted}; SELECT outbox.allow('{allowed}', 'monitor');
             GRANT USAGE ON SCHEMA outbox TO {granted}; GRANT SELECT ON outbox.stats TO {granted};
             -- As the upgrade does for such a grant.
             GRANT EXECUTE ON FUNCTION outbox._everywhere_monitor TO {granted}"
        ))
        .await;
        let before = contents(&db).await;
        for engine in steps {
            change(&db, engine).await;
        }
        for role in [&allowed, &granted] {
            db.sql(&format!("SET LOCAL ROLE {role}; TABLE outbox.stats"))
                .await;
        }
        db.sql(&format!("DROP OWNED BY {granted}")).await;
        assert_whole(&db, &before, &lease).await;
        assert!(schema(&db).await == schema(&Db::with(to, Postgres::shared()).await).await);
    }
}

#[tokio::test]
async fn auto_takes_the_extension_where_it_may_and_then_keeps_what_is_there() {
    let db = Db::empty(Postgres::shared(), "").await;
    assert_has(
        &cli(&db.url, "install").await.exits(0).out,
        "native engine: installed",
    );
    let owner = db.hand_to_owner().await;
    assert_has(
        &cli(&owner, "install --engine sql").await.exits(1).errors,
        "only a superuser",
    );
    db.sql("CREATE VIEW backlog AS TABLE outbox.stats").await;
    change(&db, "sql").await;
    assert_has(
        &cli(&db.url, "install").await.exits(0).out,
        "sql engine: unchanged",
    );
    Session::connect(&owner).await.enqueue("k").await;

    let refused = cli(&db.url, "install --engine native").await.exits(1);
    assert_has(
        &refused.errors,
        "view public.backlog depends on view outbox.stats",
    );
    db.expect(
        "SELECT pending, engine FROM backlog, outbox.version()",
        "1|sql",
    )
    .await;
}

#[tokio::test]
async fn keys_that_have_outlived_their_entries_are_given_up_only_on_request() {
    for (from, to) in [(Engine::Native, "sql"), (Engine::Sql, "native")] {
        let db = Db::with(from, Postgres::shared()).await;
        db.configure("dedup_window => '1 day', retention => '0'")
            .await;
        let enqueue = "SELECT count(outbox.enqueue('t', '1', idempotency_key => n::text)) FROM generate_series(1, 3) n";
        db.sql(enqueue).await;
        db.drain().await;
        db.sql("SELECT outbox.housekeep()").await;
        let errors = cli(&db.url, &format!("install --engine {to}"))
            .await
            .exits(1)
            .errors;
        assert_has(&errors, "3 idempotency keys have outlived");
        assert_has(
            &errors,
            &db.sql("SELECT date_trunc('second', max(free_at)) FROM outbox._held_key")
                .await,
        );
        db.expect(enqueue, "0").await;
        cli(&db.url, &format!("install --engine {to} --forget-keys"))
            .await
            .exits(0);
        db.expect(enqueue, "3").await;
    }
}

#[tokio::test]
async fn the_superuser_runs_no_code_that_the_owner_has_planted() {
    let db = Db::with(Engine::Sql, Postgres::shared()).await;
    db.enqueue("k").await;
    Session::connect(&db.hand_to_owner().await)
        .await
        .sql(
            "CREATE FUNCTION public.trap() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
             CREATE INDEX ON outbox._message (id) WHERE public.trap() = 1;
             CREATE OR REPLACE FUNCTION public.trap() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
             CREATE OR REPLACE FUNCTION outbox._rehash(forget_keys boolean) RETURNS boolean LANGUAGE sql AS 'SELECT public.trap() = 1'",
        )
        .await;
    assert_has(
        &db.session()
            .await
            .error("SELECT FROM outbox._message")
            .await,
        "trapped",
    );
    assert_has(&cli(&db.url, "install").await.exits(0).out, "unchanged");
    change(&db, "native").await;
    db.expect(
        "SELECT count(*) FROM outbox._objects WHERE owner <> 'postgres'::regrole",
        "0",
    )
    .await;
    assert_eq!(db.drain().await, [1]);
}

#[tokio::test]
async fn a_relay_and_writers_that_retry_go_on_through_both_changes() {
    let postgres = Postgres::start("fsync = off");
    let db = Db::with(Engine::Native, &postgres).await;
    let mut traffic = Traffic::new(&db).await;
    traffic.retries = true;
    let _relay = Relay::start(&db.url, &traffic.settings).await;
    let changes = async {
        for engine in ["sql", "native", "sql"] {
            change(&db, engine).await;
            traffic.flows().await;
        }
    };
    traffic.survives(changes).await;
}

#[tokio::test]
async fn the_engine_changes_among_writers_that_replace() {
    for (from, to, keys) in [(Engine::Native, "sql", 6), (Engine::Sql, "native", 1)] {
        let db = Db::with(from, Postgres::shared()).await;
        // A change of the engine may fail the call that has waited for it.
        let errors = among_replacements(&db, keys, change(&db, to)).await;
        assert!(errors.len() <= 6, "{errors:?}");
    }
}
