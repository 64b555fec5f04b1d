//! Which engine the tests run on.

use super::{Db, cli};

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

    /// The SQL engine goes in as on a managed server: through an owner with no special rights.
    pub async fn install(self, db: &Db) {
        if self == Engine::Native {
            db.sql("CREATE EXTENSION outbox").await;
            return;
        }
        // Many tests use the four roles, which such an owner cannot create.
        for access in ["writer", "worker", "operator", "monitor"] {
            _ = db.attempt(&format!("CREATE ROLE outbox_{access}")).await;
        }
        cli(&db.hand_to_owner().await, "install --engine sql")
            .await
            .exits(0);
    }
}
