//! The faults and maintenance operations, and the seeded order in which they hit the servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::prelude::*;
use tokio::task::{JoinHandle, block_in_place};

use super::Plan;
use super::maintenance::{on_each_table, repack};
use super::pace::Pace;
use super::world::World;
use crate::harness::{Link, pause};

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

const OF_RELAYS: [Fault; 4] = [KillRelay, FreezeRelay, CutDatabase, SilenceDatabase];
/// These need all brokers. New partitions need three, and a second dead broker would leave
/// acknowledged records with only one copy.
const AFTER_BROKERS_RETURN: [Fault; 5] = [
    KillBroker,
    RefuseFirstRequests,
    NewTopic,
    AddPartition,
    ChangeLimit,
];
/// These do not begin during maintenance, which would then fail.
const AFTER_MAINTENANCE: [Fault; 5] = [CrashPostgres, FailOver, Repack, VacuumFull, Reindex];

/// Deals the faults like cards, so that even a short run meets every kind.
pub struct Schedule {
    random: StdRng,
    mean_pause: u64,
    cards: Vec<Fault>,
    deck: Vec<Fault>,
    /// Faults that stay in effect while the next ones begin. Each has its end time, and the index
    /// of the relay or broker that it hit.
    lasting: Vec<(Instant, Fault, usize)>,
    maintenance: Option<JoinHandle<()>>,
    pace: Arc<Pace>,
    pub counts: BTreeMap<Fault, usize>,
}

impl Schedule {
    pub fn new(plan: &Plan, world: &World, pace: Arc<Pace>) -> Self {
        let mut cards = OF_RELAYS.repeat(3);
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
        let random = StdRng::seed_from_u64(plan.seed);
        Schedule {
            random,
            mean_pause: plan.pause,
            cards,
            deck: Vec::new(),
            lasting: Vec::new(),
            maintenance: None,
            pace,
            counts: BTreeMap::new(),
        }
    }

    pub fn struck(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn has_used_every_kind(&self) -> bool {
        self.cards.iter().all(|card| self.counts.contains_key(card))
    }

    /// Waits for the maintenance that is running, and panics if that has failed.
    pub async fn end_maintenance(&mut self) {
        if let Some(maintenance) = self.maintenance.take() {
            maintenance.await.unwrap();
        }
    }

    /// The next card that can be played now. If the deck has none, it is any card that can.
    async fn draw(&mut self, world: &World) -> Fault {
        if self
            .maintenance
            .as_ref()
            .is_some_and(JoinHandle::is_finished)
        {
            self.end_maintenance().await;
        }
        if self.deck.is_empty() {
            self.deck = self.cards.clone();
            self.deck.shuffle(&mut self.random);
        }
        let has_all_brokers = world.kafka.is_every_node_listening();
        let can_begin = |card: &Fault| {
            (self.maintenance.is_none() || !AFTER_MAINTENANCE.contains(card))
                && (has_all_brokers || !AFTER_BROKERS_RETURN.contains(card))
        };
        match self.deck.iter().rposition(can_begin) {
            Some(place) => self.deck.remove(place),
            None => self
                .cards
                .iter()
                .copied()
                .filter(can_begin)
                .choose(&mut self.random)
                .unwrap(),
        }
    }

    pub async fn strike(&mut self, world: &mut World) -> Fault {
        let (fault, n) = (self.draw(world).await, self.random.random_range(0..3));
        *self.counts.entry(fault).or_default() += 1;
        match fault {
            Repack => self.maintenance = Some(repack(world, self.pace.clone())),
            VacuumFull => self.maintenance = Some(on_each_table("VACUUM FULL", world)),
            Reindex if n == 0 => self.maintenance = Some(on_each_table("REINDEX TABLE", world)),
            Reindex => self.maintenance = Some(on_each_table("REINDEX TABLE CONCURRENTLY", world)),
            _ => begin(fault, n, world).await,
        }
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
        let millis = self.random.random_range(0..=2 * self.mean_pause);
        let next_fault = Instant::now() + Duration::from_millis(millis);
        while Instant::now() < next_fault {
            pause(50).await;
            self.end_those_due(world);
        }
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
    if AFTER_BROKERS_RETURN.contains(&fault) {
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
        Repack | VacuumFull | Reindex => unreachable!("maintenance runs in the background"),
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
