//! The first contact with a database, before any courier starts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use outbox_database::{Database, Login, Unusable, access_advice, sql_state};
use outbox_delivery::{is_worth_logging, pause_after};

/// Waits until the database is usable, and returns its version of the outbox and our login.
pub async fn make(
    database: &Database,
    destinations: impl Fn() -> Vec<String>,
    may_give_up: bool,
) -> Result<(String, Login)> {
    let mut failures = 0;
    loop {
        let error = match attempt(database, &destinations()).await {
            Ok(found) => return Ok(found),
            Err(error) if may_give_up && is_refusal(&error) => return Err(error),
            Err(error) => format!("{error:#}"),
        };
        failures += 1;
        if is_worth_logging(failures) {
            tracing::warn!(error, "cannot use the database; trying again");
        }
        tokio::time::sleep(pause_after(failures)).await;
    }
}

async fn attempt(database: &Database, wanted: &[String]) -> Result<(String, Login)> {
    let advice = || format!("the relay's role needs {}", access_advice("worker"));
    let version = database.installed().await?.version;
    let existing = database.existing(wanted).await.with_context(advice)?;
    if let ([], [name, ..]) = (&existing[..], wanted) {
        bail!(Unusable(format!(
            "destination {name:?} does not exist; create it with outbox.create_destination"
        )));
    }
    database
        .wait(&existing, Duration::ZERO)
        .await
        .with_context(advice)?;
    Ok((version, database.login().await?))
}

fn is_refusal(error: &anyhow::Error) -> bool {
    // Failed authentication, no such database, no permission.
    const CLASSES: [&str; 3] = ["28", "3D", "42"];
    error.is::<Unusable>()
        || sql_state(error).is_some_and(|state| CLASSES.contains(&&state.code()[..2]))
}
