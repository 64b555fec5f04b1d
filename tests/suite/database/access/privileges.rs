//! Each role can do its own job and nothing else.

use outbox_tests::harness::*;

/// Views and functions call these with their caller's rights.
const FOR_ALL: &str = "_base_type _cancel _failure_hash _hidden_destinations _holder _is_foreign_insert _is_text _allowed_destinations _replace _polled_at _poll_id _endpoints_with_entries status_line";

#[tokio::test]
async fn the_rights_are_exactly_these_whatever_the_default_privileges() {
    let db = Db::empty(Postgres::shared(), "").await;
    db.sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC").await;
    db.sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC; CREATE EXTENSION outbox")
        .await;
    for (access, expected) in [
        ("", ""),
        (
            "endpoints",
            "configure endpoint_entries endpoints remove_endpoint reopen replay set_endpoint version",
        ),
        (
            "monitor",
            "check destinations endpoint_totals stats version",
        ),
        (
            "writer",
            "adopt begin_request cancel enqueue enqueue_bytes enqueued finish_request forget_request receive replace replace_bytes unadopt version",
        ),
        (
            "worker",
            "ack block check claim defer destinations exchange extend fail housekeep last_polled postpone probe release \
             report_blocks report_outage follow_endpoints require_endpoint report_endpoint endpoint_totals settle stats version wait \
             begin_printing keep_printing end_printing is_draining",
        ),
        (
            "operator",
            "activity amend amend_bytes audit backfill backfill_any blocked check configure create_destination destinations \
             discard drop_destination entries erase failing failures failures_of groups_of housekeep last_polled pending \
             permissions purge reopen repair replay retry_now risks set_aside set_ttl stats subscribe subscribe_with_history \
             subscriptions unchanged unsubscribe version endpoints endpoint_entries endpoint_totals default_settings waiting_behind",
        ),
    ] {
        let role = db.new_role(access).await;
        let may_create = format!("SELECT has_schema_privilege('{role}', 'outbox', 'CREATE')");
        db.expect(&may_create, "f").await;
        let sql = format!(
            "SELECT proname FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND has_function_privilege('{role}', oid, 'EXECUTE')
               AND proname !~ '^_.*_as$|^_everywhere_'
             UNION ALL
             SELECT relname FROM pg_class, unnest('{{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,TRIGGER}}'::text[]) privilege
             WHERE relnamespace = 'outbox'::regnamespace AND has_table_privilege('{role}', oid, privilege) ORDER BY 1"
        );
        let mut names: Vec<_> = FOR_ALL
            .split(' ')
            .chain(expected.split_whitespace())
            .collect();
        names.sort_unstable();
        db.expect(&sql, &names.join(" ")).await;
    }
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
        let session = Session::connect(&db.url_as(role).await).await;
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

#[tokio::test]
async fn the_owner_allows_and_disallows_in_this_database_only() {
    let (db, other, name) = (Db::new().await, Db::new().await, unique("o'dd Role"));
    let (role, literal) = (format!("\"{name}\""), name.replace('\'', "''"));
    // This role owns the SQL engine. With the extension, it has the rights as the database's owner.
    let owner = "shop_owner";
    db.hand_to_owner().await;
    db.sql(&format!("CREATE ROLE {role}")).await;
    let as_owner = async |call: &str| {
        let call = call.replace('@', &format!("'{literal}'"));
        db.attempt(&format!("SET LOCAL ROLE {owner}; SELECT {call}"))
            .await
    };
    let may = async |db: &Db, call: &str| match db
        .attempt(&format!("SET LOCAL ROLE {role}; SELECT {call}"))
        .await
    {
        Err(error) if error.starts_with("42501") => false,
        result => result.map(|_| true).unwrap(),
    };
    as_owner("outbox.allow(@, 'worker'), outbox.allow(@, 'monitor'), outbox.allow(@, 'monitor')")
        .await
        .unwrap();
    assert_eq!(
        as_owner("role, access FROM outbox.permissions ORDER BY 2").await,
        Ok(format!("{name}|monitor {name}|worker"))
    );
    assert!(may(&db, "outbox.claim()").await);
    assert!(!may(&other, "outbox.claim()").await);
    assert!(!may(&db, "outbox.enqueue('t', '1')").await);
    assert!(!may(&db, "outbox.allow(current_user, 'operator')").await);

    as_owner("outbox.disallow(@, 'worker')").await.unwrap();
    assert!(!may(&db, "outbox.claim()").await);
    assert!(may(&db, "FROM outbox.stats").await);
    for (call, code) in [
        ("outbox.allow('nobody at all', 'writer')", "42704"),
        ("outbox.allow('public', 'writer')", "42704"),
        ("outbox.allow(@, 'owner')", "22023"),
        ("outbox.allow(NULL, 'writer')", "22004"),
    ] {
        assert_has(&as_owner(call).await.unwrap_err(), code);
    }
    as_owner("outbox.disallow(@, 'monitor')").await.unwrap();
    db.sql(&format!("DROP ROLE {role}")).await;
    db.expect(
        "SELECT action FROM outbox.audit ORDER BY id",
        "allow allow disallow disallow",
    )
    .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn the_private_half_of_a_function_needs_the_right_to_the_public_one() {
    let db = Db::new().await;
    let monitor = Session::connect(&db.url_as("monitor").await).await;
    let entry = "'t', '1', NULL, NULL, NULL, NULL, NULL, 'op', NULL, 'default', NULL, NULL, false";
    let mut calls = vec![
        "_cancel(@, 'op', 'default')".to_owned(),
        format!("_replace(@, {entry})"),
    ];
    if Engine::under_test() == Engine::Sql {
        calls.push(format!("_enqueue(@, {entry}, false)"));
    }
    for call in calls {
        for (caller, code) in [
            ("current_user", "42501"),
            ("NULL", "42501"),
            ("'postgres'", "23514"),
        ] {
            assert_has(
                &monitor
                    .error(&format!("SELECT outbox.{}", call.replace('@', caller)))
                    .await,
                code,
            );
        }
    }
}

#[tokio::test]
async fn no_private_half_of_an_operators_function_works_without_the_right() {
    let db = Db::new().await;
    db.enqueue("a").await;
    let writer = Session::connect(&db.url_as("writer").await).await;
    let calls = "SELECT format('outbox.%s(%s)', proname, (
                     SELECT string_agg(CASE WHEN place = 1 THEN 'current_user'
                                            WHEN type::regtype::text LIKE '%[]' THEN quote_literal('{1}')
                                            WHEN type = 'text'::regtype THEN quote_literal('default') ELSE 'NULL' END, ',')
                     FROM unnest(proargtypes) WITH ORDINALITY AS argument (type, place)))
                 FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname ~ '^_.*_as$'
                   AND proname <> '_enqueued_as' -- It is the writer's.";
    let calls = db.sql(calls).await;
    db.block_all("no").await;
    assert_has(&calls, "outbox._purge_as(current_user,");
    for call in calls.split(' ') {
        let error = writer.error(&format!("SELECT * FROM {call}")).await;
        assert_has(&error, "42501 permission denied for function");
    }
}
