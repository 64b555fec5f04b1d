//! A database's owner, who is no superuser and cannot create roles, on a server without our files.

use outbox_tests::harness::*;

use crate::{assert_complete_and_ordered, of_calls};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[tokio::test]
async fn the_owner_installs_delivers_and_operates_also_behind_pgbouncer() {
    let postgres = Postgres::stock();
    for pooled in [false, true] {
        let db = Db::empty(&postgres, "").await;
        let direct = db.hand_to_owner().await;
        let pgbouncer = PgBouncer::start(&postgres, "shop_owner");
        let url = if pooled {
            pgbouncer.url(&db.name)
        } else {
            direct
        };
        assert_has(
            &cli(&url, "status").await.exits(1).errors,
            "outbox-relay install",
        );
        assert_has(
            &cli(&url, "install").await.exits(0).out,
            "sql engine: installed",
        );
        assert_eq!(
            cli(&url, "install --json").await.exits(0).json()["action"],
            "unchanged"
        );
        assert_has(
            &cli(&url, "install --engine native").await.exits(1).errors,
            "only a superuser",
        );

        let owner = Session::connect(&url).await;
        owner
            .expect("SELECT * FROM outbox.version()", &format!("{VERSION}|sql"))
            .await;
        owner
            .expect(
                "SELECT count(*) FROM pg_roles WHERE rolname ^@ 'outbox'",
                "0",
            )
            .await;
        let endpoint =
            Endpoint::with_status(|call| if call.text() == "301" { 400 } else { 200 }).await;
        let _relay = Relay::start(
            &url,
            &format!("destinations.default.http.url = '{}'", endpoint.url),
        )
        .await;
        owner.enqueue_many("t", 301, "n % 7").await;
        owner
            .until("SELECT pending, blocked FROM outbox.stats", "0|1")
            .await;
        assert_complete_and_ordered(of_calls(&endpoint.accepted()), 300);
        cli(&url, "discard --all --reason test").await.exits(0);
        assert_has(
            &cli(&url, "doctor").await.exits(0).out,
            "with the sql engine",
        );

        let mut console = relay_command();
        let console = Process::start(console.args(["console", "--database-url", &url]));
        until("the console's link", || {
            console.log().contains("http://127.0.0.1")
        })
        .await;
    }
}

#[tokio::test]
async fn roles_that_the_owner_allows_do_their_jobs() {
    let (postgres, endpoint) = (Postgres::stock(), Endpoint::accepting().await);
    let db = Db::empty(&postgres, "").await;
    let url = db.hand_to_owner().await;
    cli(&url, "install").await.exits(0);
    let (owner, mut urls) = (Session::connect(&url).await, Vec::new());
    for access in ["writer", "worker", "operator"] {
        db.sql(&format!("CREATE ROLE the_{access} LOGIN")).await;
        let url = url.replace("shop_owner", &format!("the_{access}"));
        assert_has(&cli(&url, "doctor").await.exits(3).out, "outbox.allow(");
        owner
            .sql(&format!("SELECT outbox.allow('the_{access}', '{access}')"))
            .await;
        urls.push(url);
    }
    Session::connect(&urls[0]).await.enqueue("k").await;
    let _relay = Relay::start(
        &urls[1],
        &format!("destinations.default.http.url = '{}'", endpoint.url),
    )
    .await;
    owner.until_drained().await;
    cli(&urls[2], "replay 1 --reason test").await.exits(0);
    until("the copy", || endpoint.calls().len() == 2).await;
    assert_has(
        &cli(&urls[1], "doctor").await.exits(0).out,
        "the_worker can deliver",
    );
}

#[tokio::test]
async fn on_a_stock_server_even_a_superuser_gets_the_sql_engine() {
    let postgres = Postgres::stock();
    let db = Db::empty(&postgres, "").await;
    assert_has(
        &cli(&db.url, "install --engine native")
            .await
            .exits(1)
            .errors,
        "lacks the files",
    );
    assert_has(&cli(&db.url, "install").await.exits(0).out, "sql engine");
    db.expect(
        "SELECT count(*) FROM pg_roles WHERE rolname ^@ 'outbox'",
        "0",
    )
    .await;
}

#[tokio::test]
async fn an_install_that_fails_leaves_what_was_there() {
    let db = Db::empty(Postgres::shared(), "").await;
    let stranger = db.url_as("").await;
    assert_has(
        &cli(&stranger, "install").await.exits(1).errors,
        "permission denied for database",
    );
    let url = db.hand_to_owner().await;
    db.sql("CREATE SCHEMA outbox").await;
    assert_has(
        &cli(&url, "install").await.exits(1).errors,
        "not owned by shop_owner",
    );

    // It stands in the way of a view, which comes late in the script.
    db.sql("ALTER SCHEMA outbox OWNER TO shop_owner; CREATE TABLE outbox.stats ()")
        .await;
    assert_has(
        &cli(&url, "install").await.exits(1).errors,
        "nothing was changed",
    );
    db.expect(
        "SELECT relname FROM pg_class WHERE relnamespace = 'outbox'::regnamespace",
        "stats",
    )
    .await;
    db.sql("ALTER TABLE outbox.stats RENAME TO mine; GRANT SELECT ON outbox.mine TO PUBLIC")
        .await;
    let (one, other) = tokio::join!(cli(&url, "install"), cli(&url, "install"));
    assert_ne!(one.exits(0).out, other.exits(0).out);
    db.expect(
        "SELECT has_table_privilege('public', 'outbox.mine', 'SELECT')",
        "t",
    )
    .await;
}

#[tokio::test]
async fn printing_says_what_it_cannot_do() {
    for (arguments, code, message) in [
        ("--print", 1, "needs --engine sql"),
        ("--print --from 0.1.0", 1, "needs --engine sql"),
        ("--print --engine sql --from 0.0.9", 1, "only from 0.1.0"),
        ("--from 0.1.0", 2, "--print"),
    ] {
        assert_has(
            &cli("", &format!("install {arguments}"))
                .await
                .exits(code)
                .errors,
            message,
        );
    }
}
