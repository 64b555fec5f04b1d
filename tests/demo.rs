//! `make demo` and `make dev`: orders go in through SQL and come out of Kafka.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use outbox_tests::harness::{Db, Kafka, KafkaOptions, Postgres, Process, Relay, relay_command};

const ORDERS: [&str; 3] = ["order-1", "order-2", "order-3"];
const STEPS: [&str; 3] = ["created", "paid", "shipped"];

#[tokio::main]
async fn main() {
    println!("Starting a throwaway PostgreSQL and Apache Kafka...");
    let (postgres, kafka) = (Postgres::start(""), Kafka::start(KafkaOptions::default()));
    kafka.create_topic("orders", 3, &[]).await;
    println!("CREATE EXTENSION outbox, and starting the relay...\n");
    let db = Db::on(&postgres).await;
    db.sql("CREATE TABLE orders (id text PRIMARY KEY, status text NOT NULL)")
        .await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;

    write_orders(&db).await;
    db.until_drained().await;
    read_orders(&kafka);

    let stay = std::env::args().any(|argument| argument == "--stay");
    if stay || agrees("Open the console, with a few blocked entries to try?") {
        block_some(&db).await;
        let mut console = Process::start(relay_command().args([
            "console",
            "--actor",
            "demo",
            "--database-url",
            &db.url,
        ]));
        console.await_start(|console| console.log().contains("works once"));
        println!("\nThe servers keep running until Ctrl-C.\n");
        println!("  Console:    {}", console.log().lines().next().unwrap());
        println!("  PostgreSQL: psql {}", db.url);
        println!("  Kafka:      {} (topic orders)", kafka.brokers);
        tokio::signal::ctrl_c().await.unwrap();
    }
}

fn agrees(question: &str) -> bool {
    if !std::io::stdin().is_terminal() {
        println!("\nTo try the console on a few blocked entries, run: make dev");
        return false;
    }
    println!("\n{question} [y/N]");
    std::io::stdin()
        .lines()
        .next()
        .is_some_and(|line| line.is_ok_and(|line| line.starts_with(['y', 'Y'])))
}

/// Three that an operator has set aside and that go through once reopened, and one that Kafka refuses.
async fn block_some(db: &Db) {
    db.sql(
        "SELECT outbox.set_aside(array_agg(outbox.enqueue('orders', jsonb_build_object('order', key), key, 'order.created.v1')),
                                 'held for a fraud check')
         FROM unnest('{order-5,order-6,order-7}'::text[]) key;
         SELECT outbox.enqueue('orders', jsonb_build_object('scan', repeat('x', 2000000)), 'order-8', 'order.signed.v1')",
    )
    .await;
    db.until("SELECT blocked FROM outbox.stats", "4").await;
}

/// One transaction: the order's row and its event.
async fn change(db: &Db, order: &str, step: &str, end: &str) {
    let sql = format!(
        "BEGIN;
         INSERT INTO orders VALUES ('{order}', '{step}') ON CONFLICT (id) DO UPDATE SET status = excluded.status;
         SELECT outbox.enqueue('orders', jsonb_build_object('order', '{order}', 'status', '{step}'),
                               key => '{order}', type => 'order.{step}.v1', idempotency_key => '{order}/{step}');
         {end}"
    );
    let result = match (db.sql(&sql).await.as_str(), end) {
        (_, "ROLLBACK") => "rolled back".into(),
        ("", _) => "dropped as a duplicate".into(),
        (id, _) => format!("entry {id}"),
    };
    println!("  {order} {step:<8} {result}");
}

async fn write_orders(db: &Db) {
    db.configure("dedup_window => '1 hour'").await;
    println!("Writing each change and its event in one transaction:");
    for step in STEPS {
        for order in ORDERS {
            change(db, order, step, "COMMIT").await;
        }
    }
    change(db, "order-3", "shipped", "COMMIT").await;
    change(db, "order-4", "created", "ROLLBACK").await;
}

fn read_orders(kafka: &Kafka) {
    println!("\nReading the topic back from Kafka:");
    let mut types = BTreeMap::<String, Vec<String>>::new();
    for record in kafka.read("orders") {
        println!(
            "  partition {}  {}  {}",
            record.partition,
            record.headers["id"],
            record.text()
        );
        types
            .entry(record.key.unwrap())
            .or_default()
            .push(record.headers["type"].clone());
    }
    assert_eq!(
        types,
        ORDERS
            .map(|order| (
                order.into(),
                STEPS.map(|step| format!("order.{step}.v1")).into()
            ))
            .into()
    );
    println!(
        "\nEach order arrived in order, the duplicate was dropped, and the rolled-back order never appeared."
    );
}
