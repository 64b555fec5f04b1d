//! Collects the messages that arrived, and checks them against each destination's guarantees.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use super::operator::Decisions;
use super::world::World;
use super::writer::{FLAKY, HOPELESS, MENDABLE};
use crate::harness::Endpoint;
use crate::harness::checker::{Checker, number_in};

/// A message's key, and the number in its payload.
pub type Arrival = (Vec<u8>, u64);

/// An HTTP endpoint that refuses entries of the types `HOPELESS`, `MENDABLE` and `FLAKY`.
pub struct Receiver {
    pub endpoint: Endpoint,
    /// The numbers of the `MENDABLE` entries that the operator has mended. These are accepted.
    pub mended: Arc<Mutex<HashSet<u64>>>,
    accepted: Arc<Mutex<Vec<Arrival>>>,
}

impl Receiver {
    pub async fn start(mended: Arc<Mutex<HashSet<u64>>>) -> Self {
        let accepted = Arc::<Mutex<Vec<_>>>::default();
        let (is_mended, arrivals) = (mended.clone(), accepted.clone());
        let endpoint = Endpoint::with_status(move |call| {
            let number = number_in(&call.body);
            match call.header("outbox-type") {
                HOPELESS => 422,
                MENDABLE if !is_mended.lock().unwrap().contains(&number) => 400,
                FLAKY if call.header("outbox-attempt") == "1" => 500,
                _ => {
                    arrivals.lock().unwrap().push((call.key().into(), number));
                    200
                }
            }
        });
        Receiver {
            endpoint: endpoint.await,
            mended,
            accepted,
        }
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        self.accepted.lock().unwrap().clone()
    }
}

fn arrival_in(record: &BorrowedMessage) -> Arrival {
    let payload = match record.payload().unwrap() {
        // The schema's id comes first.
        [0, _, _, _, _, value @ ..] => value,
        plain => plain,
    };
    (record.key().unwrap().into(), number_in(payload))
}

/// What arrived in Kafka, with each key's records in order. A key moves between topics and partitions, so
/// offsets cannot order its records. The brokers' append time is used instead.
pub fn in_kafka(world: &World) -> Vec<Arrival> {
    let mut records = Vec::new();
    for topic in world.topics.borrow().iter() {
        world.kafka.scan(topic, |record| {
            records.push((record.timestamp().to_millis().unwrap(), arrival_in(record)));
        });
    }
    records.sort_by_key(|(appended, _)| *appended);
    records.into_iter().map(|(_, arrival)| arrival).collect()
}

/// If an entry came late, prints where and when Kafka stored it and its neighbours of the same key.
/// The brokers are gone once the run has failed.
pub fn explain_disorder(world: &World, arrivals: &[Arrival], decisions: &Decisions) {
    const NEAR: u64 = 10_000;
    let mut checker = Checker::with_passed(decisions.passed.clone());
    for (key, number) in arrivals {
        checker.arrive(key, *number);
    }
    let Some(&late) = checker.judge([]).out_of_order.first() else {
        return;
    };
    let (key, _) = arrivals.iter().find(|(_, number)| *number == late).unwrap();
    eprintln!("{late} of {} came late", String::from_utf8_lossy(key));
    for topic in world.topics.borrow().iter() {
        world.kafka.scan(topic, |record| {
            let (own_key, number) = arrival_in(record);
            if own_key == *key && number.abs_diff(late) < NEAR {
                let (partition, offset) = (record.partition(), record.offset());
                let appended = record.timestamp().to_millis().unwrap();
                eprintln!(
                    "{number}: {topic}, partition {partition}, offset {offset}, at {appended}"
                );
            }
        });
    }
}

/// Panics if a guarantee was broken, and otherwise returns the number of repeats. It also tests the
/// checker, which must notice when one of these arrivals is removed or moved out of order.
pub fn check(arrivals: &[Arrival], committed: &[u64], decisions: &Decisions) -> usize {
    let judge = |arrivals: &mut dyn Iterator<Item = &Arrival>| {
        // Only entries that were blocked under `pass` may be late. Under `hold`, even a reopened
        // entry arrives in order.
        let mut checker = Checker::with_passed(decisions.passed.clone());
        arrivals.for_each(|(key, number)| checker.arrive(key, *number));
        checker.judge(
            committed
                .iter()
                .copied()
                .filter(|number| !decisions.discarded.contains(number)),
        )
    };
    let repeats = judge(&mut arrivals.iter()).assert_clean();
    assert!(
        decisions.unexpected.is_empty(),
        "blocked without cause: {:?}",
        decisions.unexpected
    );
    // Five faults in a row can hit one entry's lone leases. More than a few such entries would mean
    // that the expiries of whole batches cost attempts.
    let unlucky = decisions.taken_for_poison.len();
    assert!(
        unlucky <= committed.len() / 2000,
        "{unlucky} blocked for expired leases"
    );

    let successor =
        |(key, first): &Arrival| arrivals.iter().find(|(other, n)| other == key && n > first);
    let mut ordered = arrivals
        .iter()
        .filter(|(_, number)| !decisions.passed.contains(number));
    let (first, later) = ordered
        .find_map(|arrival| Some((&arrival.1, successor(arrival)?)))
        .unwrap();
    assert_eq!(
        judge(&mut arrivals.iter().filter(|(_, number)| number != first)).missing,
        [*first]
    );
    assert!(
        judge(&mut std::iter::once(later).chain(arrivals))
            .out_of_order
            .contains(first)
    );
    repeats
}
