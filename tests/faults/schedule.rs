//! The faults and maintenance operations, and the seeded order in which they hit the servers.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::prelude::*;
use tokio::task::block_in_place;

use super::world::World;
use crate::harness::{Link, Session, pause};

/// Longer than the lease.
const LONG: Duration = Duration::from_secs(3);
const SHORT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillRelay,
    FreezeRelay,
    CutDatabase,
    SilenceDatabase,
    CutEndpoint,
    SilenceEndpoint,
    KillBroker,
    RefuseFirstRequests,
    LoseKafkasAnswers,
    LoseEndpointsAnswers,
    CrashPostgres,
    FailOver,
    Repack,
    VacuumFull,
    Reindex,
    NewTopic,
    AddPartition,
    ChangeLimit,
}

use Fault::*;

/// Deals the faults like cards, so that even a short run meets every kind.
pub struct Schedule {
    random: StdRng,
    cards: Vec<Fault>,
    deck: Vec<Fault>,
    /// Faults that stay in effect while the next ones begin. Each has its end time, and the index
    /// of the relay or broker that it hit.
    lasting: Vec<(Instant, Fault, usize)>,
    pub counts: BTreeMap<Fault, usize>,
}

impl Schedule {
    pub fn new(seed: u64, world: &World) -> Self {
        let mut cards = [KillRelay, FreezeRelay, CutDatabase, SilenceDatabase].repeat(3);
        cards.extend([
            CutEndpoint,
            SilenceEndpoint,
            KillBroker,
            CrashPostgres,
            FailOver,
            VacuumFull,
            Reindex,
        ]);
        cards.extend([NewTopic, AddPartition, ChangeLimit, ChangeLimit]);
        cards.extend([LoseKafkasAnswers, LoseEndpointsAnswers]);
        cards.extend([RefuseFirstRequests; 3]);
        // Debian's PostgreSQL has pg_repack, and conda-forge's does not. The run's summary lists
        // the faults that were used.
        cards.extend(
            world
                .postgres
                .installation
                .has_extension("pg_repack")
                .then_some(Repack),
        );
        let random = StdRng::seed_from_u64(seed);
        Schedule {
            random,
            cards,
            deck: Vec::new(),
            lasting: Vec::new(),
            counts: BTreeMap::new(),
        }
    }

    pub fn struck(&self) -> usize {
        self.counts.values().sum()
    }

    pub async fn strike(&mut self, world: &mut World) -> Fault {
        if self.deck.is_empty() {
            self.deck = self.cards.clone();
            self.deck.shuffle(&mut self.random);
        }
        let (fault, n) = (self.deck.pop().unwrap(), self.random.random_range(0..3));
        *self.counts.entry(fault).or_default() += 1;
        begin(fault, n, world).await;
        let duration = if [
            CutDatabase,
            CutEndpoint,
            LoseKafkasAnswers,
            LoseEndpointsAnswers,
        ]
        .contains(&fault)
        {
            SHORT
        } else {
            LONG
        };
        self.lasting.push((Instant::now() + duration, fault, n));
        pause(self.random.random_range(500..1300)).await;
        self.end_those_due(world);
        fault
    }

    fn end_those_due(&mut self, world: &mut World) {
        for (_, fault, n) in self
            .lasting
            .extract_if(.., |(until, ..)| *until < Instant::now())
        {
            end(fault, n, world);
        }
    }
}

async fn begin(fault: Fault, n: usize, world: &mut World) {
    if [
        KillBroker,
        RefuseFirstRequests,
        NewTopic,
        AddPartition,
        ChangeLimit,
    ]
    .contains(&fault)
    {
        // Bring all brokers back first. New partitions need three brokers, and a second dead broker
        // would leave acknowledged records with only one copy.
        block_in_place(|| world.kafka.revive());
    }
    match fault {
        KillRelay => world.replace_relay(n),
        FreezeRelay => world.relays[n].0.signal(Signal::SIGSTOP),
        CutDatabase => world.relays[n].1.set(Link::Cut),
        SilenceDatabase => world.relays[n].1.set(Link::Silent),
        CutEndpoint => world.set_http_links(Link::Cut),
        SilenceEndpoint => world.set_http_links(Link::Silent),
        KillBroker => world.kafka.kill(n),
        RefuseFirstRequests => {
            world
                .kafka_faults
                .refuses_first_requests
                .store(true, SeqCst);
            // A broker accepts any sequence number from a producer that it does not know, so a
            // refused first request could reorder records. A new topic makes every producer unknown
            // on its partitions, and a restarted relay's producer is unknown everywhere.
            world.add_topic().await;
            world.replace_relay(n);
        }
        LoseKafkasAnswers => world.kafka_faults.loses_answers.store(true, SeqCst),
        LoseEndpointsAnswers => world.set_http_links(Link::OneWay),
        CrashPostgres => block_in_place(|| world.postgres.restart()),
        FailOver => world.postgres.fail_over().await,
        Repack => repack(world).await,
        VacuumFull => on_each_table("VACUUM FULL", world).await,
        Reindex if n == 0 => on_each_table("REINDEX TABLE", world).await,
        Reindex => on_each_table("REINDEX TABLE CONCURRENTLY", world).await,
        NewTopic => world.add_topic().await,
        AddPartition => world.add_partition().await,
        ChangeLimit => world.change_limit().await,
    }
}

fn end(fault: Fault, n: usize, world: &mut World) {
    match fault {
        FreezeRelay => world.relays[n].0.signal(Signal::SIGCONT),
        CutDatabase | SilenceDatabase => world.relays[n].1.set(Link::Up),
        CutEndpoint | SilenceEndpoint | LoseEndpointsAnswers => world.set_http_links(Link::Up),
        RefuseFirstRequests => world
            .kafka_faults
            .refuses_first_requests
            .store(false, SeqCst),
        LoseKafkasAnswers => world.kafka_faults.loses_answers.store(false, SeqCst),
        KillBroker => world.kafka.launch(),
        _ => {}
    }
}

/// The tables to run maintenance on. Each table costs a wait for the running transactions, so the
/// tables that the run leaves empty are skipped.
async fn tables_in_use(world: &World) -> Vec<String> {
    let sql = "SELECT oid::regclass FROM pg_class
               WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
                 AND (pg_relation_size(oid) > 0 OR relname IN ('_ready', '_lease'))";
    let tables = Session::connect(&world.url).await.sql(sql).await;
    tables.split(' ').map(String::from).collect()
}

async fn on_each_table(command: &str, world: &World) {
    let administrator = Session::connect(&world.url).await;
    for table in tables_in_use(world).await {
        administrator.sql(&format!("{command} {table}")).await;
    }
}

async fn repack(world: &World) {
    let database = world.url.rsplit('/').next().unwrap();
    let tables = tables_in_use(world).await;
    world.postgres.repack(database, &tables).await;
}
