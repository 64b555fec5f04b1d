//! `outbox-relay uninstall`: removes the outbox from a database, in one transaction.

use std::io::Write;

use anyhow::{Context, Result};
use outbox_config::{CommonFlags, Config, RunFlags};
use outbox_schema::plain;

use super::{begin, run};

#[derive(clap::Args)]
pub struct Uninstall {
    /// Print the script for a migration tool, and connect to nothing
    #[arg(long)]
    print: bool,
}

impl Uninstall {
    pub async fn execute(self, common: CommonFlags, json: bool) -> Result<()> {
        if self.print {
            return Ok(std::io::stdout().write_all(plain::uninstall().as_bytes())?);
        }
        let config = Config::load_and_warn(common, RunFlags::default())?;
        let connector = outbox_database::connector(&config, &config.only_database()?)?.writable();
        let connection = connector.connect().await?;
        let action = match begin(&connection.client).await? {
            Some(_) => "removed",
            None => "not installed",
        };
        run(&connection.client, &(plain::uninstall() + "COMMIT"))
            .await
            .context("nothing was changed")?;
        if json {
            println!("{}", serde_json::json!({ "action": action }));
        } else {
            println!("outbox: {action}");
        }
        Ok(())
    }
}
