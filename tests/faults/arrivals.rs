//! What arrived, and whether each destination's policy allows it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rdkafka::Message;

use super::operator::Decisions;
use super::world::World;
use super::writer::{FLAKY, HOPELESS, MENDABLE};
use crate::harness::Endpoint;
use crate::harness::checker::{Checker, number_in};

/// A key and a number.
pub type Arrival = (Vec<u8>, u64);

/// An endpoint that refuses the entries whose type asks for it.
pub struct Receiver {
    pub endpoint: Endpoint,
    /// The mendable entries that it now takes.
    pub mended: Arc<Mutex<HashSet<u64>>>,
    accepted: Arc<Mutex<Vec<Arrival>>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let (mended, accepted) = (
            Arc::<Mutex<HashSet<_>>>::default(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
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

/// In order of arrival for each key. Keys move between topics and partitions, so the brokers' clock decides.
pub fn collect(world: &World) -> Vec<Arrival> {
    let mut records = Vec::new();
    for topic in world.topics.borrow().iter() {
        world.kafka.scan(topic, |record| {
            let arrival = (
                record.key().unwrap().into(),
                number_in(record.payload().unwrap()),
            );
            records.push((record.timestamp().to_millis().unwrap(), arrival));
        });
    }
    records.sort_by_key(|(appended, _)| *appended);
    records
        .into_iter()
        .map(|(_, arrival)| arrival)
        .chain(world.receiver.arrivals())
        .collect()
}

/// Returns the repeats. Also shows that the checker would have noticed, by spoiling these very arrivals.
pub fn check(arrivals: &[Arrival], committed: &[u64], decisions: &Decisions) -> usize {
    let judge = |arrivals: &mut dyn Iterator<Item = &Arrival>| {
        // Under `hold`, even a reopened entry arrives in its place.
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
