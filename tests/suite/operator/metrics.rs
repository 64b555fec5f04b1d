//! Metrics, read by a real Prometheus.

use std::process::Command;

use outbox_tests::harness::*;
use serde_json::Value;

#[test]
fn the_alert_rules_pass_their_tests() {
    let printed = output(
        Command::new("promtool")
            .args(["test", "rules"])
            .arg(repository().join("tests/suite/operator/alerts.test.yml")),
    );
    assert_has(&printed, "SUCCESS");
}

#[tokio::test]
async fn prometheus_scrapes_the_relay_fires_the_first_alert_and_fills_the_dashboard() {
    let db = Db::new().await;
    db.sql(r#"SELECT outbox.create_destination('odd "\name')"#)
        .await;
    db.configure("retry_delay => '1 hour', retry_delay_max => '1 hour'")
        .await;
    let endpoint = Endpoint::with_status(|call| call.key().parse().unwrap()).await;
    let relay = Relay::http(&db, &endpoint.url, "").await;
    db.enqueue("200 200 200 400 500 500").await;

    let (folder, port, deploy) = (
        scratch("prometheus"),
        free_port(),
        repository().join("relay/deploy"),
    );
    let settings = format!(
        "global: {{ scrape_interval: 500ms, evaluation_interval: 500ms }}\nrule_files: [{:?}]\n\
         scrape_configs: [{{ job_name: outbox, static_configs: [{{ targets: ['{}'] }}] }}]",
        deploy.join("alerts.yml"),
        &relay.url[7..]
    );
    std::fs::write(folder.join("prometheus.yml"), settings).unwrap();
    let arguments = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address=127.0.0.1:{port}"),
    ];
    let _prometheus = Process::start(
        Command::new("prometheus")
            .current_dir(&folder)
            .args(arguments),
    );
    let answers = async |query: &str| {
        eventually(query, async || {
            let request = reqwest::Client::new()
                .get(format!("http://127.0.0.1:{port}/api/v1/query"))
                .query(&[("query", query)]);
            request.send().await.ok()?.json::<Value>().await.ok()?["data"]["result"]
                .get(0)
                .map(drop)
        })
        .await
    };
    for query in [
        r#"outbox_pending{destination="default"} == 2"#,
        r#"outbox_pending{destination="odd \"\\name"} == 0"#,
        "outbox_oldest_pending_age_seconds > 0",
        "outbox_publish_latency_seconds_count == 3",
        r#"outbox_attempts_total{outcome="failed"} == 1"#,
        r#"outbox_blocks_total{cause="permanent"} == 1"#,
        "outbox_outage == 0",
        "time() - outbox_last_success_timestamp_seconds < 600",
        "time() - outbox_housekeeping_last_success_timestamp_seconds < 600",
        r#"ALERTS{alertname="OutboxEntriesBlocked", alertstate="firing"}"#,
    ] {
        answers(query).await;
    }
    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(deploy.join("dashboard.json")).unwrap()).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        answers(
            &panel["targets"][0]["expr"]
                .as_str()
                .unwrap()
                .replace("$destination", ".*")
                .replace("$__rate_interval", "1m"),
        )
        .await;
    }
}

#[tokio::test]
async fn a_scrape_does_not_wait_for_a_slow_count() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let relay = Relay::http(&db, &endpoint.url, "").await;
    relay.until_page_has("/metrics", "outbox_pending{").await;
    // A lock would not hold the count for long, since the relay gives up on one after half a second.
    db.sql(
        "DO $$ BEGIN
             EXECUTE format('CREATE OR REPLACE VIEW outbox.stats AS SELECT s.* FROM (%s) s, pg_sleep(60)',
                            rtrim(pg_get_viewdef('outbox.stats'::regclass), ';'));
         END $$",
    )
    .await;
    // The count is ended once it is found, so that it does not outlive the test.
    let end_count = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
                     WHERE datname = current_database() AND wait_event = 'PgSleep' AND query ~ 'outbox.stats'";
    eventually("a count to be held up", async || {
        assert_has(&relay.get("/metrics").await.1, "outbox_pending{");
        (db.sql(end_count).await == "1").then_some(())
    })
    .await;
}
