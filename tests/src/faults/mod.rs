//! The fault run: writers, three relays, three brokers and an endpoint, under a seeded schedule of faults.

mod schedule;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rdkafka::Message;

use crate::checker::{Checker, number_in};
use crate::harness::{Db, Endpoint, Session, pause};

const WRITERS: u64 = 4;

#[derive(clap::Parser)]
pub struct Plan {
    /// Chooses the faults and what the writers do. Timing still differs from run to run
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[arg(long, default_value_t = 1_000_000)]
    pub entries: usize,
    #[arg(long, default_value_t = 200)]
    pub faults: usize,
}

/// How far the writers may get, so that their work is spread over all the faults.
#[derive(Default)]
struct Pace {
    committed: AtomicUsize,
    allowed: AtomicUsize,
    finished: AtomicBool,
}

type Arrivals = Vec<(Vec<u8>, u64)>;

/// Panics if a promise was broken, and otherwise returns a summary.
pub async fn run(plan: Plan) -> String {
    let (started, over_http) = (Instant::now(), Arc::<Mutex<Arrivals>>::default());
    let arrivals = over_http.clone();
    let endpoint = Endpoint::with_status(move |call| {
        arrivals.lock().unwrap().push((call.key().into(), number_in(&call.body)));
        200
    })
    .await;
    let mut world = schedule::World::start(&endpoint).await;
    let pace = Arc::<Pace>::default();
    let writers: Vec<_> = (0..WRITERS)
        .map(|n| tokio::spawn(writer::write(world.url.clone(), world.topic.clone(), plan.seed, n, pace.clone())))
        .collect();

    let mut faults = schedule::Schedule::new(plan.seed);
    for n in 1..=plan.faults {
        pace.allowed.store(plan.entries * n / plan.faults, SeqCst);
        let fault = faults.strike(&mut world).await;
        eprintln!("fault {n} of {}: {fault}; {} entries so far", plan.faults, pace.committed.load(SeqCst));
    }
    world.mend();
    while pace.committed.load(SeqCst) < plan.entries {
        assert!(!writers.iter().any(|writer| writer.is_finished()), "a writer failed");
        pause(100).await;
    }
    pace.finished.store(true, SeqCst);
    let committed: Vec<u64> = futures_util::future::try_join_all(writers).await.unwrap().concat();

    let db = Db::existing(&world.postgres, world.url.rsplit('/').next().unwrap()).await;
    drain(&db).await;
    db.expect("SELECT sum(blocked) FROM outbox.stats", "0").await;
    let mut arrivals = std::mem::take(&mut *over_http.lock().unwrap());
    let by_http = arrivals.len();
    world.kafka.scan(&world.topic, |message| {
        arrivals.push((message.key().unwrap().into(), number_in(message.payload().unwrap())))
    });
    let repeats = check(&arrivals, &committed);
    format!(
        "seed {}: {} entries committed; none lost, none uncommitted, none out of order, none blocked; {repeats} repeats among {} \
         arrivals ({by_http} by HTTP); {} s\nfaults: {:?}",
        plan.seed,
        committed.len(),
        arrivals.len(),
        started.elapsed().as_secs(),
        faults.counts
    )
}

/// Waits for as long as the backlog keeps shrinking.
async fn drain(db: &Session) {
    let pending = "SELECT sum(pending) FROM outbox.stats";
    while let before @ 1.. = db.number(pending).await {
        db.until(&format!("SELECT ({pending}) < {before}"), "t").await;
        pause(500).await;
    }
}

/// Returns the repeats. Also shows that the checker would have noticed, by spoiling these very arrivals.
fn check(arrivals: &Arrivals, committed: &[u64]) -> usize {
    let judge = |arrivals: &mut dyn Iterator<Item = &(Vec<u8>, u64)>| {
        let mut checker = Checker::default();
        arrivals.for_each(|(key, number)| checker.arrive(key, *number));
        checker.judge(committed.iter().copied())
    };
    let repeats = judge(&mut arrivals.iter()).assert_clean();

    let successor = |(key, first): &(Vec<u8>, u64)| arrivals.iter().find(|(other, n)| other == key && n > first);
    let (first, later) = arrivals.iter().find_map(|arrival| Some((&arrival.1, successor(arrival)?))).unwrap();
    assert_eq!(judge(&mut arrivals.iter().filter(|(_, number)| number != first)).missing, [*first]);
    assert!(judge(&mut std::iter::once(later).chain(arrivals)).out_of_order.contains(first));
    repeats
}
