//! Which entries: the one filter of the command line, the API and the console.

use anyhow::Result;
use serde::Deserialize;

/// Which entries. Every condition that is set must hold.
#[derive(Default, PartialEq, Deserialize, clap::Args)]
#[command(next_help_heading = "Filter")]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only this destination
    #[arg(long)]
    pub destination: Option<String>,
    /// Only this topic
    #[arg(long)]
    pub topic: Option<String>,
    /// Only this key
    #[arg(long)]
    pub key: Option<String>,
    /// Only this type
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Only this message id
    #[arg(long)]
    pub message_id: Option<String>,
    /// Only this idempotency key
    #[arg(long)]
    pub idempotency_key: Option<String>,
    /// Only this status
    #[arg(long, value_parser = ["open", "done", "blocked", "discarded"])]
    pub status: Option<String>,
    /// Only this cause of a block
    #[arg(long, value_parser = ["permanent", "attempts", "waited"])]
    pub cause: Option<String>,
    /// Only where the last failure contains this text
    #[arg(long, value_name = "TEXT")]
    pub failure: Option<String>,
    /// Only this group of blocked entries, as `blocked` names it
    #[arg(long)]
    pub group: Option<String>,
    /// Only those enqueued at or after this time, such as '2026-03-01 14:00+01'
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Only those enqueued before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

/// Failures that differ only in ids and other numbers after the first colon belong together.
pub const GROUP: &str = r"left(md5(concat_ws('|', destination, blocked_cause, topic, CASE blocked_cause WHEN 'waited' THEN '' ELSE
    split_part(last_failure, ':', 1) END, regexp_replace(substr(last_failure, strpos(last_failure, ':')), '[0-9a-f-]*[0-9][0-9a-f-]*', '#', 'g'))), 8)";

impl Filter {
    pub fn only_blocked(self) -> Result<Self> {
        anyhow::ensure!(
            self.status
                .as_deref()
                .is_none_or(|status| status == "blocked"),
            "status can only be blocked here"
        );
        Ok(Filter {
            status: Some("blocked".into()),
            ..self
        })
    }

    /// `FROM ... WHERE ...`, with the values as `$1`. The planner sees them, and drops the unset ones.
    pub(super) fn clause(&self) -> String {
        let source = match (self.status.as_deref(), &self.group) {
            (Some("blocked"), _) | (_, Some(_)) => "blocked",
            (Some("open"), _) => "pending",
            _ => "entries",
        };
        format!(
            "FROM outbox.{source} WHERE ($1[1] IS NULL OR destination = $1[1]) AND ($1[2] IS NULL OR topic = $1[2])
               AND ($1[3] IS NULL OR key = $1[3]) AND ($1[4] IS NULL OR type = $1[4])
               AND ($1[5] IS NULL OR message_id = $1[5]::uuid) AND ($1[6] IS NULL OR idempotency_key = $1[6])
               AND ($1[7] IS NULL OR status = $1[7]) AND ($1[8] IS NULL OR blocked_cause = $1[8])
               AND ($1[9] IS NULL OR strpos(last_failure, $1[9]) > 0) AND ($1[10] IS NULL OR {GROUP} = $1[10])
               AND ($1[11] IS NULL OR created_at >= $1[11]::timestamptz) AND ($1[12] IS NULL OR created_at < $1[12]::timestamptz)"
        )
    }

    pub(super) fn values(&self) -> Vec<Option<&str>> {
        let Filter {
            destination,
            topic,
            key,
            kind,
            message_id,
            idempotency_key,
            status,
            cause,
            failure,
            group,
            since,
            until,
        } = self;
        [
            destination,
            topic,
            key,
            kind,
            message_id,
            idempotency_key,
            status,
            cause,
            failure,
            group,
            since,
            until,
        ]
        .map(Option::as_deref)
        .into()
    }
}
