//! Twenty minutes at a steady rate, on a small server that checkpoints and vacuums as it goes.

use std::time::Duration;

use outbox_tests::harness::Postgres;

use crate::Plan;
use crate::latency::{Traffic, measure, percentile};
use crate::report::Report;
use crate::senders::{RELAY, Stage};

const PARTS: usize = 5;
const SAMPLES: usize = 8;

pub async fn run(plan: &Plan, report: &mut Report) {
    let stage = Stage::without_debezium(Postgres::start(
        "shared_buffers = 16MB\ncheckpoint_timeout = 1min\nmax_wal_size = 128MB",
    ));
    let (mut turn, seconds) = (stage.turn(RELAY).await, plan.size(1200));
    turn.db.configure("retention => '1 min'").await;
    let observer = turn.db.session().await;
    let sizes = async {
        let mut sizes = Vec::new();
        for _ in 0..PARTS * SAMPLES {
            tokio::time::sleep(Duration::from_secs(seconds as u64) / (PARTS * SAMPLES) as u32)
                .await;
            let size = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                        WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r'";
            sizes.push(observer.number(size).await as f64 / 1e6);
        }
        sizes
    };
    let traffic = Traffic {
        commits_a_second: 500,
        entries_each: 1,
        seconds,
        flush_micros: 0,
    };
    let (measured, sizes) = tokio::join!(measure(&stage, &mut turn, traffic), sizes);
    let latencies = measured.latencies.chunks(measured.latencies.len() / PARTS);
    for (n, (latencies, sizes)) in latencies.zip(sizes.chunks(SAMPLES)).enumerate() {
        let part = format!("to second {}", (n + 1) * seconds / PARTS);
        report.add(
            "A steady 500 a second with retention, p99 ms",
            &part,
            percentile(latencies, 99),
        );
        report.add(
            "A steady 500 a second with retention, the tables' MB",
            &part,
            percentile(sizes, 99),
        );
    }
    turn.end().await;
}
