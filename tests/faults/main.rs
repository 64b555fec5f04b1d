//! The program that `make faults` runs.

use clap::Parser;
use outbox_tests::faults::{self, Plan, brokers};
use outbox_tests::harness::brokers::{Current, ElasticMq, FalseDuplicates, Nats, RabbitMq};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sink {
    /// A current server, with three replicas
    Nats,
    /// The same with a version that calls a refused message a duplicate
    FaultyNats,
    Amqp,
    Sqs,
}

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    plan: Plan,
    /// Deliver to this one, and not to Kafka and HTTP
    #[arg(long, conflicts_with_all = ["pause", "plain"])]
    sink: Option<Sink>,
}

#[tokio::main]
async fn main() {
    let Arguments { plan, sink } = Arguments::parse();
    let summary = match sink {
        None => faults::run(plan).await,
        Some(Sink::Nats) => brokers::run::<Nats<Current>>(&plan).await,
        Some(Sink::FaultyNats) => brokers::run::<Nats<FalseDuplicates>>(&plan).await,
        Some(Sink::Amqp) => brokers::run::<RabbitMq>(&plan).await,
        Some(Sink::Sqs) => brokers::run::<ElasticMq>(&plan).await,
    };
    println!("{summary}");
}
