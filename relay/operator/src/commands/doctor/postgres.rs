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
    paused: bool,
    blocked: i64,
    polled: bool,
    pub max_payload_bytes: i64,
    /// Those of its latest entries; empty if the role may not read entries.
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
                      current_setting('autovacuum') = 'off'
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
    match (worker, operator) {
        (true, true) => report.ok("rights", format!("{role} can deliver and operate")),
        (true, false) => report.warning(
            "rights",
            format!("{role} can deliver, but cannot read entries"),
            "To check topics, run doctor as an outbox_operator.",
        ),
        (false, true) => report.warning(
            "rights",
            format!("{role} can operate, but cannot deliver"),
            format!("The relay's role needs {}.", access_advice("worker")),
        ),
        (false, false) => {
            report.problem(
                "rights",
                format!("{role} has no role of the outbox"),
                format!(
                    "It needs {}, or the same as operator.",
                    access_advice("worker")
                ),
            );
            return Ok(HashMap::new());
        }
    }
    stored_outbox(report, database).await?;
    old_transactions(report, database, old_after).await?;
    destinations(report, database, config, operator).await
}

async fn destinations(
    report: &mut Report,
    database: &Outbox,
    config: &Config,
    reads_entries: bool,
) -> Result<HashMap<String, Known>> {
    let topics = match reads_entries {
        true => "ARRAY(SELECT DISTINCT topic FROM (SELECT destination, topic FROM outbox.entries ORDER BY id DESC LIMIT 10000) e
                       WHERE e.destination = d.destination)",
        false => "'{}'::text[]",
    };
    let sql = format!(
        "SELECT destination, d.paused, blocked, max_payload_bytes, {topics} AS topics,
                leased > 0 OR coalesce(outbox.last_polled(destination) > now() - interval '40 seconds', false) AS polled
         FROM outbox.destinations d JOIN outbox.stats USING (destination) ORDER BY 1"
    );
    let mut known = HashMap::new();
    for row in database.objects(&sql, &[]).await? {
        let destination: Known = serde_json::from_value(row)?;
        let name = &destination.destination;
        if destination.polled {
            report.ok(
                "served",
                format!("{name}: a worker is asking for its entries"),
            );
        } else if name == "default"
            && destination.topics.is_empty()
            && !config.destinations.contains_key(name)
        {
            report.warning(
                "served",
                "default: no relay serves it".into(),
                "That is fine as long as nothing is enqueued to it.",
            );
        } else {
            report.problem(
                "served",
                format!("{name}: no relay serves it"),
                format!("Start a relay with [destinations.{name}], or drop the destination."),
            );
        }
        if destination.paused {
            report.warning(
                "paused",
                format!("{name} is paused"),
                format!("outbox-relay resume {name}"),
            );
        }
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
