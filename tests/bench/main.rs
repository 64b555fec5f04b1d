//! `make bench`: the outbox beside its peers. `docs/performance.md` describes the method.

mod console;
mod database;
mod endpoints;
mod fan_out;
mod growth;
mod idle;
mod kafka;
mod latency;
mod load;
mod order;
mod producer;
mod recovery;
mod report;
mod scale;
mod senders;
mod sinks;
mod soak;
mod stores;

use clap::Parser;
use outbox_tests::harness::{Build, Postgres, target};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Commits,
    Order,
    Growth,
    FanOut,
    Claims,
    LastRelease,
    Wal,
    Burdens,
    SqlBurdens,
    Recovery,
    Drain,
    HotKey,
    Relays,
    Expired,
    Traces,
    BatchSizes,
    Latency,
    Load,
    Idle,
    Sinks,
    Destinations,
    Databases,
    Endpoints,
    Console,
    Soak,
}

#[derive(Parser)]
pub struct Plan {
    /// One round at a twentieth of the size: shows that it all runs, and little more
    #[arg(long)]
    quick: bool,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Run these parts only
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

impl Plan {
    fn size(&self, full: usize) -> usize {
        if self.quick { full.div_ceil(20) } else { full }
    }

    /// Every contender once in each round, and a different one first each time.
    fn turns<T: Copy>(&self, contenders: &[T]) -> Vec<T> {
        let rounds = if self.quick { 1 } else { self.rounds };
        (0..rounds)
            .flat_map(|round| {
                contenders
                    .iter()
                    .cycle()
                    .skip(round)
                    .take(contenders.len())
                    .copied()
            })
            .collect()
    }

    fn wants(&self, part: Part) -> bool {
        self.only.is_empty() || self.only.contains(&part)
    }
}

/// Durable, and sized so that no checkpoint falls into a measurement.
const SETTINGS: &str =
    "fsync = on\nshared_buffers = 2GB\nmax_wal_size = 16GB\ncheckpoint_timeout = 1h";

fn server(more: &str) -> Postgres {
    Postgres::start(&format!("{SETTINGS}\n{more}"))
}

fn server_with_last_release() -> Postgres {
    let mut postgres = Postgres::with_library_of(Build::LAST_RELEASE);
    postgres.configure(SETTINGS);
    postgres.restart();
    postgres
}

#[tokio::main]
async fn main() {
    let (plan, mut report) = (Plan::parse(), report::Report::default());
    if plan.wants(Part::Commits) {
        database::commits(&plan, &mut report).await;
    }
    if plan.wants(Part::Order) {
        order::compare(&plan, &mut report).await;
    }
    if plan.wants(Part::Growth) {
        growth::compare(&plan, &mut report).await;
    }
    if plan.wants(Part::FanOut) {
        fan_out::compare(&plan, &mut report).await;
    }
    if plan.wants(Part::Claims) {
        database::claims(&plan, &mut report).await;
    }
    if plan.wants(Part::LastRelease) {
        database::claims_beside_last_release(&plan, &mut report).await;
    }
    if plan.wants(Part::Wal) {
        database::wal(&plan, &mut report).await;
    }
    if plan.wants(Part::Burdens) {
        database::burdens(&plan, stores::Store::Outbox, &mut report).await;
    }
    if plan.wants(Part::SqlBurdens) {
        database::burdens(&plan, stores::Store::OutboxSql, &mut report).await;
    }
    if plan.wants(Part::Recovery) {
        recovery::compare(&plan, &mut report).await;
    }
    if [
        Part::Drain,
        Part::HotKey,
        Part::Latency,
        Part::Load,
        Part::Idle,
    ]
    .into_iter()
    .any(|part| plan.wants(part))
    {
        let stage = senders::Stage::start();
        kafka::warm_up(&plan, &stage).await;
        if plan.wants(Part::Drain) {
            kafka::drain(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::HotKey) {
            kafka::hot_key(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::Latency) {
            latency::compare(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::Load) {
            load::compare(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::Idle) {
            idle::compare(&plan, &stage, &mut report).await;
        }
    }
    if [Part::Relays, Part::Expired, Part::Traces, Part::BatchSizes]
        .into_iter()
        .any(|part| plan.wants(part))
    {
        let stage = senders::Stage::without_debezium(server(""));
        kafka::warm_up(&plan, &stage).await;
        if plan.wants(Part::Relays) {
            kafka::relays(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::Expired) {
            kafka::expired(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::Traces) {
            kafka::traces(&plan, &stage, &mut report).await;
        }
        if plan.wants(Part::BatchSizes) {
            kafka::batch_sizes(&plan, &stage, &mut report).await;
        }
    }
    if plan.wants(Part::Sinks) {
        sinks::compare(&plan, &mut report).await;
    }
    if plan.wants(Part::Destinations) {
        scale::destinations(&plan, &mut report).await;
    }
    if plan.wants(Part::Databases) {
        scale::databases(&plan, &mut report).await;
    }
    if plan.wants(Part::Endpoints) {
        endpoints::compare(&plan, &mut report).await;
    }
    if plan.wants(Part::Console) {
        console::pages(&plan, &mut report).await;
    }
    if plan.wants(Part::Soak) {
        soak::run(&plan, &mut report).await;
    }
    report.write(&target().join("bench"));
}
