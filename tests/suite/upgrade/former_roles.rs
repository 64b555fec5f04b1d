//! Before 0.3.0, four roles and the database's owner gave access. Whoever had it keeps it.

use outbox_tests::harness::*;

use super::releases::restored;
use crate::database::access::allow::follow_remedies;

const LISTED: &str = "SELECT role, access FROM outbox.permissions ORDER BY 1, 2";
const PROBLEMS: &str = "SELECT DISTINCT problem FROM outbox.check() ORDER BY 1";
const ENQUEUE: &str = "SELECT outbox.enqueue('t', '1')";
const MEMBERS: &str =
    "CREATE ROLE shop LOGIN IN ROLE outbox_writer; CREATE ROLE relay LOGIN IN ROLE outbox_worker";

/// Installed by a superuser, who makes the four roles.
async fn release_with_members(release: Build, engine: Engine) -> (Postgres, Db) {
    let postgres = Postgres::with_library_of(release);
    Db::released(release, &postgres).await.sql(MEMBERS).await;
    let db = Db::released_with(release, engine, &postgres).await;
    db.enqueue("a").await;
    let db = Db::existing(&postgres, &db.name).await;
    (postgres, db)
}

async fn as_role(db: &Db, role: &str, sql: &str) -> Result<String, String> {
    Session::connect(&db.url_of(role)).await.attempt(sql).await
}

#[tokio::test]
async fn members_of_the_four_roles_keep_their_access_as_a_listed_allow_also_in_a_later_dump() {
    for (release, engine) in Build::INSTALLATIONS {
        let (postgres, db) = release_with_members(release, engine).await;
        engine.upgrade(&db).await;
        db.sql("CREATE ROLE later LOGIN IN ROLE outbox_writer")
            .await;
        for db in [&db, &restored(&db, &postgres).await] {
            db.expect(LISTED, "relay|worker shop|writer").await;
            db.expect(PROBLEMS, "").await;
            as_role(db, "shop", ENQUEUE).await.unwrap();
            as_role(db, "relay", "SELECT outbox.claim()").await.unwrap();
            assert_has(&as_role(db, "later", ENQUEUE).await.unwrap_err(), "42501");
        }
    }
}

#[tokio::test]
async fn grants_that_were_made_by_hand_keep_working_and_gain_nothing() {
    for (release, engine) in Build::INSTALLATIONS {
        let (postgres, db) = release_with_members(release, engine).await;
        db.sql(
            "CREATE ROLE by_hand LOGIN; GRANT USAGE ON SCHEMA outbox TO by_hand;
             GRANT EXECUTE ON FUNCTION outbox.enqueue TO by_hand;
             REVOKE SELECT ON outbox.entries FROM outbox_operator; CREATE ROLE on_call LOGIN IN ROLE outbox_operator",
        )
        .await;
        engine.upgrade(&db).await;
        for db in [&db, &restored(&db, &postgres).await] {
            as_role(db, "by_hand", ENQUEUE).await.unwrap();
            as_role(db, "on_call", "TABLE outbox.blocked")
                .await
                .unwrap();
            for role in ["by_hand", "on_call"] {
                let refused = as_role(db, role, "TABLE outbox.entries").await;
                assert_has(&refused.unwrap_err(), "42501");
            }
            db.expect(PROBLEMS, "rights not listed").await;
        }
    }
}

#[tokio::test]
async fn the_databases_owner_keeps_its_access_to_another_roles_outbox() {
    let postgres = Postgres::stock();
    let db = Db::empty(&postgres, "").await;
    db.hand_to_owner().await;
    db.sql("CREATE ROLE migrations LOGIN IN ROLE shop_owner")
        .await;
    for build in [Build::LAST_RELEASE, Build::Current] {
        cli_of(build, &db.url_of("migrations"), "install")
            .await
            .exits(0);
        as_role(&db, "shop_owner", ENQUEUE).await.unwrap();
    }
    db.expect(
        LISTED,
        "shop_owner|operator shop_owner|worker shop_owner|writer",
    )
    .await;
    db.expect(PROBLEMS, "").await;
    let reset = as_role(&db, "shop_owner", "SELECT outbox.reset()").await;
    assert_has(&reset.unwrap_err(), "42501");
}

#[tokio::test]
async fn after_the_restore_of_an_older_dump_check_prints_the_calls_that_give_access_back() {
    for release in Build::RELEASES {
        let (postgres, db) = release_with_members(release, Engine::Native).await;
        Db::with(Engine::Native, &postgres)
            .await
            .expect(PROBLEMS, "")
            .await;
        for (words, listed) in [
            ("To give it back", "relay|worker shop|writer"),
            ("To do without", ""),
        ] {
            let copy = restored(&db, &postgres).await;
            copy.expect(PROBLEMS, "access not restored").await;
            follow_remedies(&copy, words).await;
            copy.expect(LISTED, listed).await;
            copy.expect(PROBLEMS, "").await;
        }
    }
}

#[tokio::test]
async fn a_releases_dump_restores_with_its_roles_and_rights_on_a_server_that_has_only_this_version()
{
    for (release, engine) in Build::INSTALLATIONS {
        let (old, source) = release_with_members(release, engine).await;
        source
            .sql("CREATE ROLE billing LOGIN; SELECT outbox.create_destination('own')")
            .await;
        let has_allow = release != Build::FIRST_RELEASE;
        if has_allow {
            source
                .sql(
                    "SELECT outbox.allow('billing', access, 'own'), outbox.allow('pg_monitor', access)
                     FROM unnest('{writer, worker, operator, monitor}'::text[]) AS access",
                )
                .await;
        }

        let new = Postgres::start("fsync = off");
        let mut dump_roles = old.installation.command("pg_dumpall");
        let roles = output(dump_roles.args(["--roles-only", "--dbname", &source.url]));
        // The superuser exists already, and the lines with a backslash are psql's own.
        let roles: String = roles
            .split_inclusive('\n')
            .filter(|line| !line.starts_with('\\') && *line != "CREATE ROLE postgres;\n")
            .collect();
        Db::existing(&new, "postgres").await.sql(&roles).await;
        let copy = restored(&source, &new).await;
        match engine {
            Engine::Native => follow_remedies(&copy, "To give it back").await,
            Engine::Sql => engine.upgrade(&copy).await,
        }

        copy.expect(PROBLEMS, "").await;
        as_role(&copy, "shop", ENQUEUE).await.unwrap();
        let claimed = as_role(&copy, "relay", "SELECT count(*) FROM outbox.claim()").await;
        assert_eq!(claimed.unwrap(), "2");
        let elsewhere = as_role(&copy, "billing", ENQUEUE).await;
        assert_has(&elsewhere.unwrap_err(), "42501");
        let own = "SELECT outbox.enqueue('t', '1', destination => 'own')";
        assert_eq!(as_role(&copy, "billing", own).await.is_ok(), has_allow);
    }
}

#[tokio::test]
async fn a_grant_that_was_made_by_hand_frees_no_confined_role() {
    for engine in [Engine::Native, Engine::Sql] {
        let (_postgres, db) = release_with_members(Build::LAST_RELEASE, engine).await;
        db.sql(
            "CREATE ROLE staff; CREATE ROLE team LOGIN IN ROLE staff; CREATE ROLE biller LOGIN;
             SELECT outbox.create_destination('billing');
             SELECT outbox.allow('team', 'operator', 'billing'), outbox.allow('biller', 'writer', 'billing');
             GRANT SELECT ON outbox.audit TO staff; GRANT SELECT ON outbox.stats TO biller",
        )
        .await;
        engine.upgrade(&db).await;
        let entries = as_role(&db, "team", "SELECT count(*) FROM outbox.entries").await;
        assert_eq!(entries.unwrap(), "0");
        let stats = as_role(&db, "biller", "SELECT count(*) FROM outbox.stats").await;
        assert_eq!(stats.unwrap(), "2");
        assert_has(&as_role(&db, "biller", ENQUEUE).await.unwrap_err(), "42501");
    }
}
