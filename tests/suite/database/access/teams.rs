//! A role that is allowed one destination cannot use any other, through any function or view.

use outbox_tests::harness::*;

/// Two destinations. On each, in this order: one entry done, one blocked, one leased and one ready.
/// So `ours` has the ids 1 to 4, and `theirs` 5 to 8. Returns the lease of 7.
async fn two_teams() -> (Db, Lease) {
    two_teams_made_by("create_destination('@')").await
}

async fn two_teams_made_by(call: &str) -> (Db, Lease) {
    let (db, mut last) = (Db::new().await, None);
    for name in ["ours", "theirs"] {
        db.sql(&format!(
            "SELECT outbox.{};
             SELECT outbox.enqueue('{name}', '\"{name}\"', '{name}' || n, destination => '{name}') FROM generate_series(1, 4) n",
            call.replace('@', name)
        ))
        .await;
        let lease = db.claim(&format!("'{name}', 3, '1 hour', '{name}'")).await;
        let (done, blocked) = (lease.ids[0], lease.ids[1]);
        db.sql(&format!(
            "SELECT outbox.ack({lease}, '{{{done}}}'), outbox.block({lease}, {blocked}, '{name} refused'),
                    outbox.configure('{name}', retention => '0', reason => '{name} asked', actor => '{name}')"
        ))
        .await;
        last = Some(lease);
    }
    (db, last.unwrap())
}

/// A new role with these kinds of access to `ours`, and its session.
async fn member(db: &Db, kinds: &str) -> (String, Session) {
    let session = Session::connect(&db.url_as("").await).await;
    let role = session.sql("SELECT current_user").await;
    db.sql(&format!(
        "SELECT outbox.allow('{role}', access, 'ours') FROM unnest('{{{kinds}}}'::text[]) access"
    ))
    .await;
    (role, session)
}

async fn is_refused(session: &Session, call: &str) {
    assert_has(&session.error(&format!("SELECT {call}")).await, "42501");
}

#[tokio::test]
async fn naming_another_destination_is_refused() {
    let (db, _) = two_teams().await;
    let (_, team) = member(&db, "writer, worker, operator").await;
    for call in [
        "enqueue('t', '1', destination => @)",
        "enqueue_bytes('t', '1', destination => @)",
        "replace('t', '1', idempotency_key => 'op', destination => @)",
        "replace_bytes('t', '1', idempotency_key => 'op', destination => @)",
        "cancel('op', @)",
        "claim(@)",
        "probe(@)",
        "exchange(@)",
        "exchange(@, max_entries => 0)",
        "wait(ARRAY['ours', @], '0')",
        "report_blocks(ARRAY[@])",
        "report_outage(@, 'w', NULL)",
        "last_polled(@)",
        "begin_printing(@, true)",
        "keep_printing(@)",
        "end_printing(@)",
        "configure(@, paused => false)",
        "create_destination(@)",
    ] {
        for other in ["'theirs'", "'default'", "'unknown'"] {
            is_refused(&team, &format!("outbox.{}", call.replace('@', other))).await;
        }
        team.sql(&format!("SELECT outbox.{}", call.replace('@', "'ours'")))
            .await;
    }
    is_refused(&team, "outbox.drop_destination('theirs')").await;
    is_refused(&team, "outbox.repair()").await;
    for action in ["subscribe", "unsubscribe"] {
        is_refused(
            &team,
            &format!("outbox.{action}('ours', source => 'theirs')"),
        )
        .await;
        is_refused(
            &team,
            &format!("outbox.{action}('theirs', source => 'ours')"),
        )
        .await;
    }
}

#[tokio::test]
async fn another_destinations_ids_and_leases_count_as_not_found() {
    let (db, lease) = two_teams().await;
    let (_, team) = member(&db, "worker, operator").await;
    db.sql("SELECT outbox.erase('{5}', 'asked')").await;
    let theirs = "SELECT * FROM outbox.entries WHERE destination = 'theirs' ORDER BY id";
    let before = db.sql(theirs).await;
    for action in [
        "reopen",
        "discard",
        "erase",
        "purge",
        "replay",
        "retry_now",
        "set_aside",
    ] {
        let outcomes =
            |ids| format!("SELECT DISTINCT outcome FROM outbox.{action}('{ids}', 'why')");
        team.expect(&outcomes("{5,6,7,8}"), &team.sql(&outcomes("{99}")).await)
            .await;
    }
    for (call, answer) in [
        ("outbox.ack(@, '{7}')", "0"),
        ("outbox.fail(@, 7, 'no')", ""),
        ("outbox.block(@, 7, 'no')", ""),
        ("outbox.release(@)", "0"),
        ("outbox.waiting_behind(2), outbox.waiting_behind(6)", "0|"),
        ("outbox.extend(@)", "f"),
        (
            "remaining FROM outbox.settle(@, '{7}', renew => true)",
            "{}",
        ),
        (
            "get_byte(outbox.exchange('ours', ARRAY[@::uuid], 0), 0)",
            "0",
        ),
        ("outbox.housekeep()", "1"),
    ] {
        team.expect(
            &format!("SELECT {}", call.replace('@', &lease.to_string())),
            answer,
        )
        .await;
    }
    db.expect(theirs, &before).await;
    team.expect(
        "SELECT outcome FROM outbox.reopen('{2,6}', 'mended')",
        "reopened not_blocked",
    )
    .await;
}

#[tokio::test]
async fn views_show_no_other_destination_even_to_a_prying_condition() {
    let (db, _) = two_teams_made_by("set_endpoint('@', 'http://@/')").await;
    db.sql("SELECT outbox.report_endpoint(destination, revision, destination, true) FROM outbox.follow_endpoints()")
        .await;
    let (_, team) = member(&db, "operator").await;
    db.sql("SELECT outbox.allow('pg_monitor', 'monitor', 'theirs'), outbox.subscribe('theirs'), outbox.subscribe('ours')")
        .await;
    team.sql(
        "CREATE FUNCTION pg_temp.pry(seen text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT COST 1e-9
         AS $$ BEGIN IF seen LIKE '%theirs%' THEN RAISE 'saw %', seen; END IF; RETURN true; END $$",
    )
    .await;
    let columns = "SELECT table_name, column_name FROM information_schema.columns
                   WHERE table_schema = 'outbox' AND table_name !~ '^_'";
    for column in team.sql(columns).await.split(' ') {
        let (view, column) = column.split_once('|').unwrap();
        for cost in ["DEFAULT", "0"] {
            team.sql(&format!(
                "SET cpu_operator_cost = {cost}; SELECT FROM outbox.{view} WHERE pg_temp.pry({column}::text)"
            ))
            .await;
        }
        if view == "endpoint_totals" {
            team.expect("TABLE outbox.endpoint_totals", "").await;
            continue;
        }
        let shown = format!("SELECT DISTINCT destination FROM outbox.{view}");
        team.expect(&shown, "ours").await;
    }
    for view in ["audit", "entries"] {
        let sql =
            format!("SELECT FROM outbox.{view} WHERE nullif(destination, 'default')::int = 1");
        assert_has(&team.error(&sql).await, "\"ours\"");
    }
    db.sql("DELETE FROM outbox._ready WHERE id = 8").await;
    team.expect(
        "SELECT problem, detail ~ '8' FROM outbox.check()",
        "entries not queued|f",
    )
    .await;
}

#[tokio::test]
async fn confining_one_role_takes_nothing_from_the_others() {
    let (db, _) = two_teams().await;
    member(&db, "writer, worker, operator").await;
    let role = db.new_role("writer, operator").await;
    db.sql(&format!("SELECT outbox.allow('{role}', 'writer', 'ours')"))
        .await;
    let other = Session::connect(&db.url_of(&role)).await;
    other
        .sql("SELECT outbox.enqueue('t', '1', destination => 'theirs')")
        .await;
    other
        .expect("SELECT id FROM outbox.blocked ORDER BY id", "2 6")
        .await;
}

#[tokio::test]
async fn a_change_of_rights_counts_at_once_on_open_connections() {
    let (db, _) = two_teams().await;
    let (role, team) = member(&db, "writer").await;
    let enqueue = "outbox.enqueue('t', '1', destination => 'theirs')";
    let writers = db.new_role("writer").await;
    for (give, take) in [
        (
            "SELECT outbox.allow('@', 'writer', 'theirs')",
            "SELECT outbox.disallow('@', 'writer', 'theirs')",
        ),
        (
            "SELECT outbox.allow('@', 'writer')",
            "SELECT outbox.disallow('@', 'writer')",
        ),
        ("GRANT % TO @", "REVOKE % FROM @"),
        (
            "GRANT % TO @",
            "REVOKE % FROM @; ALTER ROLE @ RENAME TO @_renamed",
        ),
    ] {
        db.sql(&give.replace('@', &role).replace('%', &writers))
            .await;
        team.sql(&format!("SELECT {enqueue}")).await;
        db.sql(&take.replace('@', &role).replace('%', &writers))
            .await;
        is_refused(&team, enqueue).await;
        team.sql("SELECT outbox.enqueue('t', '1', destination => 'ours')")
            .await;
    }
    for (call, code) in [("'nowhere'", "42704"), ("''", "22023")] {
        assert_has(
            &db.error(&format!(
                "SELECT outbox.allow('pg_monitor', 'writer', {call})"
            ))
            .await,
            code,
        );
    }
}

#[tokio::test]
async fn a_confined_roles_own_function_lends_only_its_own_rights() {
    let (db, _) = two_teams().await;
    let (role, team) = member(&db, "writer, operator").await;
    db.sql(&format!("GRANT CREATE ON SCHEMA public TO {role}"))
        .await;
    team.sql(
        "CREATE FUNCTION send(place text) RETURNS bigint SECURITY DEFINER RETURN outbox.enqueue('t', '1', destination => place);
         CREATE FUNCTION wipe() RETURNS text SECURITY DEFINER RETURN (SELECT outcome FROM outbox.erase('{8}', 'why'));
         CREATE VIEW peek AS TABLE outbox.entries; GRANT SELECT ON peek TO PUBLIC",
    )
    .await;
    let stranger = Session::connect(&db.url_as("").await).await;
    stranger.expect("SELECT send('ours')", "9").await;
    is_refused(&stranger, "send('theirs')").await;
    stranger.expect("SELECT wipe()", "not_found").await;
    is_refused(&stranger, "count(*) FROM peek").await;
    assert_has(
        &team.error("SELECT 'postgres'::outbox._caller").await,
        "23514",
    );
}

#[tokio::test]
async fn a_confined_relay_delivers() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let url = db.url_as("").await;
    let role = Session::connect(&url)
        .await
        .sql("SELECT current_user")
        .await;
    db.sql(&format!(
        "SELECT outbox.allow('{role}', 'worker', 'default')"
    ))
    .await;
    let _relay = Relay::start(
        &url,
        &format!("destinations.default.http.url = '{}'", endpoint.url),
    )
    .await;
    db.enqueue("a a b").await;
    db.until_drained().await;
}

#[tokio::test]
async fn backfill_needs_both_ends_and_purge_says_that_it_could_not_reach_a_copy() {
    let (db, _) = two_teams().await;
    let (_, team) = member(&db, "operator").await;
    is_refused(&team, "outbox.backfill('{1}', 'theirs', 'why')").await;
    team.expect(
        "SELECT outcome FROM outbox.backfill('{5}', 'ours', 'why')",
        "not_found",
    )
    .await;
    db.sql("SELECT outbox.backfill('{1}', 'theirs', 'why')")
        .await;
    team.expect(
        "SELECT outcome FROM outbox.purge('{1,2}', 'why')",
        "copies_remain purged",
    )
    .await;
    db.expect("SELECT key FROM outbox.entries WHERE copy_of = 1", "ours1")
        .await;
    db.sql("SELECT outbox.backfill('{5}', 'ours', 'why')").await;
    team.expect(
        "SELECT outcome FROM outbox.purge(ARRAY(SELECT id FROM outbox.entries WHERE copy_of = 5), 'why')",
        "copies_remain",
    )
    .await;
}

#[tokio::test]
async fn a_definers_function_goes_on_working_when_another_role_is_confined() {
    let db = Db::new().await;
    db.sql(
        "CREATE FUNCTION onboard(tenant text) RETURNS bigint SECURITY DEFINER BEGIN ATOMIC
             SELECT outbox.create_destination(tenant), outbox.configure(tenant, lease => '1 minute');
             SELECT outbox.subscribe(tenant), outbox.enqueue('t', '1', destination => tenant);
             SELECT count(*) FROM outbox.discard(ARRAY(SELECT id FROM outbox.pending), 'a trial') WHERE outcome = 'discarded';
         END",
    )
    .await;
    let application = Session::connect(&db.url_as("").await).await;
    application.expect("SELECT onboard('ours')", "1").await;
    member(&db, "writer, worker, operator").await;
    application.expect("SELECT onboard('next')", "1").await;
}
