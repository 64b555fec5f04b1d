//! `doctor`: look for what will go wrong, and say what to do about it.

mod kafka;
mod postgres;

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
            check,
            finding,
            advice: None,
        });
    }

    fn warning(&mut self, check: &'static str, finding: String, advice: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Warning,
            check,
            finding,
            advice: Some(advice.into()),
        });
    }

    fn problem(&mut self, check: &'static str, finding: String, advice: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Problem,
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
                "{level:<9}{:<13}{}\n{}",
                finding.check,
                plain(&finding.finding),
                advice.unwrap_or_default()
            )
        };
        self.0.iter().map(line).collect()
    }
}

pub async fn examine(config: &Config, out: Output, old_after: Duration) -> Result<bool> {
    let database = Outbox::new(
        outbox_database::connector(config)?,
        1,
        Duration::from_secs(60),
    );
    let mut report = Report::default();
    let known = postgres::examine(&mut report, &database, config, old_after).await?;
    for (name, destination) in &config.destinations {
        match (
            outbox_sinks::open(name, destination, outbox_delivery::reports().0),
            destination.target()?,
        ) {
            (Err(error), _) => report.problem(
                "settings",
                format!("{error:#}"),
                "Mend the setting; the relay would not start.",
            ),
            (Ok(_), Target::Kafka(settings)) => {
                kafka::examine(&mut report, name, settings, known.get(name)).await?
            }
            (Ok(_), Target::Http(_)) => report.ok(
                "settings",
                format!("{name}: the HTTP settings are valid; no call was made"),
            ),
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
