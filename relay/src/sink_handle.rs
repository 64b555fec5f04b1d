//! A destination's sink and limits, which all databases share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use outbox_config::{Config, Destination, Target, stamp};
use outbox_delivery::{Allowance, Limits, Sink};

use crate::printing::StdoutSink;

pub struct SinkHandle {
    settings: Destination,
    /// A hash of the secret and certificate files, taken when the sink was opened.
    stamp: u64,
    shutdown_timeout: Duration,
    /// The sink and its limits, or the reason why it could not be opened. Such an error takes down
    /// only this destination.
    pub opened: Result<(Arc<dyn Sink>, Limits), String>,
    pub allowance: Arc<Allowance>,
}

pub type SinkHandles = BTreeMap<String, Arc<SinkHandle>>;

impl SinkHandle {
    /// Opens the destination's sink. If neither its settings nor its files have changed, this
    /// returns `former` instead.
    pub fn open(config: &Config, name: &str, former: Option<&Arc<SinkHandle>>) -> Arc<Self> {
        let settings = &config.destinations[name];
        let stamp = stamp(settings.files());
        let is_current = |former: &&Arc<SinkHandle>| {
            (&former.settings, former.stamp, former.shutdown_timeout)
                == (settings, stamp, config.shutdown_timeout)
        };
        if let Some(former) = former.filter(is_current) {
            return former.clone();
        }
        let sink: Result<Arc<dyn Sink>> = match settings.target() {
            Ok(Target::Stdout) => Ok(Arc::new(StdoutSink::start())),
            _ => outbox_sinks::open(name, settings),
        };
        let opened = sink.and_then(|sink| Ok((sink, limits(settings, config.shutdown_timeout)?)));
        Arc::new(SinkHandle {
            settings: settings.clone(),
            stamp,
            shutdown_timeout: config.shutdown_timeout,
            opened: opened.map_err(|error| format!("{error:#}")),
            allowance: former
                .map(|former| former.allowance.clone())
                .unwrap_or_default(),
        })
    }

    /// The sink's kind, as OpenTelemetry's `messaging.system` names it.
    pub fn system(&self) -> &'static str {
        match self.settings.target() {
            Ok(Target::Kafka(_)) => "kafka",
            Ok(Target::Nats(_)) => "nats",
            Ok(Target::Amqp(_)) => "rabbitmq",
            Ok(Target::Sqs(_)) => "aws_sqs",
            Ok(Target::Stdout) => "stdout",
            Ok(Target::Http(_)) | Err(_) => "http",
        }
    }

    pub fn mistake(&self) -> Option<&str> {
        self.opened.as_ref().err().map(String::as_str)
    }
}

pub fn limits(destination: &Destination, shutdown_timeout: Duration) -> Result<Limits> {
    let batch_size = destination.batch_size();
    let (keys, concurrency, rate_limit) = match destination.target()? {
        Target::Http(http) => (2 * http.concurrency, http.concurrency, http.rate_limit),
        // Two leases keep a broker busy. A third would only use up the keys that a claim can take.
        _ => (batch_size + 16, usize::MAX, None),
    };
    let one_batch_at_a_time = !matches!(destination.target()?, Target::Http(_) | Target::Sqs(_));
    let spacing = rate_limit.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
    let bytes = destination.max_in_flight_bytes.as_u64() as usize;
    Ok(Limits {
        batch_size,
        keys,
        bytes,
        concurrency,
        spacing,
        one_batch_at_a_time,
        shutdown_timeout,
    })
}
