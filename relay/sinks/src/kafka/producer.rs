//! A producer that is built on first use, and again after a fatal error.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{Producer as _, ProducerContext, ThreadedProducer};

use super::record::{Record, Sent};

/// A flush ends as soon as everything is confirmed, or after this long.
const FLUSH_MILLIS: i32 = 5;

/// A producer context whose delivery callback gets each record's [`Sent`] back.
pub trait Context: ProducerContext<DeliveryOpaque = Box<Sent>> + Clone + 'static {}

pub struct Producer<C: Context>(Option<ThreadedProducer<C>>);

impl<C: Context> Producer<C> {
    fn inner(&self) -> &ThreadedProducer<C> {
        self.0.as_ref().expect("taken only when dropped")
    }

    pub fn send(&self, record: Record) -> Result<(), RDKafkaErrorCode> {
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
        unsafe {
            rdkafka::bindings::rd_kafka_flush(self.inner().client().native_ptr(), FLUSH_MILLIS)
        };
    }

    /// Whether a broker answers a metadata request. This blocks the thread for up to `patience`.
    pub fn reaches_cluster(&self, patience: Duration) -> bool {
        self.inner().client().fetch_metadata(None, patience).is_ok()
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
