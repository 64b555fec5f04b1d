//! A producer that is built on first use, and again after a fatal error.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message};
use tokio::sync::{Notify, oneshot};

/// A flush ends as soon as everything is confirmed, or after this long.
const FLUSH_MILLIS: i32 = 5;

pub type Delivery = Result<(), Refusal>;
pub type Record<'a> = BaseRecord<'a, str, [u8], Box<oneshot::Sender<Delivery>>>;

pub struct Refusal {
    pub code: RDKafkaErrorCode,
    /// Where the record was going, if it got that far.
    pub partition: Option<i32>,
}

impl From<RDKafkaErrorCode> for Refusal {
    fn from(code: RDKafkaErrorCode) -> Self {
        Refusal { code, partition: None }
    }
}

/// What librdkafka has said about the cluster, outside any one delivery.
#[derive(Default)]
pub struct Signals {
    pub last_error: Mutex<Option<String>>,
    pub all_brokers_down: Notify,
}

pub struct Context(Arc<Signals>);

impl ClientContext for Context {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message, "librdkafka");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown) => self.0.all_brokers_down.notify_one(),
            _ => *self.0.last_error.lock().unwrap() = Some(reason.into()),
        }
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = Box<oneshot::Sender<Delivery>>;

    fn delivery(&self, result: &DeliveryResult, waiting: Self::DeliveryOpaque) {
        _ = waiting.send(result.as_ref().map(drop).map_err(|(error, record)| Refusal {
            code: code(error),
            partition: Some(record.partition()).filter(|partition| *partition >= 0),
        }));
    }
}

fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}

pub struct Producer(Option<ThreadedProducer<Context>>);

impl Producer {
    fn inner(&self) -> &ThreadedProducer<Context> {
        self.0.as_ref().expect("taken only when dropped")
    }

    /// Queues the record at once, so records go out in the order of the calls.
    pub fn send(&self, record: Record) -> Delivery {
        self.inner().send(record).map_err(|(error, _)| code(&error).into())
    }

    /// Sends what is queued without lingering. Blocks.
    ///
    /// rdkafka's own `flush` ends each native call at once, before the sending threads have noticed it.
    #[allow(unsafe_code)]
    pub fn flush(&self) {
        // SAFETY: the handle lives as long as `self`, and librdkafka's calls are thread-safe.
        unsafe { rdkafka::bindings::rd_kafka_flush(self.inner().client().native_ptr(), FLUSH_MILLIS) };
    }

    /// Blocks.
    pub fn reaches_cluster(&self, patience: Duration) -> bool {
        self.inner().client().fetch_metadata(None, patience).is_ok()
    }
}

impl Drop for Producer {
    /// Closing purges what is queued and joins threads, which must not stall the runtime.
    fn drop(&mut self) {
        let producer = self.0.take();
        std::thread::spawn(move || drop(producer));
    }
}

pub struct Rebuilding {
    config: ClientConfig,
    signals: Arc<Signals>,
    current: Mutex<Option<Arc<Producer>>>,
}

impl Rebuilding {
    pub fn new(config: ClientConfig, signals: &Arc<Signals>) -> Self {
        Rebuilding { config, signals: signals.clone(), current: Mutex::default() }
    }

    pub fn get(&self) -> Result<Arc<Producer>> {
        let mut current = self.current.lock().unwrap();
        if let Some(producer) = &*current {
            let Some((_, reason)) = producer.inner().client().fatal_error() else { return Ok(producer.clone()) };
            tracing::warn!(reason, "building a new Kafka producer after a fatal error");
        }
        let producer =
            self.config.create_with_context(Context(self.signals.clone())).map_err(super::settings::explain)?;
        Ok(current.insert(Arc::new(Producer(Some(producer)))).clone())
    }

    /// Gives that producer no more records. It closes once its last user lets go.
    pub fn retire(&self, producer: &Arc<Producer>) {
        self.current.lock().unwrap().take_if(|current| Arc::ptr_eq(current, producer));
    }
}
