//! `outbox-relay install`: installs the outbox in a database, upgrades it, or changes its engine.
//! Each database is changed in one transaction, and keeps its data.

mod to_native;
mod uninstall;

use std::cmp::Ordering;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use outbox_config::{CommonFlags, Config, RunFlags};
use outbox_database::{Engine, Installed, explain};
use outbox_schema::{RELEASES, VERSION, plain};
use tokio_postgres::Client;

pub use uninstall::Uninstall;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Choice {
    /// Keep what is installed; else native, if it is available and permitted
    Auto,
    /// The extension, which needs its files on the server and a superuser
    Native,
    /// Plain SQL, which needs only the right to create a schema
    Sql,
}

#[derive(clap::Args)]
pub struct Install {
    #[arg(long, default_value = "auto", ignore_case = true)]
    engine: Choice,
    /// Print the SQL engine's script for a migration tool, and connect to nothing
    #[arg(long)]
    print: bool,
    /// With --print: the script that upgrades from this version
    #[arg(long, requires = "print", value_name = "VERSION")]
    from: Option<String>,
    /// Change the engine even though idempotency keys that have outlived their entries are lost
    #[arg(long)]
    forget_keys: bool,
}

impl Install {
    pub async fn execute(self, common: CommonFlags, json: bool) -> Result<()> {
        if self.print {
            return self.print_script();
        }
        let config = Config::load_and_warn(common, RunFlags::default())?;
        for database in config.databases() {
            let connection = outbox_database::connector(&config, &database)?
                .writable()
                .connect()
                .await?;
            let prefix = database
                .name
                .as_ref()
                .map(|name| format!("{name}: "))
                .unwrap_or_default();
            let (engine, action) = self
                .apply(&connection.client)
                .await
                .context(format!("{prefix}nothing was changed"))?;
            if json {
                let mut line = serde_json::json!({"version": VERSION, "engine": engine.to_string(), "action": action});
                if let Some(name) = database.name {
                    line["database"] = name.into();
                }
                println!("{line}");
            } else {
                println!("{prefix}outbox {VERSION}, {engine} engine: {action}");
            }
        }
        Ok(())
    }

    fn print_script(&self) -> Result<()> {
        let script = match (self.engine, self.from.as_deref()) {
            (Choice::Native, _) | (Choice::Auto, None | Some("0.1.0")) => bail!(
                "--print needs --engine sql; the native engine's script is CREATE EXTENSION outbox, \
                 or ALTER EXTENSION outbox UPDATE"
            ),
            (Choice::Sql, None) => plain::install(),
            // Version 0.1.0 existed only as an extension, so this upgrade also changes the engine.
            (Choice::Sql, Some(from @ "0.1.0")) => plain::from_extension(from, self.forget_keys),
            (_, Some(from)) => plain::upgrade(known(from)?),
        };
        Ok(std::io::stdout().write_all(script.as_bytes())?)
    }

    /// Returns the engine and a description of what was done. An error needs no `ROLLBACK`, because
    /// the caller then drops the connection, which aborts the transaction.
    async fn apply(&self, client: &Client) -> Result<(Engine, &'static str)> {
        let installed = begin(client).await?;
        let engine = self.choose(client, installed.as_ref()).await?;

        let action = match installed {
            None => {
                match engine {
                    Engine::Native => run(client, &create_extension()).await?,
                    Engine::Sql => run(client, &plain::install()).await?,
                }
                "installed"
            }
            Some(installed) => self.change(client, &installed, engine).await?,
        };
        let rehashed = self.rehash(client).await?;
        run(client, "COMMIT").await?;
        Ok(match (action, rehashed) {
            ("unchanged", true) => (engine, "took over the loaded rows"),
            _ => (engine, action),
        })
    }

    /// Recomputes lanes and digests that were made with the other engine's hash function, and
    /// returns whether it had to. This is skipped unless the schema belongs to a superuser or the
    /// current role, because any other owner could have replaced `_rehash` with code of their own.
    async fn rehash(&self, client: &Client) -> Result<bool> {
        let is_trusted = "SELECT rolsuper OR rolname = current_user
                          FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner WHERE nspname = 'outbox'";
        let rehash = format!("SELECT outbox._rehash({})", self.forget_keys);
        Ok(ask(client, is_trusted).await? && ask(client, &rehash).await?)
    }

    async fn choose(&self, client: &Client, installed: Option<&Installed>) -> Result<Engine> {
        let sql = format!(
            "SELECT current_setting('is_superuser')::boolean, EXISTS (
                 SELECT FROM pg_available_extension_versions WHERE name = 'outbox' AND version = '{VERSION}')"
        );
        let row = client
            .query_typed(&sql, &[])
            .await
            .map_err(explain)?
            .remove(0);
        let (is_superuser, has_files): (bool, bool) = (row.get(0), row.get(1));
        let engine = match (self.engine, installed) {
            (Choice::Auto, Some(installed)) => installed.engine,
            (Choice::Auto, None) if is_superuser && has_files => Engine::Native,
            (Choice::Native, _) => Engine::Native,
            (Choice::Auto | Choice::Sql, _) => Engine::Sql,
        };
        if engine == Engine::Native {
            ensure!(
                is_superuser,
                "only a superuser can install or upgrade the native engine"
            );
            ensure!(
                has_files,
                "the server lacks the files of the extension {VERSION}; install them, or pass --engine sql"
            );
        }
        Ok(engine)
    }

    async fn change(&self, client: &Client, from: &Installed, to: Engine) -> Result<&'static str> {
        Ok(match (from.compared_with(VERSION), from.engine, to) {
            (Ordering::Greater, ..) => {
                bail!(
                    "the database has version {}, which is newer than this relay",
                    from.version
                )
            }
            (Ordering::Equal, ..) if from.engine == to => "unchanged",
            (_, Engine::Native, Engine::Native) => {
                run(
                    client,
                    &format!("ALTER EXTENSION outbox UPDATE TO '{VERSION}'"),
                )
                .await?;
                "upgraded"
            }
            (_, Engine::Native, Engine::Sql) => {
                let script = plain::from_extension(known(&from.version)?, self.forget_keys);
                run(client, &script).await?;
                "changed the engine"
            }
            (_, Engine::Sql, Engine::Sql) => {
                run(client, &plain::upgrade(known(&from.version)?)).await?;
                "upgraded"
            }
            (_, Engine::Sql, Engine::Native) => {
                // The rows are copied into this version's tables, so upgrade first to make the
                // columns match.
                run(client, &plain::upgrade(known(&from.version)?)).await?;
                to_native::copy(client).await?;
                "changed the engine"
            }
        })
    }
}

/// Begins the transaction of a change, and returns what the database has.
async fn begin(client: &Client) -> Result<Option<Installed>> {
    // Several replicas of a service may run `install` at once, so an advisory lock makes them take
    // turns. The lock's key is "outbox" in ASCII.
    let begin = "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL statement_timeout = 0;
                 SELECT pg_advisory_xact_lock(x'6f7574626f78'::bigint)";
    run(client, begin).await?;
    let rows = client
        .query_typed(Installed::QUERY, &[])
        .await
        .map_err(explain)?;
    Ok(Installed::read(&rows))
}

fn known(version: &str) -> Result<&str> {
    ensure!(
        plain::is_known(version),
        "there is no script from version {version:?}, only from {} and {VERSION}",
        RELEASES.join(", ")
    );
    Ok(version)
}

fn create_extension() -> String {
    format!("CREATE EXTENSION outbox VERSION '{VERSION}'")
}

async fn run(client: &Client, sql: &str) -> Result<()> {
    client.batch_execute(sql).await.map_err(explain)
}

async fn ask(client: &Client, sql: &str) -> Result<bool> {
    Ok(client.query_typed(sql, &[]).await.map_err(explain)?[0].get(0))
}
