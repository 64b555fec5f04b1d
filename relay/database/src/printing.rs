//! The SQL functions that keep `run --stdout` from taking the entries of a real sink.

use anyhow::Result;
use tokio_postgres::types::Type;

use crate::pool::{Database, Parameters};

impl Database {
    pub async fn begin_printing(&self, destination: &str, force: bool) -> Result<()> {
        let parameters: &Parameters = &[(&destination, Type::TEXT), (&force, Type::BOOL)];
        self.query_locally("SELECT outbox.begin_printing($1, $2)", parameters)
            .await
            .map(drop)
    }

    /// Returns false if a real sink has taken the destination over.
    pub async fn keep_printing(&self, destination: &str) -> Result<bool> {
        let sql = "SELECT outbox.keep_printing($1)";
        Ok(self
            .query_locally(sql, &[(&destination, Type::TEXT)])
            .await?[0]
            .get(0))
    }

    pub async fn end_printing(&self, destination: &str) -> Result<()> {
        self.query_locally(
            "SELECT outbox.end_printing($1)",
            &[(&destination, Type::TEXT)],
        )
        .await
        .map(drop)
    }
}
