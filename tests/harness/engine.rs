//! Which engine the tests run on.

use super::{Build, Db, cli_of};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Engine {
    Native,
    Sql,
}

impl Engine {
    /// `OUTBOX_ENGINE=sql` chooses the SQL engine.
    pub fn under_test() -> Self {
        match std::env::var("OUTBOX_ENGINE").as_deref() {
            Ok("sql") => Engine::Sql,
            Ok("native") | Err(_) => Engine::Native,
            Ok(other) => panic!("OUTBOX_ENGINE must be native or sql, not {other:?}"),
        }
    }

    /// The `wait_event_type` of a sleeping `outbox.wait`.
    pub fn sleep_event(self) -> &'static str {
        match self {
            Engine::Native => "Extension",
            Engine::Sql => "Timeout",
        }
    }

    /// Installs this engine. The SQL engine is installed as on a managed server, by a database
    /// owner with no special rights.
    pub async fn install(self, build: Build, db: &Db) {
        if self == Engine::Native {
            let version = build.version();
            db.sql(&format!("CREATE EXTENSION outbox VERSION '{version}'"))
                .await;
            return;
        }
        cli_of(build, &db.hand_to_owner().await, "install --engine sql")
            .await
            .exits(0);
    }

    /// The upgrade as SQL, for a test to run inside its own transaction, as a superuser.
    pub async fn upgrade_script(self, from: Build) -> String {
        if self == Engine::Native {
            return "ALTER EXTENSION outbox UPDATE".into();
        }
        let print = format!("install --print --from {}", from.version());
        let script = cli_of(Build::Current, "", &print).await.exits(0).out;
        format!("SET LOCAL ROLE shop_owner; {script}")
    }

    /// Upgrades a release to this version, as the role that installed the release.
    pub async fn upgrade(self, db: &Db) {
        match self {
            Engine::Native => {
                _ = db
                    .session()
                    .await
                    .sql("ALTER EXTENSION outbox UPDATE")
                    .await
            }
            Engine::Sql => {
                _ = cli_of(Build::Current, &db.hand_to_owner().await, "install")
                    .await
                    .exits(0)
            }
        }
    }
}
