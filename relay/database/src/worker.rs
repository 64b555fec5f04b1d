//! The worker's SQL functions that concern no single destination.

use std::time::Duration;

use anyhow::Result;
use tokio_postgres::types::Type;

use crate::pool::{Database, Parameters, poll_timeout, storable};

/// Why an entry can be blocked.
pub const CAUSES: [&str; 3] = ["permanent", "attempts", "waited"];

/// An entry that has just been blocked. A field that is NULL in the database is an empty string.
pub struct Block {
    pub id: i64,
    pub destination: String,
    pub topic: String,
    pub key: String,
    pub kind: String,
    pub cause: String,
    pub reason: String,
}

/// Where a relay is connected, and as whom.
pub struct Login {
    pub hosts: String,
    pub database: String,
    pub user: String,
}

impl Database {
    pub async fn login(&self) -> Result<Login> {
        let sql = "SELECT current_database()::text, current_user::text";
        let row = self.query(sql, &[]).await?.remove(0);
        Ok(Login {
            hosts: self.connector.hosts()?,
            database: row.get(0),
            user: row.get(1),
        })
    }

    /// Returns those of `names` that are existing destinations.
    pub async fn existing(&self, names: &[String]) -> Result<Vec<String>> {
        let sql =
            "SELECT ARRAY(SELECT unnest($1) INTERSECT SELECT destination FROM outbox.destinations)";
        Ok(self.query(sql, &[(&names, Type::TEXT_ARRAY)]).await?[0].get(0))
    }

    /// Waits up to `timeout` for work, and returns the destinations that may have some.
    pub async fn wait(&self, destinations: &[String], timeout: Duration) -> Result<Vec<String>> {
        let sql = format!("SELECT outbox.wait($1, {})", poll_timeout("$2"));
        let parameters: &Parameters = &[
            (&destinations, Type::TEXT_ARRAY),
            (&timeout.as_secs_f64(), Type::FLOAT8),
        ];
        Ok(self.query_locally(&sql, parameters).await?[0].get(0))
    }

    pub async fn housekeep(&self, max_rows: i32) -> Result<i32> {
        let _turn = self.chores.lock().await;
        Ok(self
            .query_locally("SELECT outbox.housekeep($1)", &[(&max_rows, Type::INT4)])
            .await?[0]
            .get(0))
    }

    /// Records outages. Each destination comes with its outage's reason, or with `None` if its
    /// outage has ended.
    pub async fn report_outages(
        &self,
        worker: &str,
        outages: &[(&str, Option<&str>)],
    ) -> Result<()> {
        let (names, reasons): (Vec<_>, Vec<_>) = outages
            .iter()
            .map(|(name, reason)| (*name, reason.map(storable)))
            .unzip();
        let sql = "SELECT outbox.report_outage(destination, $1, reason)
                   FROM unnest($2, $3) AS outage (destination, reason) JOIN outbox.destinations USING (destination)";
        let parameters: &Parameters = &[
            (&worker, Type::TEXT),
            (&names, Type::TEXT_ARRAY),
            (&reasons, Type::TEXT_ARRAY),
        ];
        self.query_locally(sql, parameters).await.map(drop)
    }

    /// Returns blocked entries that no worker has reported yet, and marks them as reported.
    pub async fn report_blocks(&self, destinations: &[String]) -> Result<Vec<Block>> {
        let _turn = self.chores.lock().await;
        let rows = self
            .query_locally(
                "SELECT * FROM outbox.report_blocks($1)",
                &[(&destinations, Type::TEXT_ARRAY)],
            )
            .await?;
        let block = |row: tokio_postgres::Row| {
            let text = |column| row.get::<_, Option<String>>(column).unwrap_or_default();
            Block {
                id: row.get("id"),
                destination: text("destination"),
                topic: text("topic"),
                key: text("key"),
                kind: text("type"),
                cause: text("blocked_cause"),
                reason: text("last_failure"),
            }
        };
        Ok(rows.into_iter().map(block).collect())
    }
}
