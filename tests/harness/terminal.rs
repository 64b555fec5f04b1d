//! A shell that has what the quickstart asks of its reader.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{Kafka, Postgres, java, relay_command, scratch};

/// The scripts of Kafka's distribution, each with the class that it runs.
const KAFKA_TOOLS: [(&str, &str); 3] = [
    ("kafka-topics.sh", "org.apache.kafka.tools.TopicCommand"),
    ("kafka-configs.sh", "kafka.admin.ConfigCommand"),
    (
        "kafka-console-consumer.sh",
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
    ),
];

/// Writes a file for a shell to source. It puts `outbox-relay`, `psql` and Kafka's tools on the
/// `PATH`, and names the servers.
pub fn terminal_settings(postgres: &Postgres, database: &str, kafka: &Kafka) -> PathBuf {
    let folder = scratch("terminal");
    std::os::unix::fs::symlink(relay_command().get_program(), folder.join("outbox-relay")).unwrap();
    for (name, class) in KAFKA_TOOLS {
        let script = folder.join(name);
        std::fs::write(
            &script,
            format!("#!/bin/sh\nexec {:?} \"$@\"\n", java(true, class)),
        )
        .unwrap();
        std::fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
    }
    let settings = format!(
        "export PATH=\"{}:{}:$PATH\"
export PGHOST=127.0.0.1 PGPORT={} PGUSER=postgres PGDATABASE={database} KAFKA={}
",
        folder.display(),
        postgres.installation.bin().display(),
        postgres.port,
        kafka.brokers
    );
    let file = folder.join("settings");
    std::fs::write(&file, settings).unwrap();
    file
}
