//! Kafka Connect with Debezium's PostgreSQL connector and its outbox event router.

use serde_json::{Value, json};

use super::{Db, Kafka, Postgres, Process, eventually, free_port, java, scratch};

/// The table that Debezium's manual describes.
const DEBEZIUM_TABLE: &str = "CREATE TABLE outboxevent (
    id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL, aggregateid varchar(255) NOT NULL,
    type varchar(255) NOT NULL, payload jsonb)";

pub struct Connect {
    url: String,
    _process: Process,
}

impl Connect {
    pub fn start(kafka: &Kafka, for_speed: bool) -> Self {
        let (folder, port) = (scratch("connect"), free_port());
        let settings = format!(
            "bootstrap.servers={}\nlisteners=http://127.0.0.1:{port}\noffset.storage.file.filename={}/offsets\n\
             key.converter=org.apache.kafka.connect.storage.StringConverter\n\
             value.converter=org.apache.kafka.connect.storage.StringConverter\nplugin.discovery=service_load\n",
            kafka.brokers,
            folder.display()
        );
        std::fs::write(folder.join("properties"), settings).unwrap();
        let mut command = java(!for_speed, "org.apache.kafka.connect.cli.ConnectStandalone");
        let mut process = Process::start(command.arg(folder.join("properties")));
        process.await_port(port);
        Connect {
            url: format!("http://127.0.0.1:{port}/connectors"),
            _process: process,
        }
    }

    async fn request(&self, method: &str, path: &str, body: &Value) {
        eventually("Kafka Connect to accept a request", async || {
            let request = reqwest::Client::new()
                .request(method.parse().unwrap(), format!("{}/{path}", self.url));
            let response = request.json(body).send().await.ok()?;
            assert_ne!(response.status(), 400, "{}", response.text().await.unwrap());
            response.status().is_success().then_some(())
        })
        .await
    }

    /// Starts routing `outboxevent` to the topics `outbox.event.*`, from the slot that
    /// [`Connect::prepare`] made.
    pub async fn route(&self, postgres: &Postgres, db: &Db, tuning: Value) {
        let mut config = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1", "database.port": postgres.port, "database.user": "postgres",
            "database.dbname": db.name, "topic.prefix": db.name, "slot.name": db.name, "publication.name": "events",
            "plugin.name": "pgoutput", "snapshot.mode": "no_data", "table.include.list": "public.outboxevent",
            "transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
            "producer.override.acks": "all", "producer.override.enable.idempotence": true,
        });
        config
            .as_object_mut()
            .unwrap()
            .extend(tuning.as_object().unwrap().clone());
        self.request("PUT", &format!("{}/config", db.name), &config)
            .await;
        self.until_streaming(db, "t").await;
    }

    /// Creates the table, and the slot from which its changes will be read.
    pub async fn prepare(db: &Db) {
        db.sql(&format!(
            "{DEBEZIUM_TABLE}; CREATE PUBLICATION events FOR TABLE outboxevent"
        ))
        .await;
        db.sql(&format!(
            "SELECT pg_create_logical_replication_slot('{}', 'pgoutput')",
            db.name
        ))
        .await;
    }

    async fn until_streaming(&self, db: &Db, state: &str) {
        db.until(
            &format!(
                "SELECT active FROM pg_replication_slots WHERE slot_name = '{}'",
                db.name
            ),
            state,
        )
        .await;
    }

    pub async fn remove(&self, db: &Db) {
        self.request("DELETE", &db.name, &Value::Null).await;
        self.until_streaming(db, "f").await;
        db.sql(&format!("SELECT pg_drop_replication_slot('{}')", db.name))
            .await;
    }
}
