//! Runs the dispatcher for one destination of one database, and keeps what the dispatcher reports
//! for the metrics and the health checks.

use std::sync::{Arc, Mutex};

use outbox_database::DestinationQueue;
use outbox_delivery::{Delivered, Entry, Failure, Nack, Observer, deliver};
use tokio_util::sync::CancellationToken;

use crate::metrics::DestinationMetrics;
use crate::sink_handle::SinkHandle;
use crate::traces::Spans;

pub struct DestinationWorker {
    pub metrics: DestinationMetrics,
    pub sink_handle: Arc<SinkHandle>,
    pub stopping: CancellationToken,
    queue: Arc<DestinationQueue>,
    spans: Spans,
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
            spans: Spans::default(),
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
    fn claimed(&self, entries: &[Entry]) {
        self.spans
            .begin(entries, &self.queue.destination, self.sink_handle.system());
    }

    fn delivered(&self, entries: &[Delivered]) {
        self.metrics.delivered(entries);
        self.spans.end(entries);
    }

    fn nack(&self, nack: &Nack, failure: &Failure) {
        self.metrics.nack(nack.outcome);
        self.spans.note_failure(nack, failure);
    }

    fn outage(&self, reason: Option<&str>) {
        *self.unanswered.lock().unwrap() = reason.map(String::from);
    }
}
