//! The fault run for NATS, RabbitMQ and SQS: one broker, two relays, and a backlog at each fault.

use nix::sys::signal::Signal;
use rand::prelude::*;
use tokio::task::block_in_place;

use super::Plan;
use crate::harness::brokers::Measured;
use crate::harness::checker::{Checker, number_in};
use crate::harness::{Db, Link, Postgres, Proxy, Relay, Session, pause};

const TOPIC: &str = "events";
/// Longer than the lease and the sink's timeout.
const LONG_MILLIS: u64 = 3000;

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

    /// Sets up the part of a fault that must exist before the round's entries are enqueued.
    async fn prepare(&self, fault: Fault, session: &Session, entries: usize) {
        if let FillTopic = fault {
            // A limit below the topic's current size would remove messages. So wait until nothing
            // is being sent before counting them.
            session.until_drained().await;
            let room_for_half = self.broker.count(TOPIC).await + entries.div_ceil(2);
            self.broker.limit(TOPIC, Some(room_for_half)).await;
        }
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

    let each = plan.entries.div_ceil(plan.faults);
    for round in 0..plan.faults {
        if round % faults.len() == 0 {
            faults.shuffle(&mut random);
        }
        let (first, last) = (round * each + 1, (round + 1) * each);
        let session = Session::reconnect(&world.url).await;
        let fault = faults[round % faults.len()];
        world.prepare(fault, &session, each).await;
        session
            .sql(&format!(
                "SELECT count(outbox.enqueue('{TOPIC}', to_jsonb(n), 'k' || n % 199))
                 FROM generate_series({first}, {last}) n"
            ))
            .await;
        // Inject the fault only after delivery of this round's entries has begun.
        let has_begun = format!(
            "SELECT count(*) > 0 FROM outbox.entries WHERE id >= currval('outbox._message_id_seq') - {each} + 1 AND status = 'done'"
        );
        session.until(&has_begun, "t").await;
        world.strike(fault, random.random_range(0..2)).await;
        eprintln!("fault {}: {fault:?}; {last} entries so far", round + 1);
    }

    let session = Session::reconnect(&world.url).await;
    session.until_drained().await;
    session.expect("SELECT id FROM outbox.blocked", "").await;
    session.expect("SELECT * FROM outbox.check()", "").await;
    let mut checker = Checker::default();
    for record in world.broker.arrivals(TOPIC).await {
        let key = record.key.as_deref().unwrap();
        checker.arrive(key.as_bytes(), number_in(record.text().as_bytes()));
    }
    let committed = plan.faults * each;
    let repeats = checker.judge(1..=committed as u64).assert_clean();
    format!(
        "{}, seed {}: {committed} entries and {} faults; none lost, none out of order, none blocked; {repeats} repeats",
        B::NAME,
        plan.seed,
        plan.faults
    )
}
