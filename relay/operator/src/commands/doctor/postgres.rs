//! The checks on the database.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use tokio_postgres::types::Type;

use super::Report;
use crate::Outbox;
use outbox_config::Config;
use outbox_database::{Engine, Installed, access_advice};

/// What the checks on a sink need to know of a destination.
#[derive(Deserialize)]
pub struct Known {
    destination: String,
    blocked: i64,
    leased: i64,
    state: String,
    summary: String,
    is_overdue: bool,
    is_empty: bool,
    pub max_payload_bytes: i64,
    /// The topics of the destination's retrying entries. If the role may read entries, also the
    /// topics of its latest entries.
    pub topics: Vec<String>,
}

pub async fn examine(
    report: &mut Report,
    database: &Outbox,
    config: &Config,
    old_after: Duration,
) -> Result<HashMap<String, Known>> {
    let Installed { version, engine } = match database.installed().await {
        Ok(installed) => installed,
        Err(error) => {
            report.problem(
                "database",
                format!("{error:#}"),
                "Mend that, then run doctor again.",
            );
            return Ok(HashMap::new());
        }
    };
    let sql =
        "SELECT current_user::text,
                      bool_or(proname = 'exchange') IS TRUE, bool_or(proname = 'reopen') IS TRUE,
                      (SELECT default_version FROM pg_available_extensions WHERE name = 'outbox'),
                      current_setting('fsync') = 'off' OR current_setting('synchronous_commit') = 'off',
                      current_setting('autovacuum') = 'off',
                      current_setting('synchronous_standby_names') <> '' AND NOT pg_is_in_recovery()
                          AND NOT EXISTS (TABLE pg_stat_replication)
         FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
          AND has_schema_privilege(pronamespace, 'USAGE') AND has_function_privilege(oid, 'EXECUTE')";
    let row = database.query(sql, &[]).await?.remove(0);
    let (role, worker, operator): (&str, bool, bool) = (row.get(0), row.get(1), row.get(2));
    match row
        .get::<_, Option<&str>>(3)
        .filter(|installed| engine == Engine::Native && *installed != version)
    {
        Some(installed) => report.warning(
            "extension",
            format!("version {version}, but {installed} is installed"),
            "Run ALTER EXTENSION outbox UPDATE.",
        ),
        None => report.ok(
            "extension",
            format!("version {version} with the {engine} engine, which this relay supports"),
        ),
    }
    if row.get(4) {
        report.warning(
            "durability",
            "fsync or synchronous_commit is off".into(),
            "Turn it on: after a crash, a delivered entry may never have committed.",
        );
    }
    if row.get(5) {
        report.problem(
            "autovacuum",
            "autovacuum is off".into(),
            "Turn it on, or the outbox's tables grow without end.",
        );
    }
    if row.get(6) {
        report.problem(
            "standby",
            "commits wait for a synchronous standby, and none is connected".into(),
            "Start the standby, or take it out of synchronous_standby_names.",
        );
    }
    match (worker, operator) {
        (true, true) => report.ok("rights", format!("{role} can deliver and operate")),
        (true, false) => report.warning(
            "rights",
            format!("{role} can deliver, but cannot read entries"),
            "To check more topics than the failing ones, run doctor as a role with the access operator.",
        ),
        (false, true) => report.warning(
            "rights",
            format!("{role} can operate, but cannot deliver"),
            format!("The relay's role needs {}.", access_advice("worker")),
        ),
        (false, false) => {
            report.problem(
                "rights",
                format!("{role} has no access to the outbox"),
                format!(
                    "It needs {}, or the same as operator.",
                    access_advice("worker")
                ),
            );
            return Ok(HashMap::new());
        }
    }
    super::logins::examine(report, database).await?;
    stored_outbox(report, database).await?;
    old_transactions(report, database, old_after).await?;
    endpoints(report, database).await?;
    destinations(report, database, config, operator).await
}

/// A customer's trouble is no finding. It is one only if no relay serves the endpoints.
async fn endpoints(report: &mut Report, database: &Outbox) -> Result<()> {
    let sql = "SELECT state = 'unserved', summary FROM outbox.endpoint_totals";
    for row in database.query(sql, &[]).await? {
        match row.get(0) {
            true => report.problem("endpoints", row.get(1), "Start a relay with [endpoints]."),
            false => report.ok("endpoints", row.get(1)),
        }
    }
    Ok(())
}

async fn destinations(
    report: &mut Report,
    database: &Outbox,
    config: &Config,
    reads_entries: bool,
) -> Result<HashMap<String, Known>> {
    let topics = match reads_entries {
        true => "ARRAY(SELECT DISTINCT topic FROM (SELECT destination, topic FROM outbox.entries ORDER BY id DESC LIMIT 10000) e
                       WHERE e.destination = d.destination UNION SELECT unnest(retrying_topics))",
        false => "retrying_topics",
    };
    let sql = format!(
        "SELECT destination, blocked, leased, state, summary, max_payload_bytes, {topics} AS topics,
                coalesce(oldest_pending_age > '1 minute', false) AS is_overdue, pending = 0 AS is_empty
         FROM outbox.destinations d JOIN outbox.stats USING (destination) WHERE NOT d.is_endpoint ORDER BY 1"
    );
    let mut known = HashMap::new();
    for row in database.objects(&sql, &[]).await? {
        let destination: Known = serde_json::from_value(row)?;
        let name = &destination.destination;
        flow(report, &destination, config);
        if destination.blocked > 0 {
            report.problem(
                "blocked",
                format!("{name}: {} blocked entries", destination.blocked),
                "outbox-relay blocked",
            );
        }
        known.insert(name.clone(), destination);
    }
    for name in config
        .destinations
        .keys()
        .filter(|name| !known.contains_key(*name))
    {
        report.problem(
            "destination",
            format!("{name} is in the settings, but not in the database"),
            "Create it with outbox.create_destination.",
        );
    }
    Ok(known)
}

/// Turns a destination's state, which `outbox.stats` reports, into a finding with a severity and
/// advice.
fn flow(report: &mut Report, destination: &Known, config: &Config) {
    let name = &destination.destination;
    let finding = format!("{name}: {}", destination.summary);
    let is_unused = name == "default"
        && destination.is_empty
        && destination.topics.is_empty()
        && !config.destinations.contains_key(name);
    let mend = "outbox-relay failures groups the reasons. Once that is mended, retry --all ends the back-off.";
    match destination.state.as_str() {
        "paused" => report.warning("paused", finding, format!("outbox-relay resume {name}")),
        "unserved" if is_unused => report.warning(
            "served",
            finding,
            "That is fine as long as nothing is enqueued to it.",
        ),
        "unserved" if destination.leased > 0 => report.warning(
            "served",
            finding,
            "A worker has a lease. If it has died, start it again.",
        ),
        "unserved" => report.problem(
            "served",
            finding,
            format!("Start a relay with [destinations.{name}], or drop the destination."),
        ),
        "down" => report.problem(
            "outage",
            finding,
            "Mend the destination or the relay's way to it. The entries then go by themselves.",
        ),
        "stalled" => report.problem(
            "stalled",
            finding,
            "End the transaction that has claimed or changed these entries.",
        ),
        "retrying" if destination.is_overdue => report.problem("retrying", finding, mend),
        "retrying" => report.warning("retrying", finding, mend),
        "refused" => report.problem(
            "refused",
            finding,
            "outbox-relay failures groups the reasons.",
        ),
        "behind" => report.warning(
            "behind",
            finding,
            "If this lasts, the destination is slower than the writers.",
        ),
        "expiring" => report.warning(
            "expiring",
            finding,
            "outbox-relay show --status expired lists them.",
        ),
        "history" => report.warning("history", finding, "A running relay goes on with it."),
        "slow" => report.warning("slow", finding, "Look at the destination."),
        _ => report.ok("served", finding),
    }
}

/// Reports the inconsistencies that `outbox.check()` finds in the outbox's tables.
async fn stored_outbox(report: &mut Report, database: &Outbox) -> Result<()> {
    let problems = database
        .query(
            "SELECT problem || ': ' || detail, remedy FROM outbox.check()",
            &[],
        )
        .await?;
    for row in &problems {
        report.problem("consistency", row.get(0), row.get::<_, &str>(1));
    }
    if problems.is_empty() {
        report.ok("consistency", "outbox.check() finds nothing".into());
    }
    Ok(())
}

async fn old_transactions(
    report: &mut Report,
    database: &Outbox,
    old_after: Duration,
) -> Result<()> {
    let sql = "SELECT format('process %s (%s) has been in a transaction since %s', pid, usename, date_trunc('second', xact_start)),
                      format('End it, if need be with SELECT pg_terminate_backend(%s).', pid)
               FROM pg_stat_activity
               WHERE xact_start < now() - make_interval(secs => $1) AND datname = current_database() AND backend_type = 'client backend'
               UNION ALL
               SELECT format('a transaction has been prepared since %s', date_trunc('second', prepared)),
                      format('Run COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L.', gid)
               FROM pg_prepared_xacts WHERE prepared < now() - make_interval(secs => $1)";
    let old = database
        .query(sql, &[(&old_after.as_secs_f64(), Type::FLOAT8)])
        .await?;
    for row in &old {
        report.warning(
            "transactions",
            row.get(0),
            format!(
                "Delivery goes on, but vacuum cannot free space. {}",
                row.get::<_, &str>(1)
            ),
        );
    }
    if old.is_empty() {
        report.ok(
            "transactions",
            format!(
                "none that this role can see is older than {}",
                humantime::format_duration(old_after)
            ),
        );
    }
    Ok(())
}
