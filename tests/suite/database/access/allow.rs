//! A role has what `allow` has given it, whatever becomes of its name and of the list.

use outbox_tests::harness::*;

const SEEN: &str = "SELECT DISTINCT destination FROM outbox.entries ORDER BY 1";
const PROBLEMS: &str = "SELECT DISTINCT problem FROM outbox.check() ORDER BY 1";

/// An entry on each of `a` and `b`, and the name of an operator who is confined to `a`.
async fn with_confined_operator(db: &Db) -> String {
    let role = db.new_role("").await;
    db.sql(&format!(
        "SELECT outbox.create_destination(name), outbox.enqueue('t', '1', destination => name)
         FROM unnest('{{a, b}}'::text[]) name;
         SELECT outbox.allow('{role}', 'operator', 'a')"
    ))
    .await;
    role
}

/// Runs the statement that follows these words in each remedy.
pub async fn follow_remedies(db: &Db, words: &str) {
    let sql = format!(
        "SELECT string_agg(substring(remedy FROM '{words}, run (SELECT [^;]*?\\))[.]'), ';') FROM outbox.check()"
    );
    db.sql(&db.sql(&sql).await).await;
}

#[tokio::test]
async fn a_renamed_role_stays_confined_whatever_is_done_about_its_former_name() {
    for step in [
        "SELECT",
        "SELECT outbox.disallow('@', 'operator', 'a')",
        "CREATE ROLE @; SELECT outbox.repair()",
    ] {
        let db = Db::new().await;
        let role = with_confined_operator(&db).await;
        db.sql(&format!("ALTER ROLE {role} RENAME TO {role}_renamed"))
            .await;
        db.sql(&step.replace('@', &role)).await;
        let renamed = Session::connect(&db.url_of(&format!("{role}_renamed"))).await;
        renamed.expect(SEEN, "a").await;
        renamed
            .expect(
                "SELECT outcome FROM outbox.purge('{2}', 'why')",
                "not_found",
            )
            .await;
        db.expect(
            "SELECT outbox.repair(); SELECT role FROM outbox.permissions",
            &format!("{role}_renamed"),
        )
        .await;
        db.expect(PROBLEMS, "").await;
    }
}

#[tokio::test]
async fn a_role_of_another_cluster_is_not_found_by_its_number() {
    let db = Db::new().await;
    let role = with_confined_operator(&db).await;
    db.sql(&format!(
        "INSERT INTO outbox._permission VALUES ('elsewhere', 'operator', '', '{role}'::regrole)"
    ))
    .await;
    let confined = Session::connect(&db.url_of(&role)).await;
    confined.expect(SEEN, "a").await;
    db.expect(PROBLEMS, "role missing").await;
}

#[tokio::test]
async fn a_grant_that_nothing_explains_gives_nothing() {
    let db = Db::new().await;
    db.enqueue("a").await;
    let role = db.new_role("").await;
    db.sql(&format!(
        "GRANT USAGE ON SCHEMA outbox TO {role}; GRANT SELECT ON outbox.entries TO {role};
         GRANT EXECUTE ON FUNCTION outbox.enqueue, outbox.claim, outbox.purge TO {role}"
    ))
    .await;
    let session = Session::connect(&db.url_of(&role)).await;
    for call in [
        "* FROM outbox.entries",
        "outbox.enqueue('t', '1')",
        "outbox.claim()",
        "outbox.purge('{1}', 'why')",
    ] {
        let error = session.error(&format!("SELECT {call}")).await;
        assert_has(&error, "42501");
        assert_has(&error, "outbox.allow");
    }
    db.expect(PROBLEMS, "rights not listed").await;
    follow_remedies(&db, "To remove them").await;
    db.expect(PROBLEMS, "").await;
}

#[tokio::test]
async fn after_a_restore_of_the_schema_alone_check_names_the_roles_and_nobody_has_more() {
    let (postgres, db) = (Postgres::shared(), Db::new().await);
    let (confined, writer) = (
        with_confined_operator(&db).await,
        db.new_role("writer").await,
    );
    let (copy, file) = (
        Db::empty(postgres, "").await,
        postgres.folder.join(unique("dump")),
    );
    let program = |name| postgres.installation.command(name);
    output(program("pg_dump").args(["-s", &db.url, "-f"]).arg(&file));
    output(program("psql").args([&copy.url, "-f"]).arg(&file));

    let details = copy.sql("SELECT problem, detail FROM outbox.check()").await;
    for role in [&confined, &writer] {
        assert_has(&details, &format!("rights not listed|{role} has grants"));
    }
    Session::connect(&copy.url_of(&writer))
        .await
        .enqueue("a")
        .await;
    let confined = Session::connect(&copy.url_of(&confined)).await;
    assert_has(&confined.error(SEEN).await, "42501");

    follow_remedies(&copy, "To keep its access").await;
    let listed = "SELECT role, access FROM outbox.permissions";
    copy.expect(listed, &format!("{writer}|writer")).await;
    follow_remedies(&copy, "To remove them").await;
    copy.expect(PROBLEMS, "").await;
}

#[tokio::test]
async fn the_databases_owner_has_every_right_only_where_a_superuser_owns_the_outbox() {
    let postgres = Postgres::start("fsync = off");
    for (engine, is_superusers) in [("native", true), ("sql", true), ("sql", false)] {
        let db = Db::empty(&postgres, "").await;
        let [owner, login, installer] = ["owner", "login", "installer"].map(unique);
        db.sql(&format!(
            "CREATE ROLE {owner}; CREATE ROLE {login} LOGIN IN ROLE {owner}; CREATE ROLE {installer} LOGIN IN ROLE {owner};
             ALTER DATABASE {} OWNER TO {owner}",
            db.name
        ))
        .await;
        let url = db.url_of(if is_superusers {
            "postgres"
        } else {
            &installer
        });
        cli(&url, &format!("install --engine {engine}"))
            .await
            .exits(0);
        let session = Session::connect(&db.url_of(&login)).await;
        for call in [
            "outbox.enqueue('t', '1')",
            "* FROM outbox.entries",
            "outbox.reset()",
        ] {
            let result = session.attempt(&format!("SELECT {call}")).await;
            assert_eq!(result.is_ok(), is_superusers, "{call}: {result:?}");
        }
        db.expect(PROBLEMS, "").await;
        db.expect("SELECT rolname FROM pg_roles WHERE rolname ~ '^outbox'", "")
            .await;
    }
}

#[tokio::test]
async fn doctor_names_the_logins_whose_rights_go_around_allow() {
    let postgres = Postgres::start("fsync = off");
    let db = Db::on(&postgres).await;
    db.hand_to_owner().await;
    let worker = db.url_as("worker").await;
    assert!(!cli(&worker, "doctor").await.out.contains("logins"));
    db.sql("CREATE ROLE colleague LOGIN IN ROLE shop_owner; CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data")
        .await;
    let report = cli(&worker, "doctor").await.out;
    assert_has(
        &report,
        "colleague can reach every right, through the role shop_owner",
    );
    assert_has(&report, "analyst can reach all payloads");
}

#[tokio::test]
async fn a_right_to_create_in_the_schema_is_reported() {
    let db = Db::new().await;
    db.sql("GRANT CREATE ON SCHEMA outbox TO PUBLIC").await;
    db.expect(PROBLEMS, "others may create in the schema").await;
}
