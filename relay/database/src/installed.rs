//! Finds out which version and engine of the outbox a database has.

use std::cmp::Ordering;

use anyhow::{Result, bail};
use tokio_postgres::Row;

use crate::error::Unusable;
use crate::pool::Database;

/// The oldest version that has every function that this relay calls. Any later one works too.
const OLDEST: &str = "0.3.0";

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Native,
    Sql,
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Engine::Native => "native",
            Engine::Sql => "sql",
        })
    }
}

pub struct Installed {
    pub version: String,
    pub engine: Engine,
}

impl Installed {
    /// Finds the version, and whether the engine is native. For the SQL engine it reads the source
    /// of `outbox.version()` and does not call it. So the query needs no privileges, and a
    /// superuser runs no code that the database's owner could have changed.
    pub const QUERY: &str = "
        SELECT extversion, true FROM pg_catalog.pg_extension WHERE extname = 'outbox'
        UNION ALL
        SELECT substring(prosrc FROM '[0-9]+[.][0-9]+[.][0-9]+'), false
        FROM pg_catalog.pg_proc JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
        WHERE nspname = 'outbox' AND proname = 'version' AND prosrc LIKE '%''sql''%'";

    /// Reads the rows of [`Self::QUERY`]. `None` means that the outbox is not installed.
    pub fn read(rows: &[Row]) -> Option<Self> {
        let row = rows.first()?;
        Some(Installed {
            version: row.get::<_, Option<String>>(0)?,
            engine: if row.get(1) {
                Engine::Native
            } else {
                Engine::Sql
            },
        })
    }

    pub fn compared_with(&self, version: &str) -> Ordering {
        let numbers = |version: &str| -> Vec<u32> {
            version
                .split('.')
                .map(|part| part.parse().unwrap_or(0))
                .collect()
        };
        numbers(&self.version).cmp(&numbers(version))
    }
}

impl Database {
    /// The installed outbox. If it is missing or too old, an [`Unusable`] error says what to do.
    pub async fn installed(&self) -> Result<Installed> {
        let Some(installed) = Installed::read(&self.query(Installed::QUERY, &[]).await?) else {
            bail!(Unusable(
                "the outbox is not in this database; run outbox-relay install, \
                 or as a superuser CREATE EXTENSION outbox"
                    .into()
            ));
        };
        if installed.compared_with(OLDEST).is_lt() {
            bail!(Unusable(format!(
                "the outbox is version {}, but this relay needs {OLDEST} or later; upgrade it with \
                 outbox-relay install, which for the extension needs its new files on the server",
                installed.version
            )));
        }
        Ok(installed)
    }
}
