//! The only loop in delivery that waits. It makes the calls and sends that the [`Dispatcher`]
//! decides on, and feeds the results back to it.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::dispatcher::{Answer, Call, Dispatcher};
use crate::{Allowance, Limits, Observer, Queue, Sink};

/// Handing the sink more entries than this takes long enough for the database to finish a claim
/// meanwhile. So the loop yields first, which lets the calls that it has just spawned go out.
const LARGE_BATCH: usize = 64;

/// Delivers entries from `queue` to `sink`. Returns once `stopping` is cancelled and every lease is
/// settled or given up.
pub async fn deliver(
    name: &str,
    queue: Arc<impl Queue>,
    sink: &dyn Sink,
    limits: Limits,
    allowance: Arc<Allowance>,
    observer: impl Observer,
    stopping: CancellationToken,
) {
    let mut dispatcher = Dispatcher::new(name, limits, allowance, observer, Instant::now());
    let (reporter, mut reports) = crate::sink::reports();
    let (mut calls, mut received) = (JoinSet::new(), Vec::new());
    let mut alarm = std::pin::pin!(tokio::time::sleep_until(Instant::now()));
    loop {
        let now = Instant::now();
        dispatcher.advance(queue.losses(), now);
        if dispatcher.has_ended() {
            return;
        }
        while let Some(call) = dispatcher.next_call(now) {
            calls.spawn(perform(queue.clone(), call));
        }
        if dispatcher.sendable(now) > LARGE_BATCH {
            tokio::task::yield_now().await;
        }
        // Read the clock again: a lease may have expired since `now`, and no send may start then.
        if dispatcher.send(sink, &reporter, Instant::now()) {
            continue;
        }

        // Resetting the timer costs more than a needless early wake-up. So a running timer is only
        // ever moved earlier.
        let wake_at = dispatcher.wake_at(now);
        if wake_at < alarm.deadline() || alarm.is_elapsed() {
            alarm.as_mut().reset(wake_at);
        }
        tokio::select! {
            biased;
            () = stopping.cancelled(), if !dispatcher.is_stopping() => dispatcher.stop(Instant::now()),
            Some(answer) = calls.join_next() => dispatcher.hear(answer.expect("a call panicked"), Instant::now()),
            1.. = reports.recv_many(&mut received, usize::MAX) => dispatcher.receive(received.drain(..), Instant::now()),
            () = &mut alarm => {}
        }
    }
}

async fn perform(queue: Arc<impl Queue>, call: Call) -> Answer {
    match call {
        Call::Exchange(request) => Answer::Exchanged(queue.exchange(request).await),
        Call::Settle(number, settlement) => Answer::Settled(number, queue.settle(settlement).await),
        Call::Wait => {
            queue.wait().await;
            Answer::Woken
        }
    }
}
