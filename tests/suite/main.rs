//! One test binary, so that its tests share one PostgreSQL and one Kafka. Run it with `make test`.

mod database {
    pub mod enqueue {
        mod arguments;
        mod atomic;
        mod dedup;
        mod fan_out;
        mod history;
        mod inbox;
        mod own_entries;
        mod payloads;
        mod replacing;
    }

    pub mod claim {
        mod clock;
        mod commit_order;
        mod deep_backlog;
        mod exchange;
        mod fairness;
        mod independence;
        mod leases;
        mod model;
        mod no_waiting;
        mod open_transactions;
        mod order;
        mod waking;
    }

    pub mod recovery {
        mod actions;
        mod amend;
        mod blocking;
        mod destinations;
        mod erasure;
        mod failures;
        mod previews;
        mod retention;
        mod ttl;
    }

    pub mod endpoints {
        mod access;
        mod disabling;
        mod following;
        mod many;
        mod removing;
        pub mod setting;
    }

    pub mod access {
        pub mod allow;
        mod privileges;
        mod teams;
    }

    pub mod integrity {
        mod backups;
        mod cleaning;
        mod copies;
        mod damage;
        mod locks;
        mod rewriting;
        mod session_settings;
        mod shared_memory;
    }

    pub mod adopt {
        pub mod moving_in;
        pub mod order;
        pub mod partitions;
    }
}

mod engines {
    pub mod changes;
    mod differential;
    pub mod dumps;
    mod managed;
    mod seam;
    mod uninstall;
}

mod relay {
    mod connections;
    mod crashes;
    mod databases;
    pub mod endpoints;
    mod fairness;
    mod faults;
    mod hangs;
    mod lifecycle;
    mod neighbours;
    mod operators;
    mod outages;
    pub mod printing;
    mod reloading;
    mod settings;
    mod topology;
}

mod sinks {
    mod addresses;
    mod answers;
    mod conformance;
    mod http;
    mod http_auth;
    mod kafka;
    mod kafka_order;
    mod proxies;
    mod rabbitmq;
    mod security;
    mod stored;
}

mod operator {
    mod api;
    mod as_code;
    mod command_line;
    mod console;
    mod mending;
    mod metrics;
    mod set_up;
    pub mod stage;
    mod tail;
    mod trouble;
}

mod platform {
    mod aws_iam;
    mod chart;
    mod schemas;
    mod traces;
}

mod upgrade {
    mod adopted_tables;
    mod compatibility;
    mod former_roles;
    mod migration_tools;
    mod other_engine;
    pub mod releases;
    mod sql_engine;
}

mod examples {
    pub mod clients;
    pub mod docs;
    mod frameworks;
    mod how_to;
    mod quickstart;
    mod webhooks;
}

/// What tests of several subjects use.
mod shared {
    pub mod stored;
    pub mod traffic;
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
