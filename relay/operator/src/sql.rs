//! The operator's SQL, shared by the command line and the admin API. Rows come back as JSON objects.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tokio_postgres::types::Type;

use outbox_database::{Connector, Database, Parameters};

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
const GROUP: &str = r"left(md5(concat_ws('|', destination, blocked_cause, topic, CASE blocked_cause WHEN 'waited' THEN '' ELSE
    split_part(last_failure, ':', 1) END, regexp_replace(substr(last_failure, strpos(last_failure, ':')), '[0-9a-f-]*[0-9][0-9a-f-]*', '#', 'g'))), 8)";

const SUMMARY: &str = "id, message_id, destination, topic, key, type, idempotency_key, status, attempts, created_at, \
                       done_at, blocked_at, blocked_cause, last_failure";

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
    fn clause(&self) -> String {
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

    fn values(&self) -> Vec<Option<&str>> {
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

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Reopen { force: bool, restart_wait: bool },
    Discard,
    Replay { new_message_id: bool },
    Erase,
}

impl Verb {
    /// The outcome of an entry that the action changed.
    pub fn success(self) -> &'static str {
        match self {
            Verb::Reopen { .. } => "reopened",
            Verb::Discard => "discarded",
            Verb::Replay { .. } => "replayed",
            Verb::Erase => "erased",
        }
    }

    /// What a filter selects when it names no status.
    fn usual_status(self) -> Option<&'static str> {
        match self {
            Verb::Reopen { .. } | Verb::Discard => Some("blocked"),
            Verb::Replay { .. } => Some("done"),
            Verb::Erase => None,
        }
    }
}

pub struct Action<'a> {
    pub verb: Verb,
    pub reason: &'a str,
    pub actor: Option<&'a str>,
    pub dry_run: bool,
}

/// How many entries had each outcome.
pub fn count_outcomes(outcomes: &[Value]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    outcomes.iter().for_each(|row| {
        *counts
            .entry(row["outcome"].as_str().unwrap_or_default())
            .or_default() += 1
    });
    counts
}

fn as_json(sql: &str) -> String {
    format!("SELECT row_to_json(r) FROM ({sql}) r")
}

/// The database as an operator uses it.
pub struct Outbox(pub Database);

impl std::ops::Deref for Outbox {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0
    }
}

impl Outbox {
    pub fn new(connector: Connector, connections: usize, timeout: Duration) -> Self {
        Outbox(Database::new(connector, connections, timeout))
    }

    pub async fn objects(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Value>> {
        self.query(&as_json(sql), parameters)
            .await?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    }

    pub async fn stats(&self) -> Result<Vec<Value>> {
        let sql = "SELECT destination, pending, leased, blocked, \
                     round(extract(epoch FROM oldest_pending_age), 3) AS oldest_pending_age_seconds, paused \
                   FROM outbox.stats ORDER BY destination";
        self.objects(sql, &[]).await
    }

    pub async fn activity(&self) -> Result<Vec<Value>> {
        self.objects("SELECT * FROM outbox.activity", &[]).await
    }

    pub async fn blocked_groups(&self, filter: &Filter) -> Result<Vec<Value>> {
        let sql = format!(
            "SELECT {GROUP} AS group, count(*) AS entries, count(twin_id) AS twins, destination, topic, blocked_cause,
                    min(blocked_at) AS first_blocked_at, min(last_failure) AS last_failure
             {} GROUP BY 1, destination, topic, blocked_cause ORDER BY entries DESC, 1 LIMIT 1000",
            filter.clause()
        );
        self.objects(&sql, &[(&filter.values(), Type::TEXT_ARRAY)])
            .await
    }

    /// Newest first, below the id `before`.
    pub async fn search(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<Value>> {
        let clause = filter.clause();
        let twins = if clause.starts_with("FROM outbox.blocked") {
            ", twin_id, twin_status"
        } else {
            ""
        };
        // For a key, the planner must not prefer walking all ids backwards until it has met enough.
        let fence = if filter.key.is_some() || filter.idempotency_key.is_some() {
            "OFFSET 0"
        } else {
            ""
        };
        let sql = format!(
            "SELECT * FROM (SELECT {SUMMARY}{twins} {clause} AND ($2 IS NULL OR id < $2) {fence}) e ORDER BY id DESC LIMIT $3"
        );
        self.objects(
            &sql,
            &[
                (&filter.values(), Type::TEXT_ARRAY),
                (&before, Type::INT8),
                (&limit, Type::INT8),
            ],
        )
        .await
    }

    /// Oldest first, which keeps each key's order when they are acted on in parts.
    pub async fn ids(&self, verb: Verb, mut filter: Filter) -> Result<Vec<i64>> {
        filter.status = filter.status.or(verb.usual_status().map(String::from));
        let sql = format!("SELECT ARRAY(SELECT id {} ORDER BY id)", filter.clause());
        Ok(self
            .query(&sql, &[(&filter.values(), Type::TEXT_ARRAY)])
            .await?[0]
            .try_get(0)?)
    }

    /// One entry with its twins and its audit trail. The payload comes as text, so that no number is rounded.
    pub async fn entry(&self, id: i64, with_payload: bool) -> Result<Option<Value>> {
        let sql = "SELECT e.id, e.message_id, e.destination, e.topic, e.key, e.type, e.sequence_no, e.idempotency_key,
                e.status, e.attempts, e.created_at, e.not_before, e.next_attempt_at, e.leased_by, e.leased_until, e.done_at,
                e.discarded_at, e.blocked_at, e.blocked_cause, e.last_failure,
                b.twin_id, b.twin_status, b.twin_may_be_gone, b.waiting_behind, e.erased, e.content_type, e.payload_size,
                CASE WHEN $2 THEN e.headers END AS headers, CASE WHEN $2 THEN e.payload::text END AS payload,
                CASE WHEN $2 THEN translate(encode(e.payload_bytes, 'base64'), E'\\n', '') END AS payload_base64,
                ARRAY(SELECT row_to_json(t) FROM (
                    SELECT id, status, created_at FROM outbox.entries o
                    WHERE o.idempotency_key = e.idempotency_key AND o.destination = e.destination AND o.id <> e.id OFFSET 0
                ) t ORDER BY id DESC LIMIT 50) AS twins,
                ARRAY(SELECT row_to_json(a) FROM (SELECT at, action, role, actor, reason FROM outbox.audit WHERE entry_id = e.id ORDER BY id) a) AS audit
            FROM outbox.entries e LEFT JOIN outbox.blocked b ON b.id = e.id WHERE e.id = $1";
        Ok(self
            .objects(sql, &[(&id, Type::INT8), (&with_payload, Type::BOOL)])
            .await?
            .pop())
    }

    pub async fn audit(&self, before: Option<i64>, limit: i64) -> Result<Vec<Value>> {
        let sql =
            "SELECT * FROM outbox.audit WHERE $1 IS NULL OR id < $1 ORDER BY id DESC LIMIT $2";
        self.objects(sql, &[(&before, Type::INT8), (&limit, Type::INT8)])
            .await
    }

    /// An outcome for each id. A dry run is the real call, rolled back.
    pub async fn act(&self, action: &Action<'_>, ids: &[i64]) -> Result<Vec<Value>> {
        let sql = as_json(&match action.verb {
            Verb::Reopen {
                force,
                restart_wait,
            } => {
                format!("SELECT * FROM outbox.reopen($1, $2, {restart_wait}, {force}, $3)")
            }
            Verb::Discard => "SELECT * FROM outbox.discard($1, $2, $3)".into(),
            Verb::Replay { new_message_id } => {
                format!("SELECT * FROM outbox.replay($1, $2, {new_message_id}, $3)")
            }
            Verb::Erase => "SELECT * FROM outbox.erase($1, $2, $3)".into(),
        });
        let parameters: &Parameters = &[
            (&ids, Type::INT8_ARRAY),
            (&action.reason, Type::TEXT),
            (&action.actor, Type::TEXT),
        ];
        let rows = if action.dry_run {
            self.rehearse(&sql, parameters).await?
        } else {
            self.query(&sql, parameters).await?
        };
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    pub async fn set_paused(
        &self,
        destination: &str,
        paused: bool,
        reason: Option<&str>,
        actor: Option<&str>,
    ) -> Result<()> {
        let sql = "SELECT outbox.configure($1, paused => $2, reason => $3, actor => $4)";
        self.query(
            sql,
            &[
                (&destination, Type::TEXT),
                (&paused, Type::BOOL),
                (&reason, Type::TEXT),
                (&actor, Type::TEXT),
            ],
        )
        .await
        .map(drop)
    }
}
