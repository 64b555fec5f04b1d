//! The command line.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use outbox_config::{CommonFlags, Config, RunFlags};

/// Delivers the entries of a PostgreSQL outbox to Kafka, HTTP, NATS, RabbitMQ and SQS, and helps when it cannot.
#[derive(Parser)]
#[command(
    name = "outbox-relay",
    version,
    after_help = "\
Exit codes: 0 success, 1 error, 2 wrong usage, 3 an entry was passed over or not found, or doctor found a problem."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON for scripts, not tables
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Install or upgrade the outbox in a database, or change its engine; safe to repeat
    Install(crate::install::Install),
    /// Remove the outbox from a database, unless entries are undelivered
    Uninstall(crate::install::Uninstall),
    /// Deliver entries until SIGTERM; SIGHUP reloads the settings
    Run(RunFlags),
    /// Check the settings for run, with no network and no secrets
    Check(RunFlags),
    #[command(flatten)]
    Operator(Box<outbox_operator::commands::Command>),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn execute(self) -> Result<ExitCode> {
        match self.command {
            Command::Install(install) => install.execute(self.common, self.json).await?,
            Command::Uninstall(uninstall) => uninstall.execute(self.common, self.json).await?,
            Command::Run(flags) => {
                ensure!(
                    !self.json,
                    "run has no --json; for its log, use --log-format json"
                );
                crate::run::run(|| Config::load(self.common.clone(), flags.clone())).await?;
            }
            Command::Check(flags) => {
                crate::check::all(&Config::load_and_warn(self.common, flags)?)?;
                println!(
                    "{}",
                    if self.json {
                        r#"{"valid": true}"#
                    } else {
                        "The settings are valid."
                    }
                );
            }
            Command::Operator(command) => return command.execute(self.common, self.json).await,
            Command::Completions { shell } => clap_complete::generate(
                shell,
                &mut Cli::command(),
                "outbox-relay",
                &mut std::io::stdout(),
            ),
        }
        Ok(ExitCode::SUCCESS)
    }
}
