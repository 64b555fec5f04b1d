//! What the chart renders from the how-to's values works: its hook installs, and its pod delivers.

use std::process::Command;

use outbox_tests::harness::*;
use serde_json::Value;

use crate::examples::docs::{blocks, page};

fn render(values: &str) -> Vec<Value> {
    let folder = scratch("chart");
    std::fs::write(folder.join("values.yaml"), values).unwrap();
    let mut helm = Command::new(cache().join("helm/bin/helm"));
    helm.args(["template", "shop", "--values", "values.yaml"])
        .current_dir(&folder);
    let yaml = output(helm.arg(repository().join("relay/deploy/chart")));
    let to_json =
        "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(sys.argv[1]))))";
    let json = output(Command::new(cache().join("python/bin/python")).args(["-c", to_json, &yaml]));
    serde_json::from_str(&json).unwrap()
}

#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn the_hook_installs_and_the_pod_delivers_and_answers_its_probes() {
    let (db, kafka, page) = (
        Db::empty(Postgres::shared(), "").await,
        Kafka::shared(),
        page("docs/how-to/kubernetes.md"),
    );
    let values = blocks(&page)
        .find(|(language, _)| *language == "yaml")
        .unwrap()
        .1;
    let objects = render(&values.replace("kafka:9092", &kafka.brokers));
    let object = |kind: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .expect(kind)
    };
    let container = |kind| &object(kind)["spec"]["template"]["spec"]["containers"][0];
    let (file, address) = (
        scratch("pod").join("relay.toml"),
        format!("127.0.0.1:{}", free_port()),
    );
    std::fs::write(
        &file,
        object("ConfigMap")["data"]["relay.toml"].as_str().unwrap(),
    )
    .unwrap();
    let command = |kind, url: &str| {
        let mut command = relay_command();
        command.env(container(kind)["env"][0]["name"].as_str().unwrap(), url);
        for argument in container(kind)["args"].as_array().unwrap() {
            let argument = argument.as_str().unwrap().replace("0.0.0.0:9464", &address);
            command.arg(argument.replace("/etc/outbox/relay.toml", file.to_str().unwrap()));
        }
        command
    };

    Run::of(command("Job", &db.hand_to_owner().await))
        .await
        .exits(0);
    let _pod = Process::start(&mut command("Deployment", &db.url_as("worker").await));
    db.enqueue_many(&kafka.topic().await, 1, "n").await;
    db.until_drained().await;
    let pod = container("Deployment");
    for path in [
        &pod["livenessProbe"]["httpGet"]["path"],
        &pod["readinessProbe"]["httpGet"]["path"],
        &object("PodMonitor")["spec"]["podMetricsEndpoints"][0]["path"],
    ] {
        let url = format!("http://{address}{}", path.as_str().unwrap());
        assert_eq!(reqwest::get(url).await.unwrap().status(), 200);
    }

    let labels = &object("Deployment")["spec"]["template"]["metadata"]["labels"];
    assert_eq!(&object("Service")["spec"]["selector"], labels);
    for kind in ["Deployment", "PodMonitor", "PodDisruptionBudget"] {
        assert_eq!(&object(kind)["spec"]["selector"]["matchLabels"], labels);
    }
    let rules = object("PrometheusRule");
    assert_eq!(rules["metadata"]["labels"]["release"], "prometheus");
    std::fs::write(&file, rules["spec"].to_string()).unwrap();
    assert_has(
        &output(Command::new("promtool").args(["check", "rules"]).arg(&file)),
        "8 rules",
    );
}
