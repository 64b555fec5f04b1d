//! The quickstart is pasted into an empty database, word for word, and prints what it shows.

use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use outbox_tests::harness::*;

use super::docs::{blocks, page};

/// These only look, and a reader is slower than the relay. So they are repeated until they match.
const LOOKING: [&str; 2] = ["outbox-relay status", "outbox-relay show"];

struct Step {
    command: String,
    shown: String,
}

fn steps(page: &str) -> Vec<Step> {
    let transcripts = blocks(page).filter(|(language, _)| *language == "console");
    let mut steps = Vec::new();
    for (_, transcript) in transcripts {
        for step in format!("\n{transcript}").split("\n$ ").skip(1) {
            let step = format!("{step}\n");
            let last_line = if step.contains("<<'SQL'") {
                "\nSQL\n"
            } else {
                "\n"
            };
            let (command, shown) = step.split_at(step.find(last_line).unwrap() + last_line.len());
            steps.push(Step {
                command: command.into(),
                shown: shown.into(),
            });
        }
    }
    steps
}

/// Whether the output is what the page shows, where `...` stands for any text. The widths of a
/// table's columns follow its contents, so all runs of white space count as one.
fn matches(shown: &str, printed: &str) -> bool {
    let [shown, printed] =
        [shown, printed].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let parts: Vec<_> = shown.split("...").collect();
    let [first, middle @ .., last] = &parts[..] else {
        return shown == printed;
    };
    let rest = middle
        .iter()
        .fold(printed.strip_prefix(first), |rest, part| {
            Some(rest?.split_once(part)?.1)
        });
    rest.is_some_and(|rest| rest.ends_with(last))
}

fn paste(settings: &Path, command: &str) -> Process {
    let mut shell = Command::new("bash");
    shell.env_clear().envs([
        ("PATH", std::env::var("PATH").unwrap()),
        ("USER", "reader".into()),
    ]);
    Process::start(shell.args(["-c", &format!(". {settings:?}; {command}")]))
}

#[tokio::test]
async fn each_command_prints_what_the_page_shows() {
    // The page names its roles and its topic, so the servers are not shared with other tests.
    let (postgres, kafka) = (Postgres::stock(), Kafka::start(KafkaOptions::default()));
    let db = Db::empty(&postgres, "").await;
    let settings = terminal_settings(&postgres, &db.name, &kafka);
    let mut second_terminal = Vec::new();

    for Step { command, shown } in steps(&page("docs/getting-started.md")) {
        if command.contains("outbox-relay run") {
            let (mut relay, until_interrupted) = (
                paste(&settings, &command),
                shown.split("^C").next().unwrap(),
            );
            // The log and the entries are written by different threads, so either may come first.
            for line in until_interrupted.trim().lines() {
                until(line, || {
                    relay.log().lines().any(|printed| matches(line, printed))
                })
                .await;
            }
            if shown.contains("^C") {
                relay.signal(Signal::SIGINT);
                relay.exit().await;
            }
            second_terminal.push(relay);
            continue;
        }
        let may_repeat = LOOKING.iter().any(|look| command.starts_with(look));
        eventually(&shown, async || {
            let mut process = paste(&settings, &command);
            let is_right = process.exit().await.success() && matches(&shown, &process.log());
            println!("$ {command}{}", process.log());
            assert!(is_right || may_repeat, "the page shows:\n{shown}");
            is_right.then_some(())
        })
        .await;
    }

    let types: Vec<_> = kafka
        .read("orders")
        .iter()
        .map(|record| record.headers["type"].clone())
        .collect();
    assert_eq!(
        types,
        ["order.placed.v1", "order.signed.v1", "order.shipped.v1"]
    );
}
