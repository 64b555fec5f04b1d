//! Lets the health checks, which run on another thread, see whether the delivery thread hangs.

use std::time::{Duration, Instant};

use tokio::sync::watch;

const BEAT: Duration = Duration::from_secs(1);
/// The thread counts as hung after this long without a beat. That is far longer than any task
/// should run without yielding.
const HUNG_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Heartbeat(watch::Receiver<Instant>);

impl Heartbeat {
    /// Starts a heartbeat on the caller's runtime, so it must be called from the delivery thread.
    pub fn start() -> Self {
        let (beats, last) = watch::channel(Instant::now());
        tokio::spawn(async move {
            while beats.send(Instant::now()).is_ok() {
                tokio::time::sleep(BEAT).await;
            }
        });
        Heartbeat(last)
    }

    pub fn is_alive(&self) -> bool {
        self.0.borrow().elapsed() < HUNG_AFTER
    }
}
