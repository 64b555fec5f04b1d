//! Many records of one key at a time, in order whatever the broker refuses or has forgotten.
//!
//! The naive way is to queue them all, and to trust the idempotent producer. But librdkafka may cut
//! them into two requests, and it sends the second before it knows the fate of the first. If the
//! first is refused, only the broker's check of sequence numbers can stop the second. A broker that
//! has no state for the producer accepts any number, and librdkafka itself renumbers after a
//! refusal.
//!
//! What a broker does promise is to append one record batch whole or not at all. So a run must be
//! one batch. Runs have a producer of their own, in which every cause of a cut is removed:
//!
//! 1. Its limits on a batch's count and bytes are above those of any run.
//! 2. The partition is paused while the records are queued, so no request can leave early.
//! 3. No record may take a detour while metadata is missing. See [`super::partitioner`].
//! 4. A partition has one batch at a time, which librdkafka retries whole.
//! 5. Records never time out, because they would do so one by one. At the relay's own deadline, the
//!    producer is purged and replaced.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_delivery::{Reporter, Run, Ticket};
use rdkafka::client::OAuthToken;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::partitioner::Chosen;
use super::producer::{Context, Producer, Rebuilding};
use super::record::Format;

/// The most bytes of entries in a batch. It leaves a margin below Kafka's default limit of 1 MiB.
const MOST_BYTES: usize = 768 << 10;
/// A purge misses a partition that is just changing its leader, so it is repeated this often.
const BETWEEN_PURGES: Duration = Duration::from_millis(100);

const PROPERTIES: [(&str, &str); 6] = [
    ("batch.num.messages", "1000000"),
    ("batch.size", "1000000000"),
    ("message.max.bytes", "1000000000"),
    ("message.timeout.ms", "0"),
    ("linger.ms", "0"),
    // A flush wakes only the threads of connected brokers. Another would sleep for up to a second.
    ("enable.sparse.connections", "false"),
];

/// A topic and a partition.
type Place = (String, i32);

pub struct Runs {
    producer: Rebuilding<Confirming>,
    timeout: Duration,
    /// The partitions that have a batch under way.
    busy: Mutex<HashSet<Place>>,
}

/// Counts a batch's confirmed records. Each record holds a reference until its delivery report, so
/// the count is complete when this is dropped.
pub struct Tally {
    confirmed: AtomicUsize,
    when_complete: Option<oneshot::Sender<usize>>,
}

impl Drop for Tally {
    fn drop(&mut self) {
        if let Some(sender) = self.when_complete.take() {
            _ = sender.send(*self.confirmed.get_mut());
        }
    }
}

/// A batch that is under way.
struct Batch {
    place: Place,
    producer: Arc<Producer<Confirming>>,
    /// Those of its runs.
    tickets: Vec<Ticket>,
    records: usize,
    confirmed: oneshot::Receiver<usize>,
}

impl Runs {
    pub fn new(mut config: ClientConfig, timeout: Duration) -> Self {
        for (name, value) in PROPERTIES {
            config.set(name, value);
        }
        Runs {
            producer: Rebuilding::new(config, Confirming),
            timeout,
            busy: Mutex::default(),
        }
    }

    /// Sends one batch to each of the runs' partitions that has none under way. Returns how many
    /// entries it has taken of each run.
    pub fn send(
        self: &Arc<Self>,
        runs: &[Run],
        format: &Format,
        reporter: &Reporter,
    ) -> Vec<usize> {
        let mut taken = vec![0; runs.len()];
        let Ok(producer) = self.producer.get() else {
            return taken;
        };
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for (run, taken) in runs.iter().zip(&mut taken) {
            let place = (run.entries[0].topic.to_string(), run.partition);
            by_place.entry(place).or_default().push((run, taken));
        }
        let mut has_hastened = false;
        for (place, mut runs) in by_place {
            if !self.busy.lock().unwrap().insert(place.clone()) {
                continue;
            }
            let (when_complete, confirmed) = oneshot::channel();
            let tally = Arc::new(Tally {
                confirmed: AtomicUsize::new(0),
                when_complete: Some(when_complete),
            });
            producer.while_paused(&place.0, place.1, |is_paused| {
                queue(&producer, &mut runs, format, &tally, is_paused);
                // The producer does not know the partition, so it is probably new.
                if !is_paused && !has_hastened {
                    has_hastened = true;
                    let (producer, topic) = (producer.clone(), place.0.clone());
                    tokio::task::spawn_blocking(move || producer.hasten(&topic));
                }
            });
            runs.retain(|(_, taken)| **taken > 0);
            let batch = Batch {
                place,
                producer: producer.clone(),
                tickets: runs.iter().map(|(run, _)| run.ticket).collect(),
                records: runs.iter().map(|(_, taken)| **taken).sum(),
                confirmed,
            };
            tokio::spawn(self.clone().report(batch, reporter.clone()));
        }
        taken
    }

    /// Waits for the fate of a batch, and reports on its runs.
    async fn report(self: Arc<Self>, mut batch: Batch, reporter: Reporter) {
        let mut answer = timeout(self.timeout, &mut batch.confirmed).await;
        if answer.is_err() {
            self.producer.retire();
        }
        while answer.is_err() {
            batch.producer.purge();
            answer = timeout(BETWEEN_PURGES, &mut batch.confirmed).await;
        }
        self.busy.lock().unwrap().remove(&batch.place);
        let stored_in = (answer == Ok(Ok(batch.records))).then_some(batch.place.1);
        for ticket in batch.tickets {
            reporter.report_run(ticket, stored_in);
        }
    }
}

/// Queues the records of one partition's runs, and counts beside each run how many it has queued.
fn queue(
    producer: &Producer<Confirming>,
    runs: &mut [(&Run, &mut usize)],
    format: &Format,
    tally: &Arc<Tally>,
    is_paused: bool,
) {
    let mut bytes = 0;
    for (run, taken) in runs {
        for entry in &run.entries {
            let timestamp = format.timestamp(entry);
            let (Ok(timestamp), true) = (timestamp, bytes + entry.size() <= MOST_BYTES) else {
                break;
            };
            let Some(encoded) = format.try_encode(entry) else {
                break;
            };
            let record = format.record(entry, &encoded, timestamp, tally.clone());
            let (Ok(()), is_assigned) = Chosen::assign(run.partition, || producer.send(record))
            else {
                return;
            };
            bytes += entry.size();
            **taken += 1;
            // A single record is always safe, and it makes the producer fetch what it lacks.
            if !(is_paused && is_assigned) {
                return;
            }
        }
    }
}

/// The callbacks of the runs' producer. It leaves errors to the main producer, which meets them
/// too when the entries are sent again.
#[derive(Clone)]
pub struct Confirming;

impl Context for Confirming {}

impl ClientContext for Confirming {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, hint: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        super::iam::renew(hint)
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message, "librdkafka");
    }

    fn error(&self, _: rdkafka::error::KafkaError, reason: &str) {
        tracing::debug!(reason, "librdkafka");
    }
}

impl ProducerContext<Chosen> for Confirming {
    type DeliveryOpaque = Arc<Tally>;

    fn delivery(&self, result: &DeliveryResult, tally: Arc<Tally>) {
        if result.as_ref().is_ok_and(|record| record.offset() >= 0) {
            tally.confirmed.fetch_add(1, Relaxed);
        }
    }

    fn get_custom_partitioner(&self) -> Option<&Chosen> {
        Some(&Chosen)
    }
}
