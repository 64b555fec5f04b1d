//! The operator's commands. Each is a thin call to SQL.

mod act;
mod amend;
mod as_code;
mod destination;
mod doctor;
mod look;
mod output;
mod status;
mod tail;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use outbox_database::{access_advice, is_not_allowed};

use crate::Outbox;
use crate::sql::{Filter, Verb};
use outbox_config::{CommonFlags, Config, KafkaFlags, RunFlags};
use output::Output;

/// The exit code for a command that ran but found something that needs attention, such as an entry
/// that was passed over or a check that failed.
const ATTENTION: u8 = 3;
/// The statement timeout is long, because a search may read every entry and the user can always
/// press Ctrl-C.
const LONGEST_STATEMENT: Duration = Duration::from_secs(3600);

#[derive(Subcommand)]
pub enum Command {
    /// The backlog of each destination, and why it waits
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
    /// Blocked and retrying entries, grouped by reason, with examples
    Failures(Filter),
    /// One entry in full, or a list of those that match a filter
    Show {
        /// The entry's id
        #[arg(conflicts_with = "Filter")]
        id: Option<i64>,
        /// Print every match as a JSON line with its payload, for amend
        #[arg(long, conflicts_with_all = ["id", "limit"])]
        payloads: bool,
        /// How many to list, newest first
        #[arg(long, default_value_t = 50)]
        limit: u32,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show entries as they are committed, as JSON lines, and with --since earlier ones first
    Tail(Filter),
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
    /// Correct the payloads of blocked or waiting entries
    Amend(amend::Amending),
    /// Try retrying entries now, without waiting for their back-off
    Retry(act::Selection),
    /// Give up on blocked entries, or with --status open on waiting ones
    Discard(act::Selection),
    /// Block waiting entries, so that they are not sent until someone reopens them
    SetAside(act::Selection),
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
    /// Erase entries, their originals and all copies, and also remove their keys and idempotency keys
    Purge(act::Selection),
    /// Give a destination copies of earlier entries, behind what it already has
    Backfill {
        /// The destination that gets the copies
        #[arg(long, value_name = "DESTINATION")]
        to: String,
        /// Also entries that none of its subscriptions would have copied
        #[arg(long)]
        any: bool,
        #[command(flatten)]
        selection: act::Selection,
    },
    /// Stop delivering to a destination; enqueue goes on
    Pause(destination::Pausing),
    /// Deliver to a paused destination again
    Resume(destination::Pausing),
    /// Give a destination copies of another's entries from now on, or with --history all of them
    Subscribe(destination::Subscribing),
    /// End the subscription that has these arguments
    Unsubscribe(destination::Subscribing),
    /// Which destinations get copies of which entries
    Subscriptions,
    /// Print the destinations, their rules, the subscriptions and the rights, as TOML
    Export,
    /// Make the database match such a file, in one transaction
    Apply(as_code::Applying),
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
}

impl Command {
    pub async fn execute(mut self, common: CommonFlags, json: bool) -> Result<ExitCode> {
        let flags = match &mut self {
            Command::Doctor { kafka, .. } => RunFlags {
                kafka: std::mem::take(kafka),
                ..Default::default()
            },
            _ => RunFlags::default(),
        };
        let (config, out) = (Config::load_and_warn(common, flags)?, Output { json });
        // Only commands that change something need a writable server. The rest work on a standby.
        let open = |connector| Outbox::new(connector, 1, LONGEST_STATEMENT);
        let connector = || outbox_database::connector(&config, &config.only_database()?);
        let reader = || connector().map(open);
        let writer = || connector().map(|connector| open(connector.writable()));

        let all_well = match self {
            Command::Status => status::show(&config, out).await,
            Command::Blocked {
                list,
                limit,
                filter,
            } => look::blocked(&reader()?, out, filter, list.then_some(limit)).await,
            Command::Failures(filter) => look::failures(&reader()?, out, filter).await,
            Command::Show {
                payloads: true,
                filter,
                ..
            } => look::payloads(&reader()?, filter).await,
            Command::Show {
                id, limit, filter, ..
            } => look::show(&reader()?, out, id, filter, limit).await,
            Command::Tail(filter) => tail::follow(&reader()?, filter).await,
            Command::Reopen {
                force,
                restart_wait,
                selection,
            } => {
                selection
                    .act(
                        &writer()?,
                        out,
                        Verb::Reopen {
                            force,
                            restart_wait,
                        },
                    )
                    .await
            }
            Command::Amend(amending) => amending.act(&writer()?, out).await,
            Command::Retry(selection) => selection.act(&writer()?, out, Verb::Retry).await,
            Command::Discard(selection) => selection.act(&writer()?, out, Verb::Discard).await,
            Command::Replay {
                new_message_id,
                selection,
            } => {
                selection
                    .act(&writer()?, out, Verb::Replay { new_message_id })
                    .await
            }
            Command::SetAside(selection) => selection.act(&writer()?, out, Verb::SetAside).await,
            Command::Erase(selection) => selection.act(&writer()?, out, Verb::Erase).await,
            Command::Purge(selection) => selection.act(&writer()?, out, Verb::Purge).await,
            Command::Backfill { to, any, selection } => {
                selection
                    .act(&writer()?, out, Verb::Backfill { to, any })
                    .await
            }
            Command::Pause(pausing) => pausing.set(&writer()?, out, true).await,
            Command::Resume(pausing) => pausing.set(&writer()?, out, false).await,
            Command::Subscribe(subscribing) => subscribing.set(&writer()?, out, true).await,
            Command::Unsubscribe(subscribing) => subscribing.set(&writer()?, out, false).await,
            Command::Subscriptions => look::subscriptions(&reader()?, out).await,
            Command::Export => as_code::export(connector()?, out).await,
            Command::Apply(applying) => applying.apply(connector()?.writable(), out).await,
            Command::Doctor { old_after, .. } => doctor::examine(&config, out, old_after).await,
            Command::Console { port, actor } => crate::admin::local::serve(&config, port, actor)
                .await
                .map(|()| true),
        };
        Ok(if all_well.map_err(with_advice)? {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(ATTENTION)
        })
    }
}

/// PostgreSQL's own refusal names only the view or function. Ours say what to do already.
fn with_advice(error: anyhow::Error) -> anyhow::Error {
    match is_not_allowed(&error) && error.to_string().starts_with("permission denied") {
        true => error.context(format!("this role needs {}", access_advice("operator"))),
        false => error,
    }
}
