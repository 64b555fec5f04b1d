//! Which entries: the one filter of the command line, the API and the console.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Invalid;
use super::clause::Clause;

/// Which entries. Every condition that is set must hold.
#[derive(Clone, Default, PartialEq, Deserialize, clap::Args)]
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
    /// Only keys that begin with this
    #[arg(long, value_name = "TEXT")]
    pub key_prefix: Option<String>,
    /// Only those with this header
    #[arg(long, value_name = "NAME=VALUE")]
    pub header: Option<String>,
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
        ensure!(
            self.status
                .as_deref()
                .is_none_or(|status| status == "blocked"),
            Invalid("status can only be blocked here".into())
        );
        Ok(Filter {
            status: Some("blocked".into()),
            ..self
        })
    }

    pub(super) fn clause(&self) -> Result<Clause> {
        let view = match (self.status.as_deref(), &self.group) {
            (Some("blocked"), _) | (_, Some(_)) => "blocked",
            (Some("open"), _) => "pending",
            _ => "entries",
        };
        let mut clause = Clause::new(view);
        clause.and("destination = ?", &self.destination);
        clause.and("topic = ?", &self.topic);
        clause.and("key = ?", &self.key);
        clause.and("type = ?", &self.kind);
        clause.and("message_id = ?::uuid", &self.message_id);
        clause.and("idempotency_key = ?", &self.idempotency_key);
        clause.and("status = ?", &self.status);
        clause.and("blocked_cause = ?", &self.cause);
        clause.and("strpos(last_failure, ?) > 0", &self.failure);
        clause.and(&format!("{GROUP} = ?"), &self.group);
        clause.and("created_at >= ?::timestamptz", &self.since);
        clause.and("created_at < ?::timestamptz", &self.until);

        // An unset variable in a script must not select every key.
        ensure!(
            self.key_prefix.as_deref() != Some(""),
            Invalid("the key prefix must not be empty".into())
        );
        // The range is for the index. No valid character lies above its end.
        clause.and(
            "key BETWEEN ? AND ? || repeat(chr(1114111), 8) AND starts_with(key, ?)",
            &self.key_prefix,
        );
        if let Some(header) = &self.header {
            let missing = || Invalid("a header is selected as NAME=VALUE".into());
            let (name, value) = header.split_once('=').ok_or_else(missing)?;
            clause.and(
                "headers @> ?::jsonb",
                &Some(serde_json::json!({ name: value }).to_string()),
            );
        }
        Ok(clause)
    }
}
