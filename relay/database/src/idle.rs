//! The pool's idle connections. A server's connections are scarce, so idle ones are soon closed.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::connect::Connection;

const LIFE: Duration = Duration::from_secs(15);

/// Which idle connections a pool keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    None,
    ForAWhile,
    /// Like `ForAWhile`, but the most recently used connection stays for ever. So the first entry
    /// after a quiet hour need not wait for a new connection.
    One,
}

#[derive(Default)]
struct Stack {
    /// Longest idle first.
    connections: Vec<(Connection, Instant)>,
    /// The task that closes stale connections has been started.
    is_swept: bool,
}

pub struct Idle {
    stack: Arc<Mutex<Stack>>,
    keep: Keep,
}

impl Idle {
    pub fn new(keep: Keep) -> Self {
        Idle {
            stack: Arc::default(),
            keep,
        }
    }

    pub fn take(&self) -> Option<Connection> {
        let mut stack = self.stack.lock().unwrap();
        std::iter::from_fn(|| Some(stack.connections.pop()?.0))
            .find(|idle| !idle.client.is_closed())
    }

    pub fn put(&self, connection: Connection) {
        if self.keep == Keep::None {
            return connection.close();
        }
        let mut stack = self.stack.lock().unwrap();
        stack.connections.push((connection, Instant::now()));
        if !std::mem::replace(&mut stack.is_swept, true) {
            tokio::spawn(sweep(
                Arc::downgrade(&self.stack),
                usize::from(self.keep == Keep::One),
            ));
        }
    }

    pub fn clear(&self) {
        self.stack.lock().unwrap().connections.clear();
    }
}

/// Closes connections that have been idle for longer than `LIFE`, except for the newest `kept`.
async fn sweep(stack: Weak<Mutex<Stack>>, kept: usize) {
    loop {
        tokio::time::sleep(LIFE / 3).await;
        let Some(stack) = stack.upgrade() else { return };
        let connections = &mut stack.lock().unwrap().connections;
        let spare = connections.len().saturating_sub(kept);
        let stale = connections.extract_if(..spare, |(_, since)| since.elapsed() > LIFE);
        stale.for_each(|(connection, _)| connection.close());
    }
}
