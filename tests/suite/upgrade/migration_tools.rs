//! The printed scripts work unchanged in the tools that teams migrate their databases with.

use std::process::Command;

use outbox_tests::harness::*;

use crate::examples::clients::{java_client, typescript};
use crate::shared::stored::{assert_whole, contents, fill};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy)]
enum Tool {
    Flyway,
    Alembic,
    Django,
    Drizzle,
}

impl Tool {
    /// Applies the scripts as one migration each, as the database's owner.
    async fn migrate(self, db: &Db, scripts: &[&str]) {
        let (folder, port) = (scratch("migrations"), Postgres::shared().port.to_string());
        for (index, script) in scripts.iter().enumerate() {
            std::fs::write(folder.join(format!("V{}__outbox.sql", index + 1)), script).unwrap();
        }
        let mut command = self.command(&format!("jdbc:postgresql://127.0.0.1:{port}/{}", db.name));
        command.arg(folder).envs([
            ("DATABASE_URL", &*db.hand_to_owner().await),
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &port),
            ("PGUSER", "shop_owner"),
            ("PGDATABASE", &db.name),
        ]);
        Run::of(command).await.exits(0);
    }

    fn command(self, jdbc_url: &str) -> Command {
        match self {
            Tool::Alembic => python("clients/python/migrate_with_alembic.py"),
            Tool::Django => python("clients/python/migrate_with_django.py"),
            Tool::Drizzle => typescript(&["clients/node/migrate-with-drizzle.ts"]),
            Tool::Flyway => {
                let mut flyway = java_client("Migrate");
                flyway.args([jdbc_url, "shop_owner"]);
                flyway
            }
        }
    }
}

async fn printed(arguments: &str) -> String {
    cli("", &format!("{arguments} --print")).await.exits(0).out
}

/// Every function's text, which shows whether a tool has changed a script on its way.
async fn functions(db: &Db) -> String {
    db.sql("SELECT proname, md5(prosrc) FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace ORDER BY 1, 2")
        .await
}

async fn installs_and_upgrades(tool: Tool) {
    let postgres = Postgres::shared();
    let expected = functions(&Db::with(Engine::Sql, postgres).await).await;

    let (db, install) = (
        Db::empty(postgres, "").await,
        printed("install --engine sql").await,
    );
    // The table lands where it should only if the script has put search_path back.
    let with_table = format!("{install}\nCREATE TABLE orders (id int);");
    let first_entry = "SELECT outbox.enqueue('t', '1');";
    tool.migrate(&db, &[&with_table, first_entry, &install])
        .await;
    assert_eq!(functions(&db).await, expected);
    db.sql("TABLE public.orders").await;
    assert_eq!(db.drain().await, [1]);

    let db = Db::released_with(Build::LAST_RELEASE, Engine::Sql, postgres).await;
    let lease = fill(&db).await;
    let before = contents(&db).await;
    let upgrade = printed(&format!("install --from {}", Build::LAST_RELEASE.version())).await;
    tool.migrate(&db, &[&upgrade, &upgrade]).await;
    assert_eq!(functions(&db).await, expected);
    assert_whole(&db, &before, &lease).await;
}

#[tokio::test]
async fn with_flyway() {
    installs_and_upgrades(Tool::Flyway).await;
}

#[tokio::test]
async fn with_alembic() {
    installs_and_upgrades(Tool::Alembic).await;
}

#[tokio::test]
async fn with_django() {
    installs_and_upgrades(Tool::Django).await;
}

#[tokio::test]
#[ignore = "needs Node; in make test-more"]
async fn with_drizzle() {
    installs_and_upgrades(Tool::Drizzle).await;
}

#[tokio::test]
async fn the_install_scripts_advice_for_an_older_outbox_works() {
    let (postgres, install) = (Postgres::shared(), printed("install --engine sql").await);
    let db = Db::released_with(Build::LAST_RELEASE, Engine::Sql, postgres).await;
    let owner = Session::connect(&db.hand_to_owner().await).await;
    let refusal = owner.error(&install).await;
    let advice = refusal.split('"').nth(1).expect(&refusal);
    let upgrade = cli("", advice.strip_prefix("outbox-relay ").unwrap()).await;
    owner.sql(&upgrade.exits(0).out).await;
    db.expect("SELECT * FROM outbox.version()", &format!("{VERSION}|sql"))
        .await;

    let native = Db::with(Engine::Native, postgres).await;
    assert_has(
        &native.error(&install).await,
        "ALTER EXTENSION outbox UPDATE",
    );
}
