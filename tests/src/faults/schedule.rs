//! The servers of the fault run, and what happens to them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::prelude::*;
use tokio::task::block_in_place;

use crate::harness::{Db, Endpoint, Kafka, KafkaOptions, Link, Postgres, Proxy, Relay, pause};

/// Longer than the lease.
const LONG: Duration = Duration::from_secs(3);

pub struct World {
    pub url: String,
    pub topic: String,
    relays: Vec<(Relay, Proxy)>,
    settings: String,
    to_endpoint: Proxy,
    pub kafka: Kafka,
    pub postgres: Postgres,
}

impl World {
    pub async fn start(endpoint: &Endpoint) -> Self {
        let (postgres, kafka) =
            block_in_place(|| (Postgres::start(""), Kafka::start(KafkaOptions { brokers: 3, ..Default::default() })));
        let (db, topic, to_endpoint) = (Db::on(&postgres).await, kafka.topic().await, Proxy::to(endpoint.port).await);
        // So strict that an outage which cost attempts would block something.
        db.sql(
            "CREATE TABLE business (first bigint PRIMARY KEY); SELECT outbox.create_destination('hooks');
             SELECT outbox.configure(destination, lease => '2 s', block_after_attempts => 5, retry_delay => '100 ms',
                                     retention => '20 s') FROM outbox.destinations",
        )
        .await;
        let settings = format!(
            "database_timeout = '2s'\ndestinations.default.kafka = {{ brokers = '{}', timeout = '2s' }}\n\
             destinations.hooks.http = {{ url = 'http://127.0.0.1:{}', timeout = '2s' }}",
            kafka.brokers, to_endpoint.port
        );
        let mut world =
            World { url: db.url.clone(), topic, relays: Vec::new(), settings, to_endpoint, kafka, postgres };
        for _ in 0..3 {
            let proxy = Proxy::to(world.postgres.port).await;
            world.relays.push((world.relay(&proxy), proxy));
        }
        world
    }

    fn relay(&self, proxy: &Proxy) -> Relay {
        Relay::spawn(&proxy.reroute(&self.url), &self.settings, &[])
    }

    fn restore(&self, fault: &str, relay: usize) {
        match fault {
            "freeze a relay" => self.relays[relay].0.signal(Signal::SIGCONT),
            "cut the database" | "silence the database" => self.relays[relay].1.set(Link::Up),
            _ => self.to_endpoint.set(Link::Up),
        }
    }

    pub fn mend(&mut self) {
        self.to_endpoint.set(Link::Up);
        for (relay, proxy) in &mut self.relays {
            assert!(relay.status().is_none(), "a relay ended by itself");
            relay.signal(Signal::SIGCONT);
            proxy.set(Link::Up);
        }
        block_in_place(|| self.kafka.revive());
    }
}

/// Deals the faults like cards, so that even a short run meets every kind.
pub struct Schedule {
    random: StdRng,
    deck: Vec<&'static str>,
    /// Faults that go on while the next ones strike.
    lasting: Vec<(Instant, &'static str, usize)>,
    pub counts: BTreeMap<&'static str, usize>,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Schedule { random: StdRng::seed_from_u64(seed), deck: Vec::new(), lasting: Vec::new(), counts: BTreeMap::new() }
    }

    pub async fn strike(&mut self, world: &mut World) -> &'static str {
        if self.deck.is_empty() {
            self.deck = vec!["crash PostgreSQL", "kill a broker", "cut the endpoint", "silence the endpoint"];
            self.deck.extend(["kill a relay", "freeze a relay", "cut the database", "silence the database"].repeat(3));
            self.deck.shuffle(&mut self.random);
        }
        let (fault, n) = (self.deck.pop().unwrap(), self.random.random_range(0..3));
        *self.counts.entry(fault).or_default() += 1;
        match fault {
            "crash PostgreSQL" => block_in_place(|| world.postgres.restart()),
            "kill a broker" => {
                // The one before is back by now, so no acknowledged record is ever down to one copy.
                block_in_place(|| world.kafka.revive());
                world.kafka.kill(n);
                self.lasting.push((Instant::now() + LONG, fault, n));
            }
            "kill a relay" => {
                assert!(world.relays[n].0.status().is_none(), "a relay ended by itself");
                world.relays[n].0 = world.relay(&world.relays[n].1);
            }
            _ => {
                let link = if fault.starts_with("cut") { Link::Cut } else { Link::Silent };
                match fault {
                    "freeze a relay" => world.relays[n].0.signal(Signal::SIGSTOP),
                    "cut the database" | "silence the database" => world.relays[n].1.set(link),
                    _ => world.to_endpoint.set(link),
                }
                self.lasting.push((Instant::now() + if link == Link::Cut { LONG / 6 } else { LONG }, fault, n));
            }
        }
        pause(self.random.random_range(500..1300)).await;
        for (_, fault, n) in self.lasting.extract_if(.., |(until, ..)| *until < Instant::now()) {
            match fault {
                "kill a broker" => world.kafka.launch(),
                _ => world.restore(fault, n),
            }
        }
        fault
    }
}
