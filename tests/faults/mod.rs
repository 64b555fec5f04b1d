//! The fault run: writers, an operator, three relays, three brokers, HTTP receivers and customers,
//! under a seeded schedule of faults and maintenance.

mod accounts;
mod arrivals;
mod backlog;
#[cfg(feature = "all-sinks")]
pub mod brokers;
mod customers;
mod maintenance;
mod operator;
mod pace;
mod schedule;
mod waits;
mod world;
mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use futures_util::future::try_join_all;
use tokio::task::JoinHandle;

use crate::harness::{Build, Session};
use accounts::{History, KEY_PREFIX};
use arrivals::Arrival;
use backlog::Backlog;
use customers::Customers;
use pace::Pace;
use schedule::Schedule;
use world::World;

const WRITERS: u64 = 4;
/// The run stops waiting for a backlog that has not shrunk during this many faults.
const FAULTS_WITHOUT_PROGRESS: usize = 40;

#[derive(clap::Args)]
pub struct Plan {
    /// Chooses the faults and what the writers do. Timing still differs from run to run
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[arg(long, default_value_t = 1_000_000)]
    pub entries: usize,
    /// At least this many; they go on until the last entry has arrived
    #[arg(long, default_value_t = 200)]
    pub faults: usize,
    /// The mean milliseconds from one fault to the next. Most last three seconds, so with much less
    /// than that, no relay lives long enough to deliver
    #[arg(long, default_value_t = 2500)]
    pub pause: u64,
    /// Keep the Kafka destinations paused until this many entries are committed. Their backlog
    /// then has to drain under the faults
    #[arg(long, default_value_t = 100_000)]
    pub paused_until: usize,
    /// Leave out the schema registry and the collector of traces
    #[arg(long)]
    pub plain: bool,
}

/// Runs the plan. Panics if a guarantee was broken, and otherwise returns a summary.
pub async fn run(plan: Plan) -> String {
    let started = Instant::now();
    let mut world = World::start(plan.plain || Build::under_test() != Build::Current).await;
    let pace = Arc::<Pace>::default();
    let backlog = Arc::<Backlog>::default();
    let counting = tokio::spawn(backlog.clone().follow(world.url.clone(), pace.clone()));
    let pausing = tokio::spawn(backlog::build_up(
        world.url.clone(),
        plan.paused_until.min(plan.entries),
        pace.clone(),
    ));
    let write = |n| {
        writer::write(
            world.url.clone(),
            world.topics.subscribe(),
            plan.seed,
            n,
            pace.clone(),
        )
    };
    let writers: Vec<_> = (0..WRITERS).map(write).map(tokio::spawn).collect();
    let write_accounts = |n| {
        accounts::write(
            world.url.clone(),
            world.topics.subscribe(),
            plan.seed,
            n,
            pace.clone(),
        )
    };
    let account_writers: Vec<_> = (0..accounts::WRITERS)
        .map(write_accounts)
        .map(tokio::spawn)
        .collect();
    let waits = tokio::spawn(waits::watch(world.url.clone(), pace.clone()));
    let operator = operator::Operator::start(world.url.clone(), world.receiver.mended.clone());
    let customers = match Build::under_test() {
        Build::Current => Some(Customers::start(&world.url, plan.seed, pace.clone()).await),
        Build::Release(_) => None,
    };

    let mut schedule = Schedule::new(&plan, &world, pace.clone());
    while !(pace.has_fulfilled(&plan, schedule.struck()) && schedule.has_used_every_kind()) {
        let has_failed = writers.iter().any(JoinHandle::is_finished)
            || account_writers
                .iter()
                .chain([&counting])
                .any(JoinHandle::is_finished)
            || operator.has_failed()
            || customers.as_ref().is_some_and(Customers::has_failed);
        assert!(!has_failed, "a writer or the operator failed");
        pace.prepare_for_fault(&plan, schedule.struck());
        let fault = schedule.strike(&mut world).await;
        eprintln!(
            "fault {} at {} s: {fault:?}; {} entries so far, {} waiting",
            schedule.struck(),
            started.elapsed().as_secs(),
            pace.committed.load(SeqCst),
            backlog.latest.load(SeqCst),
        );
    }
    pace.finished.store(true, SeqCst);
    let committed: Vec<u64> = try_join_all(writers).await.unwrap().concat();
    try_join_all(account_writers).await.unwrap();
    pausing.await.unwrap();
    let unsettled = strike_until_drained(&mut schedule, &mut world).await;
    world.mend();
    schedule.end_maintenance().await;
    let (decisions, session) = (operator.stop().await, Session::connect(&world.url).await);
    // The operator's last round may have made copies.
    if unsettled == 0 {
        session.until_drained().await;
    }

    let is_account = |(key, _): &Arrival| key.starts_with(KEY_PREFIX.as_bytes());
    let (originals, mut arrivals): (Vec<_>, Vec<_>) =
        arrivals::in_kafka(&world).into_iter().partition(is_account);
    let (copies, by_http): (Vec<_>, Vec<_>) =
        world.receiver.arrivals().into_iter().partition(is_account);
    arrivals.extend(by_http);
    arrivals::explain_disorder(&world, &arrivals, &decisions);
    let repeats = arrivals::check(&arrivals, &committed, &decisions);

    let history = History::read(&session).await;
    let (written, purged) = (history.numbers(), &decisions.purged);
    history.check(&originals, &written, purged, false);
    history.check(&copies, &written, &(purged | &decisions.passed), true);
    history.check(
        &world.archive.arrivals(),
        &decisions.backfilled,
        purged,
        true,
    );
    assert_eq!(waits.await.unwrap(), [].into(), "forbidden waits");
    assert_eq!(unsettled, 0, "entries stayed open or blocked");
    // The rest is about features that the last release lacks.
    let Some(customers) = customers else {
        return format!("seed {}: the last release broke no guarantee", plan.seed);
    };

    // Retention may have removed the oldest entries before `late` subscribed.
    let late = world.late.arrivals();
    let live = history.numbers_after(decisions.subscribed_at.expect("`late` never subscribed"));
    history.check(&late, &live, purged, true);
    let from_history = late
        .iter()
        .filter(|(_, number)| !live.contains(number))
        .count();
    assert!(!decisions.backfilled.is_empty() && !purged.is_empty());

    let customers = customers.check(&session).await;
    let expired = session
        .number("SELECT sum(expired) FROM outbox.stats")
        .await;
    let platform = world.check_platform().await;
    session.expect("SELECT * FROM outbox.check()", "").await;
    format!(
        "seed {}: {} entries committed; none lost, none uncommitted, none out of order, none blocked without cause\n\
         {}; no consumer ended on a stale state, and no deadlock or forbidden wait was seen\n\
         {} blocked for expired leases; {} reopened, {} discarded, {} purged, {} backfilled; {} copies arrived\n\
         {} amended, {expired} expired; {from_history} of the late subscriber's {} came from its history\n\
         {customers}\n{platform}\n\
         {repeats} repeats among the {} other arrivals; at most {} entries were waiting\n{} faults in {} s: {:?}\n\
         {} of Kafka's first requests refused, {} of its answers lost",
        plan.seed,
        committed.len() + written.len(),
        history.describe(),
        decisions.taken_for_poison.len(),
        decisions.reopened.len(),
        decisions.discarded.len(),
        purged.len(),
        decisions.backfilled.len(),
        copies.len(),
        decisions.amended.len(),
        late.len(),
        arrivals.len(),
        backlog.deepest.load(SeqCst),
        schedule.struck(),
        started.elapsed().as_secs(),
        schedule.counts,
        world.kafka_faults.refused.load(SeqCst),
        world.kafka_faults.lost.load(SeqCst),
    )
}

/// Goes on injecting faults until the backlog is empty or has stopped shrinking. Returns the
/// smallest backlog that it saw.
async fn strike_until_drained(schedule: &mut Schedule, world: &mut World) -> i64 {
    let (mut fewest, mut progress_at) = (i64::MAX, schedule.struck());
    while fewest > 0 && schedule.struck() < progress_at + FAULTS_WITHOUT_PROGRESS {
        let fault = schedule.strike(world).await;
        let left = Session::connect(&world.url)
            .await
            .number(backlog::COUNT)
            .await;
        eprintln!(
            "fault {}: {fault:?}; {left} entries left",
            schedule.struck()
        );
        if left < fewest {
            (fewest, progress_at) = (left, schedule.struck());
        }
    }
    fewest
}
