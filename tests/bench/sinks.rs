//! Draining into NATS, RabbitMQ and SQS, each beside its own client alone.

use std::time::Instant;

use outbox_tests::harness::brokers::{ElasticMq, Measured, Nats, RabbitMq};
use outbox_tests::harness::{Postgres, Relay, pause, unique};

use crate::report::Report;
use crate::stores::{FIRST, MANY_KEYS, Store, drop_database, payload};
use crate::{Plan, server};

/// From the moment at which the destination is resumed.
async fn seconds_for_the_relay(
    postgres: &Postgres,
    broker: &impl Measured,
    topic: &str,
    count: usize,
) -> f64 {
    let db = Store::Outbox.create(postgres).await;
    db.configure("paused => true").await;
    Store::Outbox
        .fill(&db, topic, MANY_KEYS, FIRST..FIRST + count)
        .await;
    let relay = Relay::start(&db.url, &broker.settings()).await;
    pause(500).await;
    let started = db
        .sql("SELECT outbox.configure('default', paused => false); SELECT clock_timestamp()")
        .await;
    while db.sql("SELECT pending FROM outbox.stats").await != "0" {
        pause(300).await;
    }
    let seconds = db
        .sql(&format!(
            "SELECT extract(epoch FROM max(done_at) - '{started}') FROM outbox.entries"
        ))
        .await;
    drop(relay);
    drop_database(postgres, db).await;
    seconds.parse().unwrap()
}

async fn compare_with<B: Measured>(
    plan: &Plan,
    postgres: &Postgres,
    title: &'static str,
    count: usize,
    report: &mut Report,
) {
    let (mut broker, count) = (B::start().await, plan.size(count));
    let warm_up = [(None, false), (None, true)];
    for (name, is_relay) in warm_up
        .into_iter()
        .chain(plan.turns(&[(Some("outbox"), true), (Some("client alone"), false)]))
    {
        let topic = unique("topic");
        broker.open(&topic).await;
        let (before, started) = (broker.count(&topic).await, Instant::now());
        let seconds = if is_relay {
            seconds_for_the_relay(postgres, &broker, &topic, count).await
        } else {
            broker.publish_alone(&topic, &payload(FIRST), count).await;
            started.elapsed().as_secs_f64()
        };
        assert_eq!(broker.count(&topic).await, before + count);
        if let Some(name) = name {
            report.add(title, name, count as f64 / seconds);
        }
    }
}

pub async fn compare(plan: &Plan, report: &mut Report) {
    let postgres = server("");
    compare_with::<Nats>(
        plan,
        &postgres,
        "Draining into NATS, entries a second",
        60_000,
        report,
    )
    .await;
    compare_with::<RabbitMq>(
        plan,
        &postgres,
        "Draining into RabbitMQ, entries a second",
        20_000,
        report,
    )
    .await;
    compare_with::<ElasticMq>(
        plan,
        &postgres,
        "Draining into ElasticMQ, entries a second",
        5_000,
        report,
    )
    .await;
}
