//! `make demo` and `make dev`: orders go in through SQL and come out of Kafka.

use std::collections::BTreeMap;

use outbox_tests::harness::{Db, Kafka, KafkaOptions, Postgres, Relay};

const ORDERS: [&str; 3] = ["order-1", "order-2", "order-3"];
const STEPS: [&str; 3] = ["created", "paid", "shipped"];

#[tokio::main]
async fn main() {
    println!("Starting a throwaway PostgreSQL and Apache Kafka...");
    let (postgres, kafka) = (Postgres::start(""), Kafka::start(KafkaOptions::default()));
    kafka.create_topic("orders", 3, &[]).await;
    println!("CREATE EXTENSION outbox, and starting the relay...\n");
    let db = Db::on(&postgres).await;
    db.sql("CREATE TABLE orders (id text PRIMARY KEY, status text NOT NULL)").await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;

    write_orders(&db).await;
    db.until_drained().await;
    read_orders(&kafka);

    if std::env::args().any(|argument| argument == "--stay") {
        println!("\nThe servers keep running until Ctrl-C.\n");
        println!("  psql {}", db.url);
        println!("  Kafka: {} (topic orders)", kafka.brokers);
        println!("  target/release/outbox-relay status --database-url {}", db.url);
        tokio::signal::ctrl_c().await.unwrap();
    }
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
        println!("  partition {}  {}  {}", record.partition, record.headers["id"], record.text());
        types.entry(record.key.unwrap()).or_default().push(record.headers["type"].clone());
    }
    assert_eq!(types, ORDERS.map(|order| (order.into(), STEPS.map(|step| format!("order.{step}.v1")).into())).into());
    println!("\nEach order arrived in order, the duplicate was dropped, and the rolled-back order never appeared.");
}
