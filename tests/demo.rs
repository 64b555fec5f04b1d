//! `make demo` and `make dev`: orders go in through SQL and come out of Kafka.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use outbox_tests::harness::{
    Db, Engine, Kafka, KafkaOptions, Postgres, Process, Relay, relay_command, terminal_settings,
};

/// The quickstart creates the topic `orders` on the same broker.
const TOPIC: &str = "demo";
const ORDERS: [&str; 3] = ["order-1", "order-2", "order-3"];
const STEPS: [&str; 3] = ["created", "paid", "shipped"];

#[tokio::main]
async fn main() {
    println!("[3/4] Starting a throwaway PostgreSQL and Apache Kafka");
    let (postgres, kafka) = (Postgres::stock(), Kafka::start(KafkaOptions::default()));
    kafka.create_topic(TOPIC, 3, &[]).await;
    println!("[4/4] Installing the outbox, and starting the relay\n");
    // The SQL engine comes with the relay, so the demo need not wait for the extension's build.
    let db = Db::with(Engine::Sql, &postgres).await;
    db.sql("CREATE TABLE orders (id text PRIMARY KEY, status text NOT NULL)")
        .await;
    let _relay = Relay::kafka(&db, &kafka.brokers).await;

    write_orders(&db).await;
    db.until_drained().await;
    read_orders(&kafka);

    let stay = std::env::args().any(|argument| argument == "--stay");
    if stay || agrees("Keep the servers running, for the console and the quickstart?") {
        block_some(&db).await;
        let mut console = Process::start(relay_command().args([
            "console",
            "--actor",
            "demo",
            "--database-url",
            &db.url,
        ]));
        console.await_start(|console| console.log().contains("works once"));
        let empty = Db::empty(&postgres, "").await;
        let settings = terminal_settings(&postgres, &empty.name, &kafka);
        println!(
            "\nThe servers keep running until Ctrl-C. A few entries are blocked, for you to try.\n"
        );
        println!("  Console:    {}", console.log().lines().next().unwrap());
        println!("  PostgreSQL: psql {}", db.url);
        println!("  Kafka:      {} (topic {TOPIC})", kafka.brokers);
        println!(
            "\nTo follow docs/getting-started.md in an empty database, run this in each new terminal:\n"
        );
        println!("  . {}", settings.display());
        tokio::signal::ctrl_c().await.unwrap();
    }
}

fn agrees(question: &str) -> bool {
    if !std::io::stdin().is_terminal() {
        println!(
            "\nTo keep the servers running, for the console and the quickstart, run: make dev"
        );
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
    db.sql(&format!(
        "SELECT outbox.set_aside(array_agg(outbox.enqueue('{TOPIC}', jsonb_build_object('order', key), key, 'order.created.v1')),
                                 'held for a fraud check')
         FROM unnest('{{order-5,order-6,order-7}}'::text[]) key;
         SELECT outbox.enqueue('{TOPIC}', jsonb_build_object('scan', repeat('x', 2000000)), 'order-8', 'order.signed.v1')",
    ))
    .await;
    db.until("SELECT blocked FROM outbox.stats", "4").await;
}

/// One transaction: the order's row and its event.
async fn change(db: &Db, order: &str, step: &str, end: &str) {
    let sql = format!(
        "BEGIN;
         INSERT INTO orders VALUES ('{order}', '{step}') ON CONFLICT (id) DO UPDATE SET status = excluded.status;
         SELECT outbox.enqueue('{TOPIC}', jsonb_build_object('order', '{order}', 'status', '{step}'),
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
    for record in kafka.read(TOPIC) {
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
