//! Shows from another thread whether delivery's thread is still running its tasks.

use std::time::{Duration, Instant};

use tokio::sync::watch;

const BEAT: Duration = Duration::from_secs(1);
/// Far longer than any task keeps the thread to itself.
const HUNG_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Heartbeat(watch::Receiver<Instant>);

impl Heartbeat {
    /// Of the thread that calls this.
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
