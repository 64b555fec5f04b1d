//! A dump of either engine reaches a managed server.

use std::path::{Path, PathBuf};

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};

pub fn dump(postgres: &Postgres, url: &str) -> PathBuf {
    let file = postgres.folder.join(unique("dump"));
    output(
        postgres
            .installation
            .command("pg_dump")
            .args(["-Fc", url, "-f"])
            .arg(&file),
    );
    file
}

pub fn restore(postgres: &Postgres, url: &str, options: &[&str], file: &Path) {
    let mut restore = postgres.installation.command("pg_restore");
    output(
        restore
            .args(["--exit-on-error", "-d", url])
            .args(options)
            .arg(file),
    );
}

pub async fn assert_refused(db: &Db) {
    for call in ["enqueue('t', '1', 'b')", "claim()"] {
        assert_has(
            &db.error(&format!("SELECT outbox.{call}")).await,
            "outbox.repair()",
        );
    }
}

#[tokio::test]
async fn the_owner_dumps_and_restores_and_repair_mends_lost_rights() {
    let postgres = Postgres::stock();
    let source = Db::empty(&postgres, "").await;
    let owner = source.hand_to_owner().await;
    cli(&owner, "install").await.exits(0);
    let lease = fill(&source).await;
    source
        .sql("CREATE ROLE app; CREATE ROLE stranger; SELECT outbox.allow('app', 'writer')")
        .await;
    let (before, file) = (contents(&source).await, dump(&postgres, &owner));

    for (options, by_superuser, problem) in [
        (&["-j4"][..], false, ""),
        (&["--no-owner"], true, "rights lost"),
        (&["--no-acl"], false, "rights lost"),
        (&["--no-owner", "--no-acl"], true, "rights lost"),
    ] {
        let copy = Db::empty(&postgres, "").await;
        let owner = copy.hand_to_owner().await;
        let restorer = if by_superuser { &copy.url } else { &owner };
        restore(&postgres, restorer, options, &file);
        let restorer = Session::connect(restorer).await;
        restorer
            .expect("SELECT problem FROM outbox.check()", problem)
            .await;
        restorer
            .expect("SELECT problem FROM outbox.repair()", problem)
            .await;
        copy.sql("DELETE FROM outbox._audit WHERE action = 'repair'; GRANT USAGE ON SCHEMA outbox TO stranger").await;
        for (role, call, code) in [
            ("app", "outbox.receive('c', 'm')", None),
            ("shop_owner", "FROM outbox.entries", None),
            ("app", "outbox.claim()", Some("42501")),
            ("stranger", "outbox.erase('{1}', 'no')", Some("42501")),
        ] {
            let result = copy
                .attempt(&format!("SET LOCAL ROLE {role}; SELECT {call}"))
                .await;
            assert_eq!(
                result.as_ref().err().map(|error| &error[..5]),
                code,
                "{options:?} {call}"
            );
        }
        assert_whole(&copy, &before, &lease).await;
    }
}

#[tokio::test]
async fn a_restore_of_the_sql_engine_is_refused_work_until_its_keys_are_there() {
    let postgres = Postgres::shared();
    let (source, copy) = (
        Db::with(Engine::Sql, postgres).await,
        Db::empty(postgres, "").await,
    );
    let lease = fill(&source).await;
    let file = dump(postgres, &source.url);
    for section in ["--section=pre-data", "--section=data"] {
        restore(postgres, &copy.url, &[section], &file);
        assert_refused(&copy).await;
        assert_has(&copy.error("SELECT outbox.repair()").await, "still copying");
    }
    restore(postgres, &copy.url, &["--section=post-data"], &file);
    assert_whole(&copy, &contents(&source).await, &lease).await;
}

#[tokio::test]
async fn the_extension_refuses_rows_of_the_sql_engine_until_repair() {
    let postgres = Postgres::shared();
    let (source, copy) = (
        Db::with(Engine::Sql, postgres).await,
        Db::with(Engine::Native, postgres).await,
    );
    let lease = fill(&source).await;
    let file = postgres.folder.join(unique("dump"));
    let mut dump = postgres.installation.command("pg_dump");
    dump.args([
        "-Fc",
        "--data-only",
        "-T",
        "outbox._(epoch|high_water|poll|verified)",
        &source.url,
        "-f",
    ]);
    output(dump.arg(&file));
    restore(postgres, &copy.url, &[], &file);
    assert_refused(&copy).await;
    copy.expect("SELECT action FROM outbox.repair()", "hashed them anew")
        .await;
    copy.sql("DELETE FROM outbox._audit WHERE action = 'repair'")
        .await;
    assert_whole(&copy, &contents(&source).await, &lease).await;
}
