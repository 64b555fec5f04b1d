//! Finding customers' endpoints.

use anyhow::Result;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::Outbox;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndpointFilter {
    /// The whole name.
    destination: Option<String>,
    /// A part of the name or of the URL, in any case.
    search: Option<String>,
    only: Option<Only>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Only {
    Failing,
    Paused,
}

impl Outbox {
    /// The first `limit` matches by name.
    pub async fn endpoints(&self, filter: &EndpointFilter, limit: i64) -> Result<Vec<Value>> {
        let only = match filter.only {
            None => "true",
            Some(Only::Failing) => "failing_since IS NOT NULL",
            Some(Only::Paused) => "paused",
        };
        let sql = format!(
            "SELECT destination, url, secrets, state, summary, paused, pending, blocked, retrying,
                    round(extract(epoch FROM oldest_pending_age), 3) AS oldest_pending_age_seconds,
                    failing_since, last_failed_at, last_failure
             FROM outbox.endpoints
             WHERE ($1 IS NULL OR destination = $1) AND {only}
               AND ($2 IS NULL OR strpos(lower(destination || ' ' || url COLLATE \"default\"), lower($2)) > 0)
             ORDER BY destination LIMIT $3"
        );
        self.objects(
            &sql,
            &[
                (&filter.destination, Type::TEXT),
                (&filter.search, Type::TEXT),
                (&limit, Type::INT8),
            ],
        )
        .await
    }

    pub async fn endpoint_entries(&self, destination: &str) -> Result<Vec<Value>> {
        let sql = "SELECT * FROM outbox.endpoint_entries($1, 10)";
        self.objects(sql, &[(&destination, Type::TEXT)]).await
    }
}
