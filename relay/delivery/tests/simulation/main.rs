//! Seeded runs of the dispatcher against a scripted sink. No real time passes in them.

mod queue;
mod world;

use std::collections::BTreeMap;
use std::time::Duration;

use outbox_delivery::FailureKind::*;
use outbox_delivery::Limits;
use queue::Status;
use rand::prelude::*;
use tokio::time::{Instant, sleep};
use world::{LIMITS, World};

async fn pass(millis: u64) {
    sleep(Duration::from_millis(millis)).await
}

#[tokio::test(start_paused = true)]
async fn every_key_arrives_in_order_through_any_trouble() {
    for seed in 0..60 {
        println!("seed {seed}");
        let (mut random, mut answers) = (StdRng::seed_from_u64(seed), StdRng::seed_from_u64(!seed));
        let limits = Limits {
            batch_size: [3, 20, 100][seed as usize % 3],
            concurrency: random.random_range(1..40),
            one_batch_at_a_time: random.random(),
            ..LIMITS
        };
        let mut world = World::start(seed, limits, move |entry| {
            let millis = *[0, 1, 5, 20, 20, 700].choose(&mut answers).unwrap();
            let failure = [Outage, Stalled, Ambiguous, NotYet, Retry]
                .get(answers.random_range(0..50))
                .copied();
            (
                millis,
                if entry.id % 97 == 0 {
                    Some(Block)
                } else {
                    failure
                },
            )
        });
        world.state().holds = seed % 2 == 0;
        world.state().trouble = 0.03;
        for _ in 0..40 {
            world.enqueue((0..10).map(|_| random.random_range(0..40i64).max(10)));
            match random.random_range(0..12) {
                0 => world.state().crash(),
                1 | 2 => world.state().paused ^= true,
                3 => world.state().is_draining ^= true,
                _ => {}
            }
            pass(random.random_range(0..400)).await;
        }
        world.state().paused = false;
        world.state().is_draining = false;
        let is_settled = |world: &World| {
            let state = world.state();
            let mut held = Vec::new();
            state.entries.values().all(|entry| {
                held.extend((entry.status == Status::Blocked && state.holds).then_some(entry.key));
                entry.status != Status::Open || held.contains(&entry.key)
            })
        };
        world.within(900, is_settled).await;
        world.stop().await;

        let (arrivals, state) = (world.arrivals(), world.state());
        let mut latest = BTreeMap::new();
        for send in &arrivals {
            assert!(
                latest.insert(send.key, send.id) < Some(send.id),
                "{} is late",
                send.id
            );
        }
        // The entries that arrived must be exactly the done entries. So no entry is done without a
        // confirmation, and no held entry has passed its blocked predecessor.
        let mut arrived: Vec<i64> = arrivals.iter().map(|send| send.id).collect();
        arrived.sort_unstable();
        let done = state
            .entries
            .iter()
            .filter(|(_, entry)| entry.status == Status::Done)
            .map(|(id, _)| *id);
        assert_eq!(arrived, done.collect::<Vec<_>>());
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_costs_no_attempts_and_few_calls_and_ends_by_itself() {
    for (seed, failure) in [
        (1, Outage),
        (5000, Outage),
        (1, Ambiguous),
        (10_000, Ambiguous),
        (10_000, Stalled),
    ] {
        let ends = Instant::now() + Duration::from_secs(120);
        let world = World::start(seed, LIMITS, move |_| {
            if Instant::now() < ends {
                (seed, Some(failure))
            } else {
                (5, None)
            }
        });
        world.enqueue(0..500);
        world
            .within(120 + 40, |world| world.count(Status::Done) == 500)
            .await;
        assert!(
            world
                .state()
                .entries
                .values()
                .all(|entry| entry.attempts == 0),
            "{failure:?}"
        );
        let calls = world.starts().iter().filter(|at| **at < ends).count();
        assert!(
            calls < 120 * 60,
            "{calls} calls in an outage of {failure:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn healthy_keys_behind_thousands_of_failing_ones_arrive_within_half_a_minute() {
    for (millis, failure) in [
        (5, Retry),
        (5, NotYet),
        (5, Outage),
        (5, Ambiguous),
        (10_000, Ambiguous),
        (5000, Outage),
    ] {
        println!("{failure:?} after {millis} ms");
        let world = World::start(1, LIMITS, move |entry| {
            if entry.lane > 0 {
                (millis, Some(failure))
            } else {
                (5, None)
            }
        });
        world.enqueue((1..=3000).chain(-100..0));
        world
            .within(30, |world| world.count(Status::Done) == 100)
            .await;
        pass(20_000).await;
        world.enqueue([0; 10]);
        world
            .within(30, |world| world.count(Status::Done) == 110)
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn probes_regain_their_size_after_the_database_was_down_too() {
    let world = World::start(1, LIMITS, |entry| (5, (entry.lane > 0).then_some(Outage)));
    world.enqueue(1..=3000);
    pass(20_000).await;
    world.state().trouble = 1.0;
    pass(60_000).await;
    world.state().trouble = 0.0;
    let calls_before = world.state().calls;
    world.enqueue(-2000..0);
    world
        .within(30, |world| world.count(Status::Done) == 2000)
        .await;
    let calls = world.state().calls - calls_before;
    assert!(calls < 2000 / 4, "{calls} calls");
}

#[tokio::test(start_paused = true)]
async fn claims_shrink_to_what_a_busy_database_manages_and_grow_again() {
    let world = World::start(1, LIMITS, |_| (1, None));
    world.state().largest_claim = 20;
    world.enqueue(0..500);
    world
        .within(120, |world| world.count(Status::Done) == 500)
        .await;

    world.state().largest_claim = usize::MAX;
    let calls_before = world.state().calls;
    world.enqueue(0..5000);
    world
        .within(120, |world| world.count(Status::Done) == 5500)
        .await;
    let calls = world.state().calls - calls_before;
    assert!(calls < 5000 / 20, "{calls} calls");
}

#[tokio::test(start_paused = true)]
async fn a_key_that_fails_alone_is_blamed_for_it() {
    let world = World::start(1, LIMITS, |entry| {
        (5, (entry.lane == 0).then_some(Ambiguous))
    });
    for key in 0..20 {
        world.enqueue([key]);
        pass(200).await;
    }
    assert!(world.state().entries[&1].attempts > 0);
}

#[tokio::test(start_paused = true)]
async fn no_send_starts_after_a_lost_connection_or_two_seconds_into_a_pause_or_a_silence() {
    for (trouble, grace) in [("lost", 0), ("paused", 2000), ("silent", 2000)] {
        let world = World::start(1, LIMITS, |_| (300, None));
        world.enqueue([7; 100]);
        pass(1000).await;
        {
            let mut state = world.state();
            state.losses += u64::from(trouble == "lost");
            state.paused = trouble == "paused";
            state.trouble = if trouble == "paused" { 0.0 } else { 1.0 };
        }
        let deadline = Instant::now() + Duration::from_millis(grace);
        pass(60_000).await;
        assert!(
            world.starts().len() > 2 && world.starts().iter().all(|at| *at <= deadline),
            "{trouble}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn sends_keep_to_the_rate_limit() {
    let world = World::start(
        1,
        Limits {
            spacing: Duration::from_millis(5),
            ..LIMITS
        },
        |_| (20, None),
    );
    world.enqueue(0..1000);
    world
        .within(6, |world| world.count(Status::Done) == 1000)
        .await;
    assert!(
        world
            .starts()
            .windows(201)
            .all(|second| second[200] - second[0] >= Duration::from_millis(998))
    );
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_delivered_whole_costs_no_call_of_its_own() {
    let world = World::start(
        1,
        Limits {
            keys: 2016,
            concurrency: usize::MAX,
            ..LIMITS
        },
        |_| (1, None),
    );
    world.enqueue(0..2000);
    world
        .within(5, |world| world.count(Status::Done) == 2000)
        .await;
    assert!(
        world.state().calls <= 20 + 3,
        "{} calls",
        world.state().calls
    );
}

#[tokio::test(start_paused = true)]
async fn a_long_run_of_one_key_is_settled_only_twice_a_second() {
    let world = World::start(1, LIMITS, |_| (100, None));
    world.enqueue([7; 100]);
    world
        .within(11, |world| world.count(Status::Done) == 100)
        .await;
    let calls = world.state().calls;
    assert!(calls < 30, "{calls} calls");
}

#[tokio::test(start_paused = true)]
async fn databases_share_a_rate_limit_and_the_calls_evenly() {
    // Both sets of limits allow ten sends a second in total.
    let by_rate = Limits {
        spacing: Duration::from_millis(100),
        ..LIMITS
    };
    for (limits, millis) in [
        (by_rate, 1),
        (
            Limits {
                concurrency: 10,
                ..LIMITS
            },
            1000,
        ),
    ] {
        let allowance = std::sync::Arc::<outbox_delivery::Allowance>::default();
        let worlds: Vec<_> = (0..5)
            .map(|seed| {
                World::sharing(allowance.clone(), seed, limits.clone(), move |_| {
                    (millis, None)
                })
            })
            .collect();
        worlds.iter().for_each(|world| world.enqueue(0..1000));
        tokio::time::sleep(Duration::from_secs(60)).await;
        for world in &worlds {
            let sends = world.starts().len();
            assert!((100..=135).contains(&sends), "{sends} sends");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_brokers_relay_stays_out_while_another_is_draining() {
    for is_broker in [true, false] {
        let limits = Limits {
            one_batch_at_a_time: is_broker,
            ..LIMITS
        };
        let world = World::start(1, limits, |_| (5, None));
        world.state().is_draining = true;
        world.enqueue(0..5000);
        pass(60_000).await;
        let done = world.count(Status::Done);
        assert!(if is_broker { done < 1000 } else { done == 5000 }, "{done}");
        world.state().is_draining = false;
        world
            .within(5, |world| world.count(Status::Done) == 5000)
            .await;
    }
}
