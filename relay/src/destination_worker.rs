//! Runs the dispatcher for one destination of one database, and keeps what the dispatcher reports
//! for the metrics and the health checks.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_database::DestinationQueue;
use outbox_delivery::{Failure, Observer, Outcome, deliver};
use tokio_util::sync::CancellationToken;

use crate::metrics::DestinationMetrics;
use crate::sink_handle::SinkHandle;

pub struct DestinationWorker {
    pub metrics: DestinationMetrics,
    pub sink_handle: Arc<SinkHandle>,
    pub stopping: CancellationToken,
    queue: Arc<DestinationQueue>,
    /// Why the dispatcher's circuit breaker considers the destination down, if it does. The sink
    /// can also detect an outage on its own, so `outage_reason` checks both.
    unanswered: Mutex<Option<String>>,
}

impl DestinationWorker {
    pub fn new(
        queue: DestinationQueue,
        sink_handle: Arc<SinkHandle>,
        metrics: DestinationMetrics,
        stopping: CancellationToken,
    ) -> Self {
        DestinationWorker {
            metrics,
            sink_handle,
            stopping,
            queue: Arc::new(queue),
            unanswered: Mutex::default(),
        }
    }

    /// Delivers entries until `stopping` is cancelled and the leases are settled. Returns at once
    /// if the sink could not be opened.
    pub async fn deliver(&self) {
        let Ok((sink, limits)) = &self.sink_handle.opened else {
            return;
        };
        deliver(
            &self.queue.destination,
            self.queue.clone(),
            &**sink,
            limits.clone(),
            self.sink_handle.allowance.clone(),
            self,
            self.stopping.clone(),
        )
        .await
    }

    /// Why the destination is down, if it is.
    pub fn outage_reason(&self) -> Option<String> {
        let unanswered = self.unanswered.lock().unwrap().clone();
        match &self.sink_handle.opened {
            Ok((sink, _)) => unanswered.or_else(|| sink.unreachable()),
            Err(mistake) => Some(mistake.clone()),
        }
    }

    pub fn is_up(&self) -> bool {
        self.outage_reason().is_none() && !self.queue.is_missing()
    }
}

impl Observer for &DestinationWorker {
    fn delivered(&self, ages: &[Duration]) {
        self.metrics.delivered(ages);
    }

    fn nack(&self, outcome: Outcome, _: &Failure) {
        self.metrics.nack(outcome);
    }

    fn outage(&self, reason: Option<&str>) {
        *self.unanswered.lock().unwrap() = reason.map(String::from);
    }
}
