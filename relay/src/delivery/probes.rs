//! The small claims that stand in for the usual ones while a destination does not answer.
//!
//! Perhaps only the oldest keys are at fault. So one series of probes tries those, and another the
//! newest keys that were never tried. Each has one lease at a time, so slow failures leave calls free.

use std::sync::Arc;
use std::time::Instant;

use super::Courier;
use super::lease::Purpose;
use super::outage::LONGEST_PAUSE;

/// The size doubles after this many probes that failed quickly.
const PROBES_OF_ONE_SIZE: u32 = 4;
/// Finding the newest keys reads the whole queue, so it gets at most about a tenth of the time.
const REST: u32 = 10;

impl Courier {
    /// Probes with the oldest keys whenever the destination is down. Returns when the relay stops.
    pub(super) async fn probe_oldest(self: Arc<Self>) {
        let mut quick_failures = 0;
        while self.await_probe(|| self.outage.is_down()).await {
            let started = Instant::now();
            self.probe(Purpose::ProbeOldest, self.probe_size(quick_failures)).await;
            let failed_quickly = self.outage.is_down() && started.elapsed() < LONGEST_PAUSE;
            quick_failures = if failed_quickly { quick_failures + 1 } else { 0 };
        }
    }

    /// Probes with the newest keys whenever the oldest are stuck. Returns when the relay stops.
    pub(super) async fn probe_newest(self: Arc<Self>) {
        let mut size = self.first_probe_size;
        while self.await_probe(|| self.outage.is_stuck()).await {
            // While they get through, follow them at once.
            while self.outage.is_stuck() && !self.relay.stopping.is_cancelled() {
                if !self.probe(Purpose::ProbeNewest, size).await {
                    size = self.first_probe_size;
                    break;
                }
                size = self.batch_size.min(size * 2);
            }
        }
    }

    /// Waits until a probe is due. False if the relay stops first.
    async fn await_probe(&self, is_needed: impl Fn() -> bool) -> bool {
        let due = async {
            loop {
                if !is_needed() {
                    self.outage.until_stuck().await;
                }
                tokio::time::sleep(self.outage.pause()).await;
                if is_needed() {
                    return;
                }
            }
        };
        self.relay.stopping.run_until_cancelled(due).await.is_some()
    }

    fn probe_size(&self, quick_failures: u32) -> usize {
        let doublings = if self.outage.is_certain() { 0 } else { (quick_failures / PROBES_OF_ONE_SIZE).min(10) };
        self.batch_size.min(self.first_probe_size << doublings)
    }

    /// Returns whether it found entries and delivered them all.
    async fn probe(self: &Arc<Self>, purpose: Purpose, size: usize) -> bool {
        let asked = Instant::now();
        let lease = self.claim(purpose, size).await.unwrap_or_else(|error| {
            tracing::warn!(destination = self.name, error = format!("{error:#}"), "cannot probe");
            None
        });
        let rest = asked.elapsed() * REST;
        let delivered = match lease {
            Some(lease) => lease.deliver().await,
            None => false,
        };
        if purpose == Purpose::ProbeNewest && !delivered {
            self.relay.stopping.run_until_cancelled(tokio::time::sleep(rest)).await;
        }
        delivered
    }
}
