//! An OpenTelemetry Collector that prints the spans it gets.

use std::process::Command;

use super::{Process, cache, free_port};

pub struct Collector {
    pub http_url: String,
    pub grpc_url: String,
    process: Process,
}

impl Collector {
    /// `verbosity` is `detailed`, or `normal` for a line for each span.
    pub fn start(verbosity: &str) -> Self {
        let (http, grpc) = (free_port(), free_port());
        let settings = serde_json::json!({
            "receivers": { "otlp": { "protocols": {
                "http": { "endpoint": format!("127.0.0.1:{http}") },
                "grpc": { "endpoint": format!("127.0.0.1:{grpc}") },
            } } },
            "exporters": { "debug": { "verbosity": verbosity, "sampling_initial": 1_000_000 } },
            "service": {
                "pipelines": { "traces": { "receivers": ["otlp"], "exporters": ["debug"] } },
                "telemetry": { "metrics": { "level": "none" }, "logs": { "sampling": { "enabled": false } } },
            },
        });
        let mut process = Process::start(
            Command::new(cache().join("collector/collector"))
                .arg(format!("--config=yaml:{settings}")),
        );
        process.await_start(|process| process.log().contains("Everything is ready"));
        Collector {
            http_url: format!("http://127.0.0.1:{http}"),
            grpc_url: format!("http://127.0.0.1:{grpc}"),
            process,
        }
    }

    pub fn printed(&self) -> String {
        self.process.log()
    }
}
