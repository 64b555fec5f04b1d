//! Looking at destinations, and changing them.

use anyhow::Result;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::Outbox;

impl Outbox {
    pub async fn stats(&self) -> Result<Vec<Value>> {
        let sql = "SELECT destination, pending, leased, blocked, \
                     round(extract(epoch FROM oldest_pending_age), 3) AS oldest_pending_age_seconds, paused \
                   FROM outbox.stats ORDER BY destination";
        self.objects(sql, &[]).await
    }

    pub async fn activity(&self) -> Result<Vec<Value>> {
        self.objects("SELECT * FROM outbox.activity", &[]).await
    }

    pub async fn set_paused(
        &self,
        destination: &str,
        paused: bool,
        reason: Option<&str>,
        actor: Option<&str>,
    ) -> Result<()> {
        let sql = "SELECT outbox.configure($1, paused => $2, reason => $3, actor => $4)";
        self.query(
            sql,
            &[
                (&destination, Type::TEXT),
                (&paused, Type::BOOL),
                (&reason, Type::TEXT),
                (&actor, Type::TEXT),
            ],
        )
        .await
        .map(drop)
    }
}
