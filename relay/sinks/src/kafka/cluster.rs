//! Tracks whether the Kafka cluster is reachable, and the last error that librdkafka reported for
//! the client as a whole.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::producer::{Context, Rebuilding};

#[derive(Default)]
pub struct Cluster {
    pub last_error: Mutex<Option<String>>,
    pub all_brokers_down: Notify,
    unreachable: Mutex<Option<String>>,
}

impl Cluster {
    pub fn unreachable(&self) -> Option<String> {
        self.unreachable.lock().unwrap().clone()
    }

    /// Keeps `unreachable` up to date, even while nothing is being sent. Once a metadata request
    /// has succeeded, no more are made until librdkafka reports that all brokers are down.
    pub async fn watch(
        self: Arc<Self>,
        producer: Arc<Rebuilding<impl Context>>,
        time_limit: Duration,
    ) {
        loop {
            let producer = producer.clone();
            let probe = move || {
                producer
                    .get()
                    .is_ok_and(|producer| producer.reaches_cluster(time_limit))
            };
            if tokio::task::spawn_blocking(probe).await.unwrap_or(false) {
                self.unreachable.lock().unwrap().take();
                self.last_error.lock().unwrap().take();
                self.all_brokers_down.notified().await;
                continue;
            }
            let last_error = self.last_error.lock().unwrap().clone();
            let reason = last_error.unwrap_or_else(|| "no broker answers".into());
            let former = self.unreachable.lock().unwrap().replace(reason.clone());
            if former.is_none() {
                tracing::warn!(reason, "Kafka is out of reach");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
