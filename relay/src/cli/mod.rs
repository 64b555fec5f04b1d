//! The command line. Each verb but `run` is a thin call to SQL.

mod act;
mod doctor;
mod look;
mod output;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{CommonFlags, Config, KafkaFlags, RunFlags};
use crate::database::operator::{Filter, Verb};
use crate::database::{self, Database};
use output::Output;

/// The command worked, but something wants a look: an entry was passed over, or a check failed.
const ATTENTION: u8 = 3;
/// A search may read every entry, and a person can press Ctrl-C.
const LONGEST_STATEMENT: Duration = Duration::from_secs(3600);

/// Delivers the entries of the outbox extension to Kafka and HTTP, and helps when it cannot.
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
    /// Deliver entries until SIGTERM
    Run(RunFlags),
    /// The backlog of each destination
    Status,
    /// Blocked entries, grouped by reason
    Blocked {
        /// List the entries themselves
        #[arg(long)]
        list: bool,
        /// How many to list, newest first
        #[arg(long, default_value_t = 50)]
        limit: u32,
        #[command(flatten)]
        filter: Filter,
    },
    /// One entry in full, or a list of those that match a filter
    Show {
        /// The entry's id
        #[arg(conflicts_with = "Filter")]
        id: Option<i64>,
        /// How many to list, newest first
        #[arg(long, default_value_t = 50)]
        limit: u32,
        #[command(flatten)]
        filter: Filter,
    },
    /// Send blocked entries again
    Reopen {
        /// Also those that have a twin, which sends the operation twice
        #[arg(long)]
        force: bool,
        /// Grant wait_at_most anew
        #[arg(long)]
        restart_wait: bool,
        #[command(flatten)]
        selection: act::Selection,
    },
    /// Give up on blocked entries, or with --status open on waiting ones
    Discard(act::Selection),
    /// Send done entries again
    Replay {
        /// Let consumers take the copies for new messages
        #[arg(long)]
        new_message_id: bool,
        #[command(flatten)]
        selection: act::Selection,
    },
    /// Remove the payloads, headers and last failures of entries, and discard the unsent
    Erase(act::Selection),
    /// Stop delivering to a destination; enqueue goes on
    Pause(act::Pausing),
    /// Deliver to a paused destination again
    Resume(act::Pausing),
    /// Check the set-up, and say what to do about each problem
    Doctor {
        /// Report transactions older than this
        #[arg(long, default_value = "10m", value_parser = humantime::parse_duration, value_name = "DURATION")]
        old_after: Duration,
        #[command(flatten)]
        kafka: KafkaFlags,
    },
    /// Open the web console on this machine, through a link that works once
    Console {
        /// The port on 127.0.0.1 [default: any free one]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
        /// Who, for the audit trail
        #[arg(long, env = "USER", default_value = "console")]
        actor: String,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn execute(self) -> Result<ExitCode> {
        let Cli { mut command, json, common } = self;
        let flags = match &mut command {
            Command::Completions { shell } => {
                clap_complete::generate(*shell, &mut Cli::command(), "outbox-relay", &mut std::io::stdout());
                return Ok(ExitCode::SUCCESS);
            }
            Command::Run(_) if json => anyhow::bail!("run has no --json; for its log, use --log-format json"),
            Command::Run(flags) => std::mem::take(flags),
            Command::Doctor { kafka, .. } => RunFlags { kafka: std::mem::take(kafka), ..Default::default() },
            _ => RunFlags::default(),
        };
        let (config, out) = (Config::load(common, flags)?, Output { json });
        // Looking works on a standby too.
        let open = |connector| Database::new(connector, 1, LONGEST_STATEMENT);
        let reader = || database::connector(&config).map(open);
        let writer = || database::connector(&config).map(|connector| open(connector.writable()));

        let all_well = match command {
            Command::Run(_) => crate::run::run(config).await.map(|()| true),
            Command::Status => look::status(&reader()?, out).await,
            Command::Blocked { list, limit, filter } => {
                look::blocked(&reader()?, out, filter, list.then_some(limit)).await
            }
            Command::Show { id, limit, filter } => look::show(&reader()?, out, id, filter, limit).await,
            Command::Reopen { force, restart_wait, selection } => {
                selection.act(&writer()?, out, Verb::Reopen { force, restart_wait }).await
            }
            Command::Discard(selection) => selection.act(&writer()?, out, Verb::Discard).await,
            Command::Replay { new_message_id, selection } => {
                selection.act(&writer()?, out, Verb::Replay { new_message_id }).await
            }
            Command::Erase(selection) => selection.act(&writer()?, out, Verb::Erase).await,
            Command::Pause(pausing) => pausing.set(&writer()?, out, true).await,
            Command::Resume(pausing) => pausing.set(&writer()?, out, false).await,
            Command::Doctor { old_after, .. } => doctor::examine(&config, out, old_after).await,
            Command::Console { port, actor } => crate::admin::local::serve(&config, port, actor).await.map(|()| true),
            Command::Completions { .. } => unreachable!("handled above"),
        };
        Ok(if all_well? { ExitCode::SUCCESS } else { ExitCode::from(ATTENTION) })
    }
}
