//! Each framework's example passes its own tests, which run as a role that is only a writer.

use std::process::Command;

use outbox_tests::harness::*;

use super::clients::{connect_as_writer, java_program, typescript};

/// Returns what the tests have printed.
async fn passes(mut tests: Command) -> String {
    let db = Db::new().await;
    db.sql("CREATE TABLE orders (id uuid PRIMARY KEY, item text NOT NULL); GRANT ALL ON orders TO PUBLIC")
        .await;
    connect_as_writer(&mut tests, &db).await;
    let printed = Run::of(tests).await.exits(0).out;
    db.expect("SELECT count(*) FROM outbox.entries", "0").await;
    printed
}

#[tokio::test]
async fn spring_data_jpa() {
    let mut junit = java_program("org.junit.platform.console.ConsoleLauncher");
    junit.args(["execute", "--select-class", "shop.CheckoutTest"]);
    assert_has(&passes(junit).await, " 3 tests successful");
}

#[tokio::test]
async fn sqlalchemy() {
    let mut pytest = Command::new(cache().join("python/bin/pytest"));
    pytest
        .args(["-p", "no:cacheprovider"])
        .current_dir(repository().join("tests/clients/sqlalchemy"));
    assert_has(&passes(pytest).await, "3 passed");
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn drizzle() {
    let tests = typescript(&[
        "--test",
        "--test-reporter=tap",
        "clients/drizzle/shop.test.ts",
    ]);
    assert_has(&passes(tests).await, "# pass 3");
}

#[tokio::test]
async fn django() {
    let (postgres, project) = (Postgres::stock(), scratch("django").join("project"));
    let server = Session::connect(&postgres.url("postgres")).await;
    server
        .sql("CREATE ROLE owner LOGIN; CREATE ROLE shop LOGIN")
        .await;
    server.sql("CREATE DATABASE test_shop OWNER owner").await;
    output(
        Command::new("cp")
            .arg("-r")
            .arg(repository().join("tests/clients/django"))
            .arg(&project),
    );
    let script = cli("", "install --engine sql --print").await.exits(0).out;
    std::fs::write(project.join("shop/migrations/outbox.sql"), script).unwrap();

    let manage = async |user: &str, database: &str, arguments: &str| {
        let mut django = Command::new(cache().join("python/bin/python"));
        django
            .arg("manage.py")
            .args(arguments.split(' '))
            .current_dir(&project)
            .envs([
                ("PGHOST", "127.0.0.1"),
                ("PGPORT", &postgres.port.to_string()),
                ("PGUSER", user),
                ("PGDATABASE", database),
            ]);
        Run::of(django).await.exits(0).errors
    };
    manage("owner", "test_shop", "migrate").await;
    assert_has(
        &manage("shop", "shop", "test --keepdb shop.test_orders").await,
        "Ran 3 tests",
    );
    assert_has(
        &manage("owner", "shop", "test --keepdb shop.test_delivery").await,
        "Ran 2 tests",
    );
}
