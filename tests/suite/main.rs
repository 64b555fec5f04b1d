//! One test binary, so that its tests share one PostgreSQL and one Kafka. Run it with `make test`.

mod admin {
    mod api;
    mod console;
    mod metrics;
    mod set_up;
    pub mod stage;
}

mod application {
    pub mod clients;
    mod inbox;
    mod moving_in;
}

mod docs;

mod engines {
    mod changes;
    mod differential;
    mod dumps;
    mod managed;
    mod seam;
    mod upgrading;
}

mod extension {
    mod arguments;
    mod atomic;
    mod dedup;
    mod destinations;
    mod exchange;
    mod fairness;
    mod fan_out;
    mod independence;
    mod leases;
    mod model;
    mod open_transactions;
    mod order;
    mod payloads;
    mod replacing;
    mod waking;
}

mod maintenance {
    mod cleaning;
    mod copies;
    mod damage;
    mod locks;
    mod partitions;
    mod rewriting;
    pub mod traffic;
}

mod operator {
    mod blocking;
    mod command_line;
    mod erasure;
    mod failures;
    mod previews;
    mod recovery;
    mod retention;
    mod trouble;
}

mod production {
    pub mod access;
    mod backups;
    mod clock;
    mod compatibility;
    mod faults;
    mod former_roles;
    mod privileges;
    mod security;
    mod session_settings;
    mod shared_memory;
    pub mod stored;
    mod teams;
    mod topology;
    pub mod upgrade;
}

mod relay {
    mod answers;
    mod conformance;
    mod connections;
    mod crashes;
    mod databases;
    mod fairness;
    mod hangs;
    mod http;
    mod http_auth;
    mod kafka;
    mod kafka_order;
    mod lifecycle;
    mod neighbours;
    mod operators;
    mod outages;
    mod proxies;
    mod rabbitmq;
    mod reloading;
    mod settings;
    mod stored;
}

use std::collections::{BTreeMap, BTreeSet};

/// Checks `(key, n)` pairs in their order of arrival: 1 to `count` all came, and each key's first arrivals ascend.
#[track_caller]
fn assert_complete_and_ordered<'a>(
    arrivals: impl IntoIterator<Item = (&'a str, &'a str)>,
    count: usize,
) {
    let (mut seen, mut last) = (BTreeSet::new(), BTreeMap::new());
    for (key, n) in arrivals {
        let n: usize = n.parse().unwrap();
        if seen.insert(n) {
            let previous = last.insert(key, n).unwrap_or(0);
            assert!(
                previous < n,
                "{n} first arrived after {previous} on key {key}"
            );
        }
    }
    assert_eq!((seen.len(), seen.last()), (count, Some(&count)));
}

fn of_records(records: &[outbox_tests::harness::Record]) -> impl Iterator<Item = (&str, &str)> {
    records
        .iter()
        .map(|record| (record.key.as_deref().unwrap(), record.text()))
}

fn of_calls(calls: &[outbox_tests::harness::Call]) -> impl Iterator<Item = (&str, &str)> {
    calls.iter().map(|call| (call.key(), call.text()))
}
