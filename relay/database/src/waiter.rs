//! Long-polls `outbox.wait` for any number of destinations, on a few connections.
//!
//! A destination cannot be added to a call that is already running. So when a destination becomes
//! idle and no running call covers it, a new call starts for all the idle destinations. The older
//! calls run until they return, and are not renewed.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_postgres::error::SqlState;
use tracing::Instrument;

use crate::error::sql_state;
use crate::pool::Database;

const CONNECTIONS: usize = 3;
/// How long one call waits. The commit of a prepared transaction causes no wake-up, so it may go
/// unnoticed until the call times out.
const TIMEOUT: Duration = Duration::from_secs(1);
/// The timeout of a call that takes the last free connection. It is short, so that a destination
/// that becomes idle meanwhile does not wait long for a connection.
const LAST_TIMEOUT: Duration = Duration::from_millis(20);
/// A call for more destinations than this costs the server more than delivering an entry does.
const MANY: usize = 32;
/// The pause after such a large call has found work. By its end, most of the destinations that the
/// call woke are idle again, and one new call covers them all.
const BETWEEN_LARGE_CALLS: Duration = Duration::from_millis(10);

type Request = (String, oneshot::Sender<()>);

pub struct Waiter {
    requests: mpsc::UnboundedSender<Request>,
}

impl Waiter {
    pub fn start(database: &Database) -> Self {
        let (requests, incoming) = mpsc::unbounded_channel();
        tokio::spawn(serve(database.beside(CONNECTIONS, TIMEOUT), incoming).in_current_span());
        Waiter { requests }
    }

    /// Returns when the destination may have work. It also returns when waiting has failed, and the
    /// next claim then reports the error.
    pub async fn wait(&self, destination: &str) {
        let (wake, woken) = oneshot::channel();
        _ = self.requests.send((destination.into(), wake));
        _ = woken.await;
    }
}

async fn serve(database: Database, mut incoming: mpsc::UnboundedReceiver<Request>) {
    let mut idle = HashMap::<String, oneshot::Sender<()>>::new();
    // How many running calls cover each destination.
    let mut covering = HashMap::<String, usize>::new();
    let mut calls = FuturesUnordered::new();
    let mut resting_until = None;
    loop {
        // Forget destinations whose dispatcher has stopped, as after a reload.
        idle.retain(|_, wake| !wake.is_closed());
        if calls.len() < CONNECTIONS
            && resting_until.is_none()
            && idle.keys().any(|name| !covering.contains_key(name))
        {
            let names: Vec<String> = idle.keys().cloned().collect();
            names
                .iter()
                .for_each(|name| *covering.entry(name.clone()).or_default() += 1);
            let (database, timeout) = (
                &database,
                if calls.len() + 1 == CONNECTIONS {
                    LAST_TIMEOUT
                } else {
                    TIMEOUT
                },
            );
            calls.push(async move {
                let working = database.wait(&names, timeout).await;
                // A destination that has just been removed is no trouble. Its next claim finds out.
                if let Err(error) = &working
                    && sql_state(error) != Some(&SqlState::UNDEFINED_OBJECT)
                {
                    tracing::warn!(error = format!("{error:#}"), "cannot wait for work");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                (working.unwrap_or_else(|_| names.clone()), names)
            });
        }
        tokio::select! {
            request = incoming.recv() => match request {
                Some((name, wake)) => _ = idle.insert(name, wake),
                None => return,
            },
            () = sleep_until(resting_until.unwrap_or_else(Instant::now)), if resting_until.is_some() => resting_until = None,
            Some((working, names)) = calls.next() => {
                if names.len() > MANY && !working.is_empty() {
                    resting_until.get_or_insert(Instant::now() + BETWEEN_LARGE_CALLS);
                }
                names.into_iter().for_each(|name| *covering.entry(name).or_default() -= 1);
                covering.retain(|_, calls| *calls > 0);
                working.iter().filter_map(|name| idle.remove(name)).for_each(|wake| _ = wake.send(()));
            }
        }
    }
}
