//! The worker's SQL functions for customers' endpoints.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};
use uuid::Uuid;

use crate::pool::{Database, Parameters, poll_timeout, storable};

/// An endpoint's name, and the revision of its settings.
pub type Revision = (String, Uuid);

/// Has no `Debug`, so that its secrets cannot reach a log.
pub struct Endpoint {
    pub revision: Revision,
    pub url: String,
    pub signing_secrets: Vec<String>,
    pub headers: BTreeMap<String, String>,
}

pub enum EndpointChange {
    Start(Endpoint),
    Stop(String),
}

/// How the calls to an endpoint have gone since the last report.
#[derive(Clone)]
pub enum Calls {
    Succeeded,
    Failed { reason: String, is_down: bool },
    Gone { reason: String },
}

fn change(row: Row) -> Result<EndpointChange> {
    let name = row.try_get("destination")?;
    let Some(revision) = row.try_get("revision")? else {
        return Ok(EndpointChange::Stop(name));
    };
    Ok(EndpointChange::Start(Endpoint {
        revision: (name, revision),
        url: row.try_get("url")?,
        signing_secrets: row.try_get("signing_secrets")?,
        headers: row.try_get::<_, Json<_>>("headers")?.0,
    }))
}

impl Database {
    /// Waits up to `timeout` for a change to the endpoints that should be served.
    pub async fn follow_endpoints(
        &self,
        serving: Vec<Revision>,
        most_new: usize,
        timeout: Duration,
    ) -> Result<Vec<EndpointChange>> {
        let (names, revisions): (Vec<_>, Vec<_>) = serving.into_iter().unzip();
        let sql = format!(
            "SELECT * FROM outbox.follow_endpoints($1, $2, $3, {})",
            poll_timeout("$4")
        );
        let parameters: &Parameters = &[
            (&names, Type::TEXT_ARRAY),
            (&revisions, Type::UUID_ARRAY),
            (&(most_new as i32), Type::INT4),
            (&timeout.as_secs_f64(), Type::FLOAT8),
        ];
        let rows = self.query_locally(&sql, parameters).await?;
        rows.into_iter().map(change).collect()
    }

    /// Returns the names of the endpoints that the report has disabled.
    pub async fn report_endpoints(
        &self,
        report: &BTreeMap<Revision, Calls>,
        disable_after: Duration,
    ) -> Result<Vec<String>> {
        let (mut names, mut revisions) = (Vec::new(), Vec::new());
        let (mut failures, mut are_down, mut limits) = (Vec::new(), Vec::new(), Vec::new());
        // The map's order is that of the names, so two relays' reports cannot deadlock.
        for ((name, revision), calls) in report {
            let (failure, is_down, limit) = match calls {
                Calls::Succeeded => (None, false, disable_after),
                Calls::Failed { reason, is_down } => (Some(reason), *is_down, disable_after),
                Calls::Gone { reason } => (Some(reason), true, Duration::ZERO),
            };
            names.push(name);
            revisions.push(revision);
            failures.push(failure.map(|reason| storable(reason)));
            are_down.push(is_down);
            limits.push(limit.as_secs_f64());
        }
        let sql = "SELECT name FROM unnest($1, $2, $3, $4, $5) AS report (name, revision, failure, is_down, seconds)
                   WHERE outbox.report_endpoint(name, revision, failure, is_down, make_interval(secs => seconds))";
        let parameters: &Parameters = &[
            (&names, Type::TEXT_ARRAY),
            (&revisions, Type::UUID_ARRAY),
            (&failures, Type::TEXT_ARRAY),
            (&are_down, Type::BOOL_ARRAY),
            (&limits, Type::FLOAT8_ARRAY),
        ];
        let rows = self.query_locally(sql, parameters).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}
