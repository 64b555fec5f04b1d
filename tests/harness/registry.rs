//! Apicurio Registry, through its Confluent-compatible API.

use std::process::Command;

use serde_json::{Value, json};

use super::{Process, cache, free_port};

pub struct Registry {
    pub port: u16,
    pub url: String,
    _process: Process,
}

impl Registry {
    pub fn start() -> Self {
        let port = free_port();
        let mut process = Process::start(
            Command::new("java")
                .args(["-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1"])
                .args([&format!("-Dquarkus.http.port={port}"), "-jar"])
                .arg(cache().join("apicurio/apicurio-registry-app-2.3.1.Final-runner.jar")),
        );
        process.await_start(|process| process.log().contains("Listening on"));
        Registry {
            port,
            url: format!("http://127.0.0.1:{port}/apis/ccompat/v6"),
            _process: process,
        }
    }

    /// `format` is `AVRO` or `JSON`.
    pub async fn register(&self, subject: &str, format: &str, schema: &Value) {
        // Its database fails when two tests register at once.
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = TURN.lock().await;
        let request =
            reqwest::Client::new().post(format!("{}/subjects/{subject}/versions", self.url));
        let body = json!({ "schema": schema.to_string(), "schemaType": format });
        let response = request.json(&body).send().await.unwrap();
        assert!(
            response.status().is_success(),
            "{:?}",
            response.text().await
        );
    }
}
