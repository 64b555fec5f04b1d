//! What was written for the last release runs unchanged. Each list comes from that release itself.

use std::collections::BTreeSet;

use outbox_tests::harness::*;
use serde_json::Value;

use crate::examples::docs::{CONFIG_SECTIONS, blocks, keys_of, with_runbooks_entries};

fn released(path: &str) -> String {
    std::fs::read_to_string(Build::LAST_RELEASE.folder().join("source").join(path)).unwrap()
}

#[track_caller]
fn assert_kept(old: BTreeSet<String>, new: BTreeSet<String>) {
    let gone: Vec<_> = old.difference(&new).collect();
    assert!(!old.is_empty() && gone.is_empty(), "gone: {gone:#?}");
}

/// The path to each value that is not null, with its type.
fn shape(value: &Value) -> BTreeSet<String> {
    let below = |step: &str, value| {
        let step = step.to_owned();
        shape(value)
            .into_iter()
            .map(move |rest| format!("{step}{rest}"))
    };
    match value {
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => [" boolean".into()].into(),
        Value::Number(_) => [" number".into()].into(),
        Value::String(_) => [" string".into()].into(),
        Value::Array(items) => items.iter().flat_map(|item| below("[]", item)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| below(&format!(".{name}"), field))
            .collect(),
    }
}

#[tokio::test]
async fn the_releases_runbook_runs_and_prints_all_that_it_did() {
    let postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    let (old, new) = (
        Db::released(Build::LAST_RELEASE, &postgres).await,
        Db::new().await,
    );
    with_runbooks_entries(&old).await;
    with_runbooks_entries(&new).await;
    let mut printed = [BTreeSet::new(), BTreeSet::new()];
    for (language, block) in blocks(&released("docs/blocked-entries.md")) {
        if language == "sql" {
            assert_ne!(new.sql(block).await, "");
            continue;
        }
        for line in block.lines() {
            let arguments = line.strip_prefix("outbox-relay ").unwrap().to_owned() + " --json";
            let builds = [(Build::LAST_RELEASE, &old), (Build::Current, &new)];
            for ((build, db), printed) in builds.into_iter().zip(&mut printed) {
                let run = cli_of(build, &db.url, &arguments).await.exits(0);
                printed.extend(
                    shape(&run.json())
                        .iter()
                        .map(|path| format!("{line}: {path}")),
                );
            }
        }
    }
    let [by_old, by_new] = printed;
    assert_kept(by_old, by_new);
    let outcome = "SELECT id, status, erased FROM outbox.entries ORDER BY id";
    new.expect(outcome, &old.sql(outcome).await).await;
}

#[tokio::test]
async fn each_command_keeps_its_flags() {
    let flags = async |build| {
        let script = cli_of(build, "", "completions fish").await.exits(0).out;
        let flag = |line: &str| {
            let command = line.split_once("using_subcommand ")?.1.split('"').next()?;
            let flag = line.split_once(" -l ")?.1.split(' ').next()?;
            Some(format!("{command} --{flag}"))
        };
        script.lines().filter_map(flag).collect()
    };
    assert_kept(
        flags(Build::LAST_RELEASE).await,
        flags(Build::Current).await,
    );
}

#[tokio::test]
async fn each_section_keeps_its_keys_and_the_releases_file_is_valid() {
    let file = scratch("keys").join("relay.toml");
    for section in CONFIG_SECTIONS
        .into_iter()
        .filter(|name| *name != "endpoints.")
    {
        let old = keys_of(Build::LAST_RELEASE, section).await;
        assert_kept(old, keys_of(Build::Current, section).await);
    }
    let with_every_example = released("relay/deploy/relay.toml")
        .replace("# [", "[")
        .replace("# url", "url")
        .replace("# signing", "signing")
        .replace("# not_yet", "not_yet");
    std::fs::write(&file, with_every_example).unwrap();
    cli("", &format!("check --config {file:?}")).await.exits(0);
}

#[tokio::test]
async fn each_series_that_alerts_can_use_stays_with_its_labels() {
    let (postgres, endpoint) = (
        Postgres::with_library_of(Build::LAST_RELEASE),
        Endpoint::accepting().await,
    );
    let settings = format!("destinations.default.http.url = '{}'", endpoint.url);
    let series = async |build: Build, db: Db| {
        db.enqueue("k").await;
        let mut relay = Relay::spawn_with(build.relay(), &db.url, &settings);
        relay.started().await;
        db.until_drained().await;
        for late in ["outbox_pending{", "outbox_publish_latency_seconds_count{"] {
            relay.until_page_has("/metrics", late).await;
        }
        let page = relay.get("/metrics").await.1;
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        samples
            .filter_map(|line| Some(line.rsplit_once(' ')?.0.to_owned()))
            .collect()
    };
    let old = series(
        Build::LAST_RELEASE,
        Db::released(Build::LAST_RELEASE, &postgres).await,
    )
    .await;
    assert_kept(old, series(Build::Current, Db::new().await).await);
}

#[test]
fn each_route_stays_described() {
    let routes = |description: String| {
        let description: Value = serde_json::from_str(&description).unwrap();
        let paths = description["paths"].as_object().unwrap().clone();
        let methods = |(path, methods): (String, Value)| {
            let methods = methods.as_object().unwrap().clone().into_iter();
            methods.map(move |(method, _)| format!("{method} {path}"))
        };
        paths.into_iter().flat_map(methods).collect()
    };
    let current = repository().join("relay/operator/src/admin/openapi.json");
    assert_kept(
        routes(released("relay/operator/src/admin/openapi.json")),
        routes(std::fs::read_to_string(current).unwrap()),
    );
}
