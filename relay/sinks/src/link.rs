//! A connection to NATS or RabbitMQ that is replaced when it breaks.
//!
//! The client libraries could reconnect on their own. But they would buffer messages while
//! disconnected and send them later, whatever had happened to the entries in the meantime.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use outbox_delivery::{Failure, FailureKind};
use tokio_util::task::AbortOnDropHandle;

/// How long a failure to connect is cached. Without this, each send that was waiting for the
/// connection would make its own attempt, one after another.
const FAILURE_LIFE: Duration = Duration::from_millis(500);
const WATCH: Duration = Duration::from_secs(1);

pub trait Broker: Send + Sync + 'static {
    type Connection: Send + Sync;
    const NAME: &str;

    fn connect(&self) -> impl Future<Output = Result<Self::Connection>> + Send;
    fn is_open(connection: &Self::Connection) -> bool;

    /// Why the broker is refusing messages although the connection is open, if it is.
    fn objection(_: &Self::Connection) -> Option<&'static str> {
        None
    }
}

pub struct Link<B: Broker> {
    pub broker: B,
    pub timeout: Duration,
    connection: tokio::sync::Mutex<Option<Arc<B::Connection>>>,
    failure: Mutex<Option<(String, Instant)>>,
}

impl<B: Broker> Link<B> {
    pub fn new(broker: B, timeout: Duration) -> Arc<Self> {
        Arc::new(Link {
            broker,
            timeout,
            connection: Default::default(),
            failure: Mutex::default(),
        })
    }

    /// Starts a task that checks the connection regularly, so that [`Self::unreachable`] stays up
    /// to date while nothing is being sent.
    pub fn watch(self: &Arc<Self>) -> AbortOnDropHandle<()> {
        let link = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                _ = link.get().await;
                tokio::time::sleep(WATCH).await;
            }
        }))
    }

    pub fn unreachable(&self) -> Option<String> {
        Some(self.failure.lock().unwrap().as_ref()?.0.clone())
    }

    pub async fn get(&self) -> Result<Arc<B::Connection>, Failure> {
        let mut connection = self.connection.lock().await;
        connection.take_if(|connection| !B::is_open(connection));
        if let Some(connection) = &*connection {
            if let Some(objection) = B::objection(connection) {
                return Err(self.note_failure(objection.into()));
            }
            self.failure.lock().unwrap().take();
            return Ok(connection.clone());
        }
        if let Some((reason, at)) = &*self.failure.lock().unwrap()
            && at.elapsed() < FAILURE_LIFE
        {
            return Err(FailureKind::Outage.because(reason));
        }
        let time_limit = self.timeout / 2;
        let reason = match tokio::time::timeout(time_limit, self.broker.connect()).await {
            Ok(Ok(made)) => {
                self.failure.lock().unwrap().take();
                return Ok(connection.insert(Arc::new(made)).clone());
            }
            Ok(Err(error)) => format!("{}: cannot connect: {error}", B::NAME),
            Err(_) => format!("{}: no answer within {time_limit:?}", B::NAME),
        };
        Err(self.note_failure(reason))
    }

    fn note_failure(&self, reason: String) -> Failure {
        if self
            .failure
            .lock()
            .unwrap()
            .replace((reason.clone(), Instant::now()))
            .is_none()
        {
            tracing::warn!(reason, "{} is out of reach", B::NAME);
        }
        FailureKind::Outage.because(reason)
    }
}
