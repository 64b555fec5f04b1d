//! `doctor`: look for what will go wrong, and say what to do about it.

mod kafka;
mod logins;
mod postgres;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::output::{Output, cell};
use crate::Outbox;
use outbox_config::{Config, Target};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    #[serde(skip_serializing_if = "Option::is_none")]
    database: Option<String>,
    check: &'static str,
    finding: String,
    advice: Option<String>,
}

#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    fn ok(&mut self, check: &'static str, finding: String) {
        self.0.push(Finding {
            level: Level::Ok,
            database: None,
            check,
            finding,
            advice: None,
        });
    }

    fn warning(&mut self, check: &'static str, finding: String, advice: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Warning,
            database: None,
            check,
            finding,
            advice: Some(advice.into()),
        });
    }

    fn problem(&mut self, check: &'static str, finding: String, advice: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Problem,
            database: None,
            check,
            finding,
            advice: Some(advice.into()),
        });
    }

    fn text(&self) -> String {
        let line = |finding: &Finding| {
            let level = match finding.level {
                Level::Ok => "ok",
                Level::Warning => "WARNING",
                Level::Problem => "PROBLEM",
            };
            let plain = |text: &str| cell("", &text.into());
            let advice = finding
                .advice
                .as_ref()
                .map(|advice| format!("{:22}-> {}\n", "", plain(advice)));
            format!(
                "{level:<9}{:<13}{}{}\n{}",
                finding.check,
                finding
                    .database
                    .as_ref()
                    .map(|name| format!("{name}: "))
                    .unwrap_or_default(),
                plain(&finding.finding),
                advice.unwrap_or_default()
            )
        };
        self.0.iter().map(line).collect()
    }
}

pub async fn examine(config: &Config, out: Output, old_after: Duration) -> Result<bool> {
    let (mut report, mut known) = (Report::default(), HashMap::<_, postgres::Known>::new());
    for database in config.databases() {
        let outbox = Outbox::new(
            outbox_database::connector(config, &database)?,
            1,
            crate::STATEMENT_TIMEOUT,
        );
        let mut own = Report::default();
        for (name, mut destination) in
            postgres::examine(&mut own, &outbox, config, old_after).await?
        {
            if let Some(other) = known.remove(&name) {
                destination.topics.extend(other.topics);
                destination.max_payload_bytes =
                    destination.max_payload_bytes.max(other.max_payload_bytes);
            }
            destination.topics.sort();
            destination.topics.dedup();
            known.insert(name, destination);
        }
        report.0.extend(own.0.into_iter().map(|finding| Finding {
            database: database.name.clone(),
            ..finding
        }));
    }
    for (name, destination) in &config.destinations {
        match outbox_sinks::open(name, destination).and_then(|_| destination.target()) {
            Err(error) => report.problem(
                "settings",
                format!("{error:#}"),
                "Mend the setting; until then the relay takes that destination for down.",
            ),
            Ok(Target::Kafka(settings)) => {
                let examined = kafka::examine(&mut report, name, settings, known.get(name)).await;
                if let Err(error) = examined {
                    let advice = "Check the credentials and the properties.";
                    report.problem("brokers", format!("{name}: {error:#}"), advice);
                }
            }
            Ok(Target::Http(_)) => report.ok(
                "settings",
                format!("{name}: the HTTP settings are valid; no call was made"),
            ),
            Ok(target) => {
                let topics = known.get(name).map_or(&[][..], |known| &known.topics);
                match outbox_sinks::examine(target, topics).await {
                    Ok(finding) => report.ok("brokers", format!("{name}: {finding}")),
                    Err(error) => report.problem(
                        "brokers",
                        format!("{name}: {error:#}"),
                        "Check the address, the credentials, and that the stream, exchange or queue exists.",
                    ),
                }
            }
        }
    }
    if config.destinations.is_empty() {
        report.warning(
            "brokers",
            "not checked".into(),
            "Pass the relay's --config or --kafka-brokers.",
        );
    }
    out.print(&report.0, || report.text());
    Ok(report
        .0
        .iter()
        .all(|finding| finding.level != Level::Problem))
}
