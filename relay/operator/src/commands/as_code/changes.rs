//! The calls that make the database match the file.

use std::ops::Range;

use anyhow::Result;
use outbox_database::explain;
use tokio_postgres::Client;
use tokio_postgres::types::Type;
use toml::{Spanned, Value};

use super::file::{Right, Rule, Rules, Settings, Subscription, text_of};

pub struct Change {
    pub description: String,
    /// Where the file asks for it. A removal has no such place.
    pub span: Option<Range<usize>>,
    pub is_removal: bool,
    /// A statement that returns a row if it has changed something. It takes its arguments from the
    /// array `$1`, and the actor from `$2`.
    sql: String,
    arguments: Vec<Option<String>>,
}

impl Change {
    fn new<const N: usize>(description: String, sql: &str, arguments: [Option<&str>; N]) -> Self {
        Change {
            description,
            span: None,
            is_removal: true,
            sql: sql.into(),
            arguments: arguments.map(|text| text.map(String::from)).into(),
        }
    }

    fn asked_by<T>(self, value: &Spanned<T>) -> Self {
        Change {
            span: Some(value.span()),
            is_removal: false,
            ..self
        }
    }

    pub async fn make(&self, client: &Client, actor: Option<&str>) -> Result<bool> {
        let parameters: &outbox_database::Parameters =
            &[(&self.arguments, Type::TEXT_ARRAY), (&actor, Type::TEXT)];
        let rows = client.query_typed(&self.sql, parameters).await;
        Ok(!rows.map_err(explain)?.is_empty())
    }
}

/// The changes in an order that works: a destination exists before it is named, and is dropped last.
pub fn between(existing: &Settings, wanted: &Settings, defaults: &Rules) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, rules) in &wanted.destinations {
        if !existing.has(name.get_ref()) {
            changes.push(destination("+", "create", name.get_ref()).asked_by(name));
        }
        let former = existing.destinations.get(name).unwrap_or(defaults);
        for (rule, value) in rules {
            let change = set(name.get_ref(), *rule, former.get(rule), Some(value));
            changes.extend(change.map(|change| change.asked_by(value)));
        }
    }
    for (name, former) in existing
        .destinations
        .iter()
        .filter(|(name, _)| wanted.has(name.get_ref()))
    {
        let is_stated = |rule| {
            wanted
                .destinations
                .get(name)
                .is_some_and(|rules| rules.contains_key(rule))
        };
        for (rule, value) in former.iter().filter(|(rule, _)| !is_stated(*rule)) {
            changes.extend(set(name.get_ref(), *rule, Some(value), defaults.get(rule)));
        }
    }
    for new in lacking(&existing.subscriptions, &wanted.subscriptions) {
        changes.push(subscription("+", "subscribe", new.get_ref()).asked_by(new));
    }
    for old in lacking(&wanted.subscriptions, &existing.subscriptions) {
        changes.push(subscription("-", "unsubscribe", old.get_ref()));
    }
    for new in lacking(&existing.rights, &wanted.rights) {
        changes.push(right("+", "allow", new.get_ref()).asked_by(new));
    }
    for old in lacking(&wanted.rights, &existing.rights) {
        changes.push(right("-", "disallow", old.get_ref()));
    }
    for name in existing
        .destinations
        .keys()
        .filter(|name| !wanted.has(name.get_ref()))
    {
        changes.push(destination("-", "drop", name.get_ref()));
    }
    changes
}

/// Those of `others` that `own` lacks.
fn lacking<'a, T: PartialEq>(own: &[Spanned<T>], others: &'a [Spanned<T>]) -> Vec<&'a Spanned<T>> {
    others.iter().filter(|other| !own.contains(other)).collect()
}

fn destination(sign: &str, verb: &str, name: &str) -> Change {
    let sql = format!("SELECT outbox.{verb}_destination($1[1])");
    Change::new(format!("{sign} destination {name}"), &sql, [Some(name)])
}

/// PostgreSQL parses the value. So it also decides that "60 s" and "1 minute" are no change.
fn set(
    name: &str,
    rule: Rule,
    old: Option<&Spanned<Value>>,
    new: Option<&Spanned<Value>>,
) -> Option<Change> {
    let (old, new, column) = (old.map(text_of), new.map(text_of), rule.name());
    let value = format!("$1[2]::{}", rule.sql_type());
    let call = match rule {
        Rule::Ttl => format!("set_ttl($1[1], {value}, 'apply', $2)"),
        _ => format!("configure($1[1], {column} => {value}, reason => 'apply', actor => $2)"),
    };
    let differs = match rule.sql_type() {
        "interval" => {
            format!("extract(epoch FROM {column}) IS DISTINCT FROM extract(epoch FROM {value})")
        }
        _ => format!("{column} <> {value}"),
    };
    let sql = format!(
        "SELECT outbox.{call} FROM outbox.destinations WHERE destination = $1[1] AND {differs}"
    );
    let shown = [&old, &new].map(|text| text.as_deref().unwrap_or("none"));
    let description = format!(
        "~ destination {name}: {column} {} -> {}",
        shown[0], shown[1]
    );
    (old != new).then(|| Change::new(description, &sql, [Some(name), new.as_deref()]))
}

fn subscription(sign: &str, function: &str, subscription: &Subscription) -> Change {
    let Subscription {
        destination,
        source,
        topic,
        kind,
    } = subscription;
    let (topic, kind) = (topic.as_deref(), kind.as_deref());
    Change::new(
        format!(
            "{sign} subscription of {destination} to {source}, topic {}, type {}",
            topic.unwrap_or("*"),
            kind.unwrap_or("*")
        ),
        &format!("SELECT WHERE outbox.{function}($1[1], $1[2], $1[3], $1[4], 'apply', $2)"),
        [Some(destination), topic, kind, Some(source)],
    )
}

fn right(sign: &str, function: &str, right: &Right) -> Change {
    let Right {
        role,
        access,
        destination,
    } = right;
    let destination = destination.as_deref();
    Change::new(
        format!(
            "{sign} right of {role} as {access} on {}",
            destination.unwrap_or("all destinations")
        ),
        &format!("SELECT outbox.{function}($1[1], $1[2], $1[3])"),
        [Some(role), Some(access), destination],
    )
}
