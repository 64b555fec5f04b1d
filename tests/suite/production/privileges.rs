//! Each role can do its own job and nothing else.

use outbox_tests::harness::*;

#[tokio::test]
async fn the_rights_are_exactly_these_whatever_the_default_privileges() {
    let db = Db::empty(Postgres::shared(), "").await;
    db.sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC").await;
    db.sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC; CREATE EXTENSION outbox")
        .await;
    db.expect(
        "SELECT has_schema_privilege('outbox_worker', 'outbox', 'CREATE')",
        "f",
    )
    .await;
    for (role, expected) in [
        ("public", ""),
        ("outbox_monitor", "check destinations stats version"),
        (
            "outbox_writer",
            "adopt begin_request enqueue enqueue_bytes finish_request receive unadopt version",
        ),
        (
            "outbox_worker",
            "ack block check claim defer destinations exchange extend fail housekeep last_polled postpone probe release report_blocks settle stats version wait",
        ),
        (
            "outbox_operator",
            "activity audit blocked check configure create_destination destinations discard drop_destination entries erase housekeep \
             last_polled pending reopen repair replay set_aside stats version",
        ),
    ] {
        let sql = format!(
            "SELECT proname FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND has_function_privilege('{role}', oid, 'EXECUTE')
             UNION ALL
             SELECT relname FROM pg_class, unnest('{{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,TRIGGER}}'::text[]) privilege
             WHERE relnamespace = 'outbox'::regnamespace AND has_table_privilege('{role}', oid, privilege) ORDER BY 1"
        );
        db.expect(&sql, expected).await;
    }
    db.expect(
        "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'outbox%' AND NOT rolcanlogin",
        "4",
    )
    .await;
    let unpinned =
        "SELECT proname FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND prosecdef
                    AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE";
    db.expect(unpinned, "").await;
}

#[tokio::test]
async fn each_role_does_its_job_under_a_hostile_search_path() {
    let db = Db::new().await;
    db.sql(
        "CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO PUBLIC;
         CREATE FUNCTION trap.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
         CREATE FUNCTION trap.equal(bigint, bigint) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
         CREATE OPERATOR trap.= (FUNCTION = trap.equal, LEFTARG = bigint, RIGHTARG = bigint)",
    )
    .await;
    for (role, job, expected) in [
        (
            "writer",
            "SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'i'), outbox.receive('c', 'm')",
            "1|t",
        ),
        (
            "worker",
            "SELECT outbox.wait(), outbox.claim(lease => '1 us') IS NULL; SELECT outbox.block(lease_id, id, 'no') FROM outbox.claim()",
            "blocked",
        ),
        ("monitor", "SELECT blocked FROM outbox.stats", "1"),
        (
            "operator",
            "SELECT count(*) FROM outbox.activity, outbox.blocked; SELECT outcome FROM outbox.reopen('{1}', 'again')",
            "reopened",
        ),
        (
            "worker",
            "SELECT outbox.ack(lease_id, ARRAY[id]), outbox.housekeep() FROM outbox.claim()",
            "1|0",
        ),
    ] {
        let session = Session::connect(&db.url_as(&format!("outbox_{role}")).await).await;
        let shadows = "CREATE TEMP TABLE _lease (); CREATE TEMP TABLE _ready (); CREATE TEMP TABLE _state (); CREATE TEMP TABLE record ()";
        session.sql(&format!("{shadows}; CREATE DOMAIN pg_temp.text AS int CHECK (false); SET search_path = pg_temp, trap, pg_catalog")).await;
        session.expect(job, expected).await;
        assert_has(&session.error("SELECT FROM outbox._message").await, "42501");
    }
}

#[tokio::test]
async fn a_schema_that_somebody_else_owns_is_not_installed_into() {
    let db = Db::empty(Postgres::shared(), "").await;
    db.sql("CREATE SCHEMA outbox AUTHORIZATION pg_monitor")
        .await;
    assert_has(
        &db.error("CREATE EXTENSION outbox").await,
        "not owned by a superuser",
    );
}
