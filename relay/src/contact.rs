//! Checks that a database is usable, before any dispatcher starts to claim from it.

use std::time::Duration;

use anyhow::{Result, bail};
use outbox_config::{DEFAULT_DESTINATION, Printing};
use outbox_database::{Database, Login, Unusable, access_advice, is_not_allowed, sql_state};
use outbox_delivery::{is_worth_logging, pause_after};
use tokio_postgres::error::SqlState;

/// Retries until the database is usable, and returns the installed version of the outbox and the
/// relay's login. With `may_give_up`, an error that retrying will not fix, such as a wrong
/// password, is returned instead.
pub async fn make(
    database: &Database,
    destinations: impl Fn() -> Vec<String>,
    printing: Option<Printing>,
    may_give_up: bool,
) -> Result<(String, Login)> {
    let mut failures = 0;
    loop {
        let error = match attempt(database, &destinations(), printing).await {
            Ok(found) => return Ok(found),
            Err(error) if (may_give_up || printing.is_some()) && is_refusal(&error) => {
                return Err(error);
            }
            Err(error) => format!("{error:#}"),
        };
        failures += 1;
        if is_worth_logging(failures) {
            tracing::warn!(error, "cannot use the database; trying again");
        }
        tokio::time::sleep(pause_after(failures)).await;
    }
}

async fn attempt(
    database: &Database,
    wanted: &[String],
    printing: Option<Printing>,
) -> Result<(String, Login)> {
    let advise = |error: anyhow::Error| match is_not_allowed(&error) {
        true => error.context(format!(
            "the relay's role needs {}",
            access_advice("worker")
        )),
        false => error,
    };
    let version = database.installed().await?.version;
    let existing = database.existing(wanted).await.map_err(advise)?;
    if let ([], [name, ..]) = (&existing[..], wanted) {
        bail!(Unusable(format!(
            "destination {name:?} does not exist; create it with outbox.create_destination"
        )));
    }
    // This comes before the wait, which counts as serving the destination.
    if let Some(Printing { force }) = printing {
        database.begin_printing(DEFAULT_DESTINATION, force).await?;
    }
    // A wait that takes too long has got past the check of rights, and claims may still work.
    if let Err(error) = database.wait(&existing, Duration::ZERO).await
        && sql_state(&error) != Some(&SqlState::QUERY_CANCELED)
    {
        return Err(advise(error));
    }
    Ok((version, database.login().await?))
}

fn is_refusal(error: &anyhow::Error) -> bool {
    // The SQLSTATE classes for failed authentication, a missing database and a missing privilege.
    const CLASSES: [&str; 3] = ["28", "3D", "42"];
    error.is::<Unusable>()
        || sql_state(error) == Some(&SqlState::OBJECT_IN_USE)
        || sql_state(error).is_some_and(|state| CLASSES.contains(&&state.code()[..2]))
}
