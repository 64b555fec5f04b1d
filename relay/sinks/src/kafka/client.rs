//! The producers for one Kafka cluster. Each producer runs several threads, so destinations with
//! equal settings share one `Client`.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use outbox_config::Kafka;
use outbox_delivery::{Failure, FailureKind};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::producer::{Producer, Rebuilding};
use super::reports::Reports;
use super::runs::Runs;
use super::settings;

const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub struct Client {
    /// The main producer, and the only one that chooses partitions. After a topic has grown, two
    /// producers could disagree on its partition count, and send one key to two partitions in turn.
    producer: Arc<Rebuilding<Reports>>,
    pub reports: Reports,
    pub runs: Arc<Runs>,
    pub hurried: Arc<Notify>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

/// The open clients, each with its settings and a hash of the files that those settings name. When
/// a certificate or a secret changes, the hash differs, so the old client is not reused.
static OPEN: Mutex<Vec<(Kafka, u64, Weak<Client>)>> = Mutex::new(Vec::new());

impl Client {
    pub fn shared(kafka: &Kafka) -> Result<Arc<Self>> {
        let (mut open, stamp) = (OPEN.lock().unwrap(), outbox_config::stamp(kafka.files()));
        open.retain(|(.., client)| client.strong_count() > 0);
        let equal = open
            .iter()
            .find(|(other, then, _)| other == kafka && *then == stamp);
        if let Some(client) = equal.and_then(|(.., client)| client.upgrade()) {
            return Ok(client);
        }
        let client = Arc::new(Self::new(kafka)?);
        open.push((kafka.clone(), stamp, Arc::downgrade(&client)));
        Ok(client)
    }

    #[cfg(feature = "schema-registry")]
    pub async fn partitions(&self, topic: &str) -> Result<i32, Failure> {
        let (producer, name) = (self.get_producer()?, topic.to_owned());
        let asking = tokio::task::spawn_blocking(move || producer.partitions(&name, LONGEST_PROBE));
        let answer = asking.await.expect("a panic ends the process");
        answer.map_err(|code| self.reports.failure(topic, code))
    }

    pub fn get_producer(&self) -> Result<Arc<Producer<Reports>>, Failure> {
        let outage = |error| FailureKind::Outage.because(format!("Kafka: {error:#}"));
        self.producer.get().map_err(outage)
    }

    fn new(kafka: &Kafka) -> Result<Self> {
        let mut config = settings::client(kafka)?;
        let runs = Arc::new(Runs::new(config.clone(), kafka.timeout));
        config.set("message.timeout.ms", kafka.timeout.as_millis().to_string());
        let mut alone = config.clone();
        alone.set("batch.num.messages", "1");
        let final_reports = Reports {
            cluster: Arc::default(),
            alone: None,
        };
        let reports = Reports {
            alone: Some(Arc::new(Rebuilding::new(alone, final_reports.clone()))),
            ..final_reports
        };
        let producer = Arc::new(Rebuilding::new(config, reports.clone()));
        producer.get()?;

        let hurried = Arc::<Notify>::default();
        let tasks = [
            tokio::spawn(
                reports
                    .cluster
                    .clone()
                    .watch(producer.clone(), kafka.timeout.min(LONGEST_PROBE)),
            ),
            tokio::spawn(hurry(producer.clone(), hurried.clone())),
        ];
        Ok(Client {
            producer,
            reports,
            runs,
            hurried,
            _tasks: tasks.map(AbortOnDropHandle::new),
        })
    }
}

/// Flushes the producer each time the sink has queued a whole batch, so that the batch does not
/// wait out `linger.ms`.
async fn hurry(producer: Arc<Rebuilding<Reports>>, hurried: Arc<Notify>) {
    loop {
        hurried.notified().await;
        if let Ok(producer) = producer.get() {
            _ = tokio::task::spawn_blocking(move || producer.flush()).await;
        }
    }
}
