//! The filter that selects entries. The command line, the API and the console all use it.

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use outbox_database::CAUSES;
use serde::Deserialize;

use super::Invalid;
use super::clause::Clause;

/// Which entries. Every condition that is set must hold.
#[derive(Clone, Default, PartialEq, Deserialize, clap::Args)]
#[command(next_help_heading = "Filter")]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// The command line takes ids as arguments.
    #[arg(skip)]
    pub id: Option<String>,
    /// Only entries that are blocked or retrying.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) is_failing: bool,
    /// For those who may not read answers: `failure` is looked for in the status line alone.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) hides_answers: bool,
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
    /// Only this status; retrying entries are the open ones that have failed
    #[arg(long, value_parser = one_of(&STATUSES), ignore_case = true)]
    #[serde(default, deserialize_with = "lowercase")]
    pub status: Option<String>,
    /// Only this cause of a block
    #[arg(long, value_parser = one_of(&CAUSES), ignore_case = true)]
    #[serde(default, deserialize_with = "lowercase")]
    pub cause: Option<String>,
    /// Only where the last failure contains this text
    #[arg(long, value_name = "TEXT")]
    pub failure: Option<String>,
    /// Only this group of failures, by the id that `blocked` prints
    #[arg(long)]
    pub group: Option<String>,
    /// Only those enqueued at or after this time, such as '2026-03-01 14:00+01', or 1h for an hour ago
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Only those enqueued before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only those blocked at or after this time
    #[arg(long, value_name = "TIME")]
    pub blocked_since: Option<String>,
    /// Only those blocked before this time
    #[arg(long, value_name = "TIME")]
    pub blocked_until: Option<String>,
}

const STATUSES: [&str; 5] = ["open", "retrying", "done", "blocked", "discarded"];

fn one_of(words: &[&'static str]) -> impl TypedValueParser<Value = String> + use<> {
    PossibleValuesParser::new(words).map(|word| word.to_lowercase())
}

fn lowercase<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(|word| word.trim().to_lowercase()))
}

/// Trims an id, which is often pasted with a space beside it. Keys are not trimmed, because a key
/// may really begin or end with a space.
pub(super) fn trimmed(id: &Option<String>) -> Option<&str> {
    id.as_deref().map(str::trim)
}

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

    /// Whether the filter has a condition on an indexed column that only a few entries can match.
    pub(super) fn names_entries(&self) -> bool {
        self.id.is_some()
            || self.key.is_some()
            || self.idempotency_key.is_some()
            || self.message_id.is_some()
    }

    /// Whether only entries that are blocked or retrying can match.
    pub(super) fn is_about_failures(&self) -> bool {
        self.is_failing
            || self.group.is_some()
            || matches!(self.status.as_deref(), Some("blocked" | "retrying"))
    }

    fn stored_status(&self) -> Option<&str> {
        match self.status.as_deref() {
            Some("retrying") => Some("open"),
            status => status,
        }
    }

    /// Whether the view `failing` has every column that the conditions need.
    pub(super) fn fits_failing(&self) -> bool {
        self.is_about_failures()
            && !self.names_entries()
            && self.key_prefix.is_none()
            && self.header.is_none()
    }

    pub(super) fn clause(&self) -> Result<Clause> {
        let mut clause = Clause::new(match self.status.as_deref() {
            _ if self.fits_failing() => "failing",
            Some("open") => "pending",
            _ => "entries",
        });
        let status = clause.bind("status = ?", &self.stored_status());
        let in_group = "? = ANY (outbox.groups_of(failure_group))";
        let in_group = clause.bind(in_group, &trimmed(&self.group));
        clause.require(match self.is_about_failures() && !self.fits_failing() {
            true => format!("id IN (SELECT id FROM outbox.failing WHERE {status} AND {in_group})"),
            false => format!("{status} AND {in_group}"),
        });
        clause.and("blocked_cause = ?", &self.cause);
        clause.and("destination = ?", &self.destination);
        clause.and("topic = ?", &self.topic);
        clause.and("key = ?", &self.key);
        clause.and("type = ?", &self.kind);
        clause.and("message_id = ?::uuid", &trimmed(&self.message_id));
        clause.and("id = ?::bigint", &trimmed(&self.id));
        clause.and("idempotency_key = ?", &self.idempotency_key);
        let has_failure = match self.hides_answers {
            true => "strpos(outbox.status_line(last_failure), ?) > 0",
            false => "strpos(last_failure, ?) > 0",
        };
        clause.and(has_failure, &self.failure);
        clause.and_time("created_at >=", &self.since)?;
        clause.and_time("created_at <", &self.until)?;
        clause.and_time("blocked_at >=", &self.blocked_since)?;
        clause.and_time("blocked_at <", &self.blocked_until)?;

        // An unset variable in a script must not select every key.
        ensure!(
            self.key_prefix.as_deref() != Some(""),
            Invalid("the key prefix must not be empty".into())
        );
        // `BETWEEN` is there so that the index can be used. Its upper bound appends U+10FFFF, the
        // highest code point, so no valid character sorts above it.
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
