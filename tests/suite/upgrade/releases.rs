//! From each release, which `make test` builds from git, to this version.

use std::collections::BTreeSet;

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};
use crate::shared::traffic::Traffic;

/// Every object of the outbox with its rights, and what `pg_dump` takes of it.
async fn schema(postgres: &Postgres, db: &Db) -> String {
    // Only a dump for pg_upgrade spells out an extension's objects. It also names OIDs and ages.
    let mut dump = postgres.installation.command("pg_dump");
    let dump = output(dump.args(["--binary-upgrade", "--schema-only", &db.url]));
    let local = [
        "binary_upgrade_set_next",
        "create_empty_extension",
        // How the rows that are older than a column get its default.
        "set missing value",
        "set_missing_value",
        "frozenxid",
        "WHERE oid = ",
        "restrict ",
        "setval(",
    ];
    let lines = dump
        .lines()
        .filter(|line| !local.iter().any(|word| line.contains(word)));
    let dumped = "SELECT stored::regclass::text, condition
                  FROM pg_extension, unnest(extconfig, extcondition) AS c (stored, condition) ORDER BY 1";
    let text = lines.collect::<Vec<_>>().join("\n");
    let mut statements: Vec<_> = text.split(";\n").map(str::trim).collect();
    statements.sort_unstable();
    statements.join("\n") + &db.sql(dumped).await
}

#[tokio::test]
async fn the_upgraded_schema_equals_a_fresh_one() {
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let old = Db::released_with(release, engine, &postgres).await;
        engine.upgrade(&old).await;
        let (upgraded, fresh) = (
            schema(&postgres, &old).await,
            schema(&postgres, &Db::with(engine, &postgres).await).await,
        );
        assert_has(&fresh, "CREATE FUNCTION outbox.enqueue(");
        let only_in = |one: &str, other: &str| {
            let other: BTreeSet<_> = other.lines().collect();
            one.lines()
                .filter(|line| !other.contains(line))
                .collect::<Vec<_>>()
                .join("\n")
        };
        assert!(
            upgraded == fresh,
            "upgraded:\n{}\nfresh:\n{}",
            only_in(&upgraded, &fresh),
            only_in(&fresh, &upgraded)
        );
    }
}

#[tokio::test]
async fn what_users_built_on_the_release_stays() {
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let db = Db::released_with(release, engine, &postgres).await;
        let interface = r"
        SELECT string_agg(line, E'\n') FROM (
            SELECT format('%s %s(%s) %s %s', oid, proname, pg_get_function_arguments(oid), pg_get_function_result(oid), proacl::text ~ 'pg_monitor')
            FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname NOT LIKE '\_%'
            UNION ALL
            SELECT concat_ws(' ', relname, attnum, attname, format_type(atttypid, atttypmod), attcollation)
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            WHERE relnamespace = 'outbox'::regnamespace AND attnum > 0
              AND (relkind IN ('r', 'S') OR (relkind = 'v' AND relname NOT LIKE '\_%'))
        ) lines (line)";
        db.sql(
            "GRANT EXECUTE ON FUNCTION outbox.enqueue TO pg_monitor;
         CREATE FUNCTION mine() RETURNS bigint BEGIN ATOMIC SELECT outbox.enqueue('t', '1'); END;
         CREATE VIEW backlog AS TABLE outbox.stats",
        )
        .await;
        let before = db.sql(interface).await;
        engine.upgrade(&db).await;
        let after = db.sql(interface).await;
        before
            .lines()
            .for_each(|line| assert!(after.lines().any(|kept| kept == line), "changed: {line}"));
        db.expect("SELECT mine(); SELECT pending FROM backlog", "1")
            .await;
    }
}

#[tokio::test]
async fn an_upgrade_in_place_disturbs_neither_writers_nor_the_old_relay() {
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let db = Db::released_with(release, engine, &postgres).await;
        let traffic = Traffic::new(&db).await;
        let lease = fill(&db).await;
        let before = contents(&db).await;
        let old_relay = || Relay::spawn_with(release.relay(), &db.url, &traffic.settings);
        let mut relays = vec![old_relay()];
        let upgrade = async {
            engine.upgrade(&db).await;
            traffic.flows().await;
            relays.push(Relay::start(&db.url, &traffic.settings).await);
        };
        traffic.survives(upgrade).await;
        assert!(!postgres.log().contains("deadlock"), "{}", postgres.log());
        for relay in &mut relays {
            relay.stop().await;
        }

        db.sql("SELECT outbox.configure('live', retention => '0'), outbox.housekeep(1000000)")
            .await;
        db.sql("SELECT outbox.configure('live', retention => '7 days'); DELETE FROM outbox._audit WHERE id > 5").await;
        // This connection has loaded the old library, and now loads the new one beside it.
        assert_whole(&db, &before, &lease).await;
    }
}

#[tokio::test]
async fn a_writer_that_waited_for_the_upgrade_sees_no_error_and_is_delivered() {
    let every_argument = r#"enqueue('t', '1', 'k', 'type', '{"h": "v"}', 'op', 1, 'own')"#;
    let since_subscriptions = [
        "replace('t', '2', 'k', idempotency_key => 'replaced', destination => 'own')",
        "cancel('cancelled', 'own')",
    ];
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let db = Db::released_with(release, engine, &postgres).await;
        db.sql("SELECT outbox.create_destination('own')").await;
        let mut calls = vec![
            every_argument,
            "enqueue('t', '3', not_before => now() + '1 s', destination => 'own')",
        ];
        let mut url = db.url.clone();
        if release != Build::FIRST_RELEASE {
            let role = db.new_role("").await;
            db.sql(&format!(
                "SELECT outbox.allow('{role}', 'writer', 'own'), outbox.subscribe('default', source => 'own');
                 SELECT outbox.enqueue('t', '0', idempotency_key => op, destination => 'own')
                 FROM unnest('{{replaced, cancelled}}'::text[]) op"
            ))
            .await;
            calls.extend(since_subscriptions);
            url = db.url_of(&role);
        }
        let installer = db.begin().await;
        installer.sql(&engine.upgrade_script(release).await).await;
        let writers = calls.iter().map(async |call| {
            let writer = Session::connect(&url).await;
            writer.sql(&format!("SELECT outbox.{call}")).await
        });
        let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted";
        tokio::join!(futures_util::future::join_all(writers), async {
            db.until(waiting, &calls.len().to_string()).await;
            installer.sql("COMMIT").await
        });

        let endpoint = Endpoint::accepting().await;
        let settings = format!("destinations.own.http.url = '{}'", endpoint.url);
        let _relay = Relay::start(&db.url, &settings).await;
        db.until(
            "SELECT pending FROM outbox.stats WHERE destination = 'own'",
            "0",
        )
        .await;
        let mut arrived: Vec<_> = endpoint
            .calls()
            .iter()
            .map(|call| call.text().to_owned())
            .collect();
        arrived.sort();
        let expected = if release == Build::FIRST_RELEASE {
            "1 3"
        } else {
            "1 2 3"
        };
        assert_eq!(arrived.join(" "), expected);
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}

#[tokio::test]
async fn a_dump_of_the_release_restores_whole() {
    for (release, engine) in Build::INSTALLATIONS {
        let (old, new) = (
            Postgres::with_library_of(release),
            Postgres::start("fsync = off"),
        );
        let (source, copy) = (
            Db::released_with(release, engine, &old).await,
            Db::empty(&new, "").await,
        );
        // The SQL engine's dump names its owner.
        if engine == Engine::Sql {
            copy.hand_to_owner().await;
        }
        let lease = fill(&source).await;
        let file = new.folder.join("dump");
        output(
            new.installation
                .command("pg_dump")
                .args([&source.url, "-f"])
                .arg(&file),
        );
        output(
            new.installation
                .command("psql")
                .args([&copy.url, "-vON_ERROR_STOP=1", "-f"])
                .arg(&file),
        );
        // A dump of the extension lands in the newest schema. One of the SQL engine brings its own.
        if engine == Engine::Sql {
            engine.upgrade(&copy).await;
        }
        copy.expect(
            "SELECT version FROM outbox.version()",
            env!("CARGO_PKG_VERSION"),
        )
        .await;
        assert_whole(&copy, &contents(&source).await, &lease).await;
    }
}

/// A plain dump, restored into a new database of that server.
pub async fn restored(source: &Db, target: &Postgres) -> Db {
    let (copy, file) = (
        Db::empty(target, "").await,
        target.folder.join(unique("dump")),
    );
    let program = |name| target.installation.command(name);
    output(program("pg_dump").args([&source.url, "-f"]).arg(&file));
    output(
        program("psql")
            .args([&copy.url, "-vON_ERROR_STOP=1", "-f"])
            .arg(&file),
    );
    copy
}

#[tokio::test]
async fn an_upgrade_keeps_each_policy_and_a_restore_each_that_the_dump_has() {
    let policies = "SELECT destination, on_blocked FROM outbox.destinations ORDER BY 1";
    for (release, engine) in Build::INSTALLATIONS {
        let postgres = Postgres::with_library_of(release);
        let db = Db::released_with(release, engine, &postgres).await;
        db.sql("SELECT outbox.create_destination('old')").await;
        db.enqueue("k").await;
        db.block_all("no").await;
        if engine == Engine::Native {
            let copy = restored(&db, &postgres).await;
            copy.expect(policies, "default|hold old|pass").await;
            copy.enqueue("k").await;
            assert_eq!(copy.drain().await, [2], "an earlier block holds nothing");
            copy.expect("SELECT * FROM outbox.check()", "").await;
        }
        engine.upgrade(&db).await;
        db.sql("SELECT outbox.create_destination('new')").await;
        for db in [&db, &restored(&db, &postgres).await] {
            db.expect(policies, "default|pass new|hold old|pass").await;
        }
    }
}
