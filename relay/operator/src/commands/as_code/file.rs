//! The file's format. `Spanned` keeps where a value stands, so that an error can name its line.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub destinations: BTreeMap<Spanned<String>, Rules>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subscriptions: Vec<Spanned<Subscription>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rights: Vec<Spanned<Right>>,
}

pub type Rules = BTreeMap<Rule, Spanned<Value>>;

/// The value as PostgreSQL gets it.
pub fn text_of(value: &Spanned<Value>) -> String {
    match value.get_ref() {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The settings of `outbox.configure` but for `paused`, and the time to live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    OnBlocked,
    RetryDelay,
    RetryDelayMax,
    BlockAfterAttempts,
    WaitAtMost,
    Lease,
    Retention,
    DedupWindow,
    MaxPayloadBytes,
    Ttl,
}

impl Rule {
    pub fn name(self) -> String {
        let name = Value::try_from(self).expect("a variant's name is a string");
        name.as_str().unwrap_or_default().into()
    }

    pub fn sql_type(self) -> &'static str {
        match self {
            Rule::OnBlocked => "text",
            Rule::BlockAfterAttempts | Rule::MaxPayloadBytes => "int",
            _ => "interval",
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    pub destination: String,
    #[serde(default = "default_source")]
    pub source: String,
    pub topic: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

fn default_source() -> String {
    "default".into()
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Right {
    pub role: String,
    pub access: String,
    pub destination: Option<String>,
}

impl Settings {
    pub fn has(&self, destination: &str) -> bool {
        destination == "default" || self.destinations.contains_key(destination)
    }

    /// An interval that is a bare number other than 0. PostgreSQL would read `retention = 7` as
    /// seconds, where days may be meant.
    pub fn interval_without_unit(&self) -> Option<(&Rule, &Spanned<Value>)> {
        self.destinations.values().flatten().find(|(rule, value)| {
            let number = text_of(value).trim().parse::<f64>();
            rule.sql_type() == "interval" && number.is_ok_and(|number| number != 0.0)
        })
    }

    pub fn check(&self) -> Result<()> {
        // With --prune, a file that was cut off at its start would remove everything.
        ensure!(
            !self.destinations.is_empty(),
            "it has no [destinations.NAME]; start from what outbox-relay export prints"
        );
        let subscriptions = self.subscriptions.iter().map(Spanned::get_ref);
        let rights = self.rights.iter().map(Spanned::get_ref);
        for name in subscriptions
            .flat_map(|subscription| [&subscription.destination, &subscription.source])
            .chain(rights.filter_map(|right| right.destination.as_ref()))
        {
            ensure!(
                self.has(name),
                "a subscription or a right names {name:?}, but there is no [destinations.{name}]"
            );
        }
        Ok(())
    }
}
