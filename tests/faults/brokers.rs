//! The fault run for NATS, RabbitMQ and SQS: one broker, two relays and one writer.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use nix::sys::signal::Signal;
use rand::prelude::*;
use tokio::task::block_in_place;

use super::writer::assert_is_from_a_crash;
use super::{Pace, Plan, backlog};
use crate::harness::brokers::Measured;
use crate::harness::checker::{Checker, number_in};
use crate::harness::{Db, Link, Postgres, Proxy, Relay, Session, eventually, pause};

const TOPIC: &str = "events";
/// Longer than the lease and the sink's timeout.
const LONG_MILLIS: u64 = 3000;
const ENTRIES_IN_A_TRANSACTION: usize = 100;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillRelay,
    FreezeRelay,
    CutBroker,
    SilenceBroker,
    LoseAnswers,
    FillTopic,
    CrashBroker,
    CrashPostgres,
}

use Fault::*;

struct World<B> {
    relays: Vec<Relay>,
    url: String,
    settings: String,
    to_broker: Proxy,
    broker: B,
    postgres: Postgres,
}

impl<B: Measured> World<B> {
    async fn start() -> Self {
        let (postgres, mut broker) = (block_in_place(|| Postgres::start("")), B::start().await);
        broker.open(TOPIC).await;
        let (db, to_broker) = (Db::on(&postgres).await, Proxy::to(broker.port()).await);
        // Few attempts are allowed, so an outage that wrongly cost attempts would block an entry.
        db.configure("lease => '2 s', block_after_attempts => 5, retry_delay => '100 ms'")
            .await;
        let [direct, proxied] = [broker.port(), to_broker.port].map(|port| format!(":{port}"));
        let settings = broker.settings().replace(&direct, &proxied) + "timeout = '2s'";
        World {
            relays: (0..2)
                .map(|_| Relay::spawn(&db.url, &settings, &[]))
                .collect(),
            url: db.url,
            settings,
            to_broker,
            broker,
            postgres,
        }
    }

    /// Leaves the topic room for only half of the entries that the writer is about to be allowed.
    async fn limit_topic(&self, pace: &Pace, entries: usize) {
        // A limit below the topic's size would remove messages, and more may be on their way.
        let stored = self.broker.count(TOPIC).await.max(pace.share.load(SeqCst));
        let limit = stored + ENTRIES_IN_A_TRANSACTION.max(entries / 2);
        self.broker.limit(TOPIC, Some(limit)).await;
    }

    async fn strike(&mut self, fault: Fault, relay: usize) {
        match fault {
            KillRelay => self.relays[relay] = Relay::spawn(&self.url, &self.settings, &[]),
            FreezeRelay => {
                self.relays[relay].signal(Signal::SIGSTOP);
                pause(LONG_MILLIS).await;
                self.relays[relay].signal(Signal::SIGCONT);
            }
            CutBroker => self.interrupt(Link::Cut, 500).await,
            SilenceBroker => self.interrupt(Link::Silent, LONG_MILLIS).await,
            LoseAnswers => self.interrupt(Link::OneWay, 500).await,
            FillTopic => {
                pause(LONG_MILLIS).await;
                self.broker.limit(TOPIC, None).await;
            }
            CrashBroker => self.broker.restart().await,
            CrashPostgres => block_in_place(|| self.postgres.restart()),
        }
    }

    async fn interrupt(&self, link: Link, millis: u64) {
        self.to_broker.set(link);
        pause(millis).await;
        self.to_broker.set(Link::Up);
    }
}

/// Enqueues the numbers from 1 upwards. A crash can hide whether a transaction has committed, so the
/// writer then repeats it, and the checker may see its numbers as repeats.
async fn write(url: String, pace: Arc<Pace>) {
    let mut session = Session::reconnect(&url).await;
    while !pace.finished.load(SeqCst) {
        pause(20).await;
        if !pace.allows_more() {
            continue;
        }
        let committed = pace.committed.load(SeqCst);
        let enqueue = format!(
            "SELECT count(outbox.enqueue('{TOPIC}', to_jsonb(n), 'k' || n % 199))
             FROM generate_series({committed} + 1, {committed} + {ENTRIES_IN_A_TRANSACTION}) n"
        );
        while let Err(error) = session.attempt(&enqueue).await {
            assert_is_from_a_crash(&error);
            session = Session::reconnect(&url).await;
        }
        pace.committed.fetch_add(ENTRIES_IN_A_TRANSACTION, SeqCst);
    }
}

/// Runs the plan. Panics if a guarantee was broken, and otherwise returns a summary.
pub async fn run<B: Measured>(plan: &Plan) -> String {
    let mut world = World::<B>::start().await;
    let mut random = StdRng::seed_from_u64(plan.seed);
    let mut faults = vec![
        KillRelay,
        FreezeRelay,
        CutBroker,
        SilenceBroker,
        LoseAnswers,
        CrashPostgres,
    ];
    faults.extend(B::KEEPS_MESSAGES_IN_A_CRASH.then_some(CrashBroker));
    faults.extend(B::HAS_A_LIMIT.then_some(FillTopic));

    let pace = Arc::<Pace>::default();
    let writer = tokio::spawn(write(world.url.clone(), pace.clone()));
    let mut struck = 0;
    while !pace.has_fulfilled(plan, struck) {
        assert!(!writer.is_finished(), "the writer failed");
        if struck % faults.len() == 0 {
            faults.shuffle(&mut random);
        }
        let fault = faults[struck % faults.len()];
        if let FillTopic = fault {
            world.limit_topic(&pace, plan.entries / plan.faults).await;
        }
        pace.prepare_for_fault(plan, struck);
        // The pause is short, so that the fault falls among the sends of the new entries.
        pause(random.random_range(50..400)).await;
        world.strike(fault, random.random_range(0..2)).await;
        struck += 1;
        eprintln!(
            "fault {struck}: {fault:?}; {} entries so far",
            pace.committed.load(SeqCst)
        );
    }
    pace.finished.store(true, SeqCst);
    writer.await.unwrap();

    let session = Session::reconnect(&world.url).await;
    // A slow broker may need minutes for its backlog, so the run fails only if that stops shrinking.
    let mut left = session.number(backlog::COUNT).await;
    while left > 0 {
        let fewer = async || Some(session.number(backlog::COUNT).await).filter(|now| *now < left);
        left = eventually("a smaller backlog", fewer).await;
        pause(500).await;
    }
    session.expect("SELECT id FROM outbox.blocked", "").await;
    session.expect("SELECT * FROM outbox.check()", "").await;
    let mut checker = Checker::default();
    for record in world.broker.arrivals(TOPIC).await {
        let key = record.key.as_deref().unwrap();
        checker.arrive(key.as_bytes(), number_in(record.text().as_bytes()));
    }
    let committed = pace.committed.load(SeqCst);
    let repeats = checker.judge(1..=committed as u64).assert_clean();
    format!(
        "{}, seed {}: {committed} entries and {struck} faults; none lost, none out of order, none blocked; {repeats} repeats",
        B::NAME,
        plan.seed,
    )
}
