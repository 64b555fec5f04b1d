//! A producer that is built on first use, and again after a fatal error.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{Producer as _, ProducerContext, PurgeConfig, ThreadedProducer};
use rdkafka::{ClientConfig, TopicPartitionList, bindings};

use super::partitioner::Chosen;
use super::record::Record;

/// A flush ends as soon as everything is confirmed, or after this long.
const FLUSH_MILLIS: i32 = 5;
/// After this long, librdkafka asks for its producer id by itself.
const ID_TIMER: Duration = Duration::from_millis(500);

pub trait Context: ProducerContext<Chosen> + Clone + 'static {}

pub struct Producer<C: Context>(Option<ThreadedProducer<C, Chosen>>);

impl<C: Context> Producer<C> {
    fn inner(&self) -> &ThreadedProducer<C, Chosen> {
        self.0.as_ref().expect("taken only when dropped")
    }

    pub fn send(&self, record: Record<C::DeliveryOpaque>) -> Result<(), RDKafkaErrorCode> {
        self.inner()
            .send(record)
            .map_err(|(error, _)| super::errors::code(&error))
    }

    /// Sends the queued records without waiting for `linger.ms`. This blocks the calling thread.
    ///
    /// librdkafka ignores `linger.ms` only while a call to `rd_kafka_flush` is running. The `flush`
    /// of the rdkafka crate makes that call with a timeout of zero, so it returns before the broker
    /// threads have noticed. This calls the C function directly instead.
    #[allow(unsafe_code)]
    pub fn flush(&self) {
        // SAFETY: the handle lives as long as `self`, and librdkafka's calls are thread-safe.
        unsafe { bindings::rd_kafka_flush(self.inner().client().native_ptr(), FLUSH_MILLIS) };
    }

    /// Runs `queue` while librdkafka takes nothing from the partition's queue, so that it then finds
    /// all of the new records at once. `queue` is told whether that worked: a partition that the
    /// producer does not know yet cannot be paused.
    ///
    /// The rdkafka crate offers pausing only for consumers, so this calls the C functions.
    #[allow(unsafe_code)]
    pub fn while_paused(&self, topic: &str, partition: i32, queue: impl FnOnce(bool)) {
        let (client, mut list) = (
            self.inner().client().native_ptr(),
            TopicPartitionList::new(),
        );
        list.add_partition(topic, partition);
        // SAFETY: the handle and the list are alive, and librdkafka's calls are thread-safe.
        unsafe { bindings::rd_kafka_pause_partitions(client, list.ptr()) };
        queue(list.elements()[0].error().is_ok());
        // SAFETY: as above.
        unsafe {
            bindings::rd_kafka_resume_partitions(client, list.ptr());
            // Resuming wakes no broker thread. A flush does, and with no timeout it returns at once.
            bindings::rd_kafka_flush(client, 0);
        }
    }

    /// Fails every record that has not been confirmed.
    pub fn purge(&self) {
        let everything = PurgeConfig::default().queue().inflight();
        self.inner().purge(everything.non_blocking());
    }

    /// How many partitions the topic has. This blocks the thread for up to `time_limit`.
    #[cfg(feature = "schema-registry")]
    pub fn partitions(&self, topic: &str, time_limit: Duration) -> Result<i32, RDKafkaErrorCode> {
        let metadata = self
            .inner()
            .client()
            .fetch_metadata(Some(topic), time_limit);
        let metadata = metadata.map_err(|error| super::errors::code(&error))?;
        let topic = metadata
            .topics()
            .first()
            .ok_or(RDKafkaErrorCode::UnknownTopic)?;
        match (topic.partitions().len(), topic.error()) {
            (0, error) => Err(error.map_or(RDKafkaErrorCode::UnknownTopic, Into::into)),
            (count, _) => Ok(count as i32),
        }
    }

    /// Makes a new producer ask for its producer id, without which it sends nothing. This blocks the
    /// thread.
    ///
    /// librdkafka tries that after each metadata response, and otherwise only every half second. The
    /// first response is too early, because it only names the brokers that can be asked.
    pub fn hasten(&self, topic: &str) {
        for _ in 0..2 {
            _ = self.inner().client().fetch_metadata(Some(topic), ID_TIMER);
        }
    }

    /// Whether a broker answers a metadata request. This blocks the thread for up to `time_limit`.
    pub fn reaches_cluster(&self, time_limit: Duration) -> bool {
        self.inner()
            .client()
            .fetch_metadata(None, time_limit)
            .is_ok()
    }
}

impl<C: Context> Drop for Producer<C> {
    /// The producer must stay open until every record has had its delivery report, which can take
    /// up to `message.timeout.ms`. Closing it then joins librdkafka's threads. Neither wait may
    /// stall the async runtime, so both happen on a new thread.
    fn drop(&mut self) {
        let producer = self.0.take();
        std::thread::spawn(move || {
            while producer
                .as_ref()
                .is_some_and(|producer| producer.in_flight_count() > 0)
            {
                std::thread::sleep(Duration::from_millis(50));
            }
        });
    }
}

pub struct Rebuilding<C: Context> {
    config: ClientConfig,
    context: C,
    current: Mutex<Option<Arc<Producer<C>>>>,
}

impl<C: Context> Rebuilding<C> {
    pub fn new(config: ClientConfig, context: C) -> Self {
        Rebuilding {
            config,
            context,
            current: Mutex::default(),
        }
    }

    pub fn get(&self) -> Result<Arc<Producer<C>>> {
        let mut current = self.current.lock().unwrap();
        if let Some(producer) = &*current {
            let Some((_, reason)) = producer.inner().client().fatal_error() else {
                return Ok(producer.clone());
            };
            tracing::warn!(reason, "building a new Kafka producer after a fatal error");
        }
        let producer = self
            .config
            .create_with_context(self.context.clone())
            .map_err(super::settings::explain)?;
        Ok(current.insert(Arc::new(Producer(Some(producer)))).clone())
    }

    /// Lets go of the current producer, so that the next call to `get` builds a new one.
    pub fn retire(&self) {
        self.current.lock().unwrap().take();
    }
}
