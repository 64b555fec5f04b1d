//! The one loop that waits: it carries out what the [`Dispatcher`] decides, and tells it what came back.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::dispatcher::{Answer, Call, Dispatcher};
use crate::{Allowance, Limits, Observer, Queue, Sink};

/// Sending this many takes long enough for the database to get a claim done meanwhile.
const LARGE_BATCH: usize = 64;

/// Returns once `stopping` is cancelled and every lease is settled.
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
        // The time is read again, since no send may start after its lease has run out.
        if dispatcher.send(sink, &reporter, Instant::now()) {
            continue;
        }

        // An alarm that rings early does no harm, and moving it costs more.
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
