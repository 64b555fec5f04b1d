//! Writers that go on while something happens to the database, and the proof that it harmed nothing.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use outbox_tests::harness::checker::{Checker, number_in};
use outbox_tests::harness::*;

/// Delivers to `endpoint`, which sends each tenth entry round by the retry path.
pub struct Traffic<'a> {
    db: &'a Db,
    endpoint: Endpoint,
    /// For a relay that serves the destination `live`.
    pub settings: String,
    /// A writer tries once more after an error.
    pub retries: bool,
    stop: AtomicBool,
}

impl<'a> Traffic<'a> {
    pub async fn new(db: &'a Db) -> Self {
        db.sql("SELECT outbox.create_destination('live'), outbox.configure('live', retry_delay => '5 ms')").await;
        let is_refused = |call: &Call| {
            number_in(&call.body).is_multiple_of(10) && call.header("outbox-attempt") == "1"
        };
        let endpoint =
            Endpoint::with_status(move |call| if is_refused(call) { 500 } else { 200 }).await;
        let settings = format!("destinations.live.http.url = '{}'", endpoint.url);
        Traffic {
            db,
            endpoint,
            settings,
            retries: false,
            stop: AtomicBool::new(false),
        }
    }

    /// Waits for a few hundred more deliveries.
    pub async fn flows(&self) {
        let goal = self.endpoint.accepted().len() + 300;
        until("more deliveries", || self.endpoint.accepted().len() > goal).await
    }

    /// No enqueue may fail during `event`, and all must arrive in order.
    pub async fn survives(&self, event: impl Future<Output = ()>) {
        let event = async {
            self.flows().await;
            event.await;
            self.flows().await;
            self.stop.store(true, SeqCst);
        };
        let (steady, reconnecting, ()) = tokio::join!(
            self.write(1_000_000, None),
            self.write(2_000_000, Some(20)),
            event
        );
        self.db
            .until(
                "SELECT pending, blocked FROM outbox.stats WHERE destination = 'live'",
                "0|0",
            )
            .await;
        let mut checker = Checker::default();
        self.endpoint
            .accepted()
            .iter()
            .for_each(|call| checker.arrive(call.key().as_bytes(), number_in(&call.body)));
        checker
            .judge(steady.into_iter().chain(reconnecting))
            .assert_clean();
        self.db.expect("SELECT * FROM outbox.check()", "").await;
    }

    /// Commits ascending numbers on keys of its own, and returns them.
    async fn write(&self, first: u64, reconnect_every: Option<u64>) -> Vec<u64> {
        let (mut session, mut committed) = (self.db.session().await, Vec::new());
        for n in (first..first + 100_000).take_while(|_| !self.stop.load(SeqCst)) {
            if reconnect_every.is_some_and(|every| n % every == 0) {
                session = self.db.session().await;
            }
            let arguments = format!("'t', '{n}', '{first}-{}', idempotency_key => '{n}'", n % 51);
            let enqueue = format!("SELECT outbox.enqueue({arguments}, destination => 'live')");
            if !self.retries || session.attempt(&enqueue).await.is_err() {
                session.sql(&enqueue).await;
            }
            committed.push(n);
            pause(1).await;
        }
        committed
    }
}

/// Runs `event` while six writers call `replace` in transactions of 0.2 s, so that some transaction
/// is always running. They use this many idempotency keys. Returns the errors that they got.
pub async fn among_replacements(
    db: &Db,
    keys: usize,
    event: impl Future<Output = ()>,
) -> Vec<String> {
    let stop = AtomicBool::new(false);
    let write = async |writer: usize| {
        let session = db.session().await;
        let replace = format!(
            "SELECT outbox.replace('t', '1', 'k', idempotency_key => '{}'); SELECT pg_sleep(0.2)",
            writer % keys
        );
        pause(33 * writer as u64).await;
        let mut errors = Vec::new();
        while !stop.load(SeqCst) {
            errors.extend(session.attempt(&replace).await.err());
        }
        session.sql(&replace).await;
        errors
    };
    let event = async {
        db.until("SELECT count(*) > 6 FROM outbox.entries", "t")
            .await;
        event.await;
        stop.store(true, SeqCst);
    };
    let (errors, ()) = tokio::join!(futures_util::future::join_all((0..6).map(write)), event);
    db.expect("SELECT count(*) FROM outbox.pending", &keys.to_string())
        .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
    errors.concat()
}
