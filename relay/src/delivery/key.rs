//! Sending one key's entries of a lease, in order, until one does not get through.

use std::time::Instant;

use super::budget::Share;
use super::lease::Holding;
use super::outage::{Blame, LONGEST_DEFERRAL};
use super::settle::Ledger;
use crate::database::worker::Setback;
use crate::sink::{Entry, Failure, FailureKind};

pub async fn send(holding: &Holding, ledger: &Ledger, entries: Vec<Entry>, _share: Share) {
    let courier = &holding.courier;
    let mut rest = entries.as_slice();
    while let [entry, later @ ..] = rest {
        let Ok(_retrying) = courier.stalls.admit(entry.id) else {
            ledger.defer(entry.id, None, LONGEST_DEFERRAL);
            rest = later;
            break;
        };
        let turn = courier.sink.turn(&courier.relay.stopping).await;
        let started = Instant::now();
        if started >= holding.valid_until() || courier.relay.stopping.is_cancelled() {
            break;
        }
        let result = courier.sink.send(entry).await;
        drop(turn);
        rest = later;
        match result {
            Ok(()) => {
                courier.outage.succeeded(started);
                courier.stalls.got_through(entry.id);
                courier.metrics.delivered(entry);
                ledger.done(entry.id);
            }
            Err(failure) => {
                if !report(holding, ledger, entry, started, failure, !later.is_empty()).await {
                    break;
                }
            }
        }
    }
    ledger.unsent(rest);
}

/// Returns whether the key's later entries may go on.
async fn report(
    holding: &Holding,
    ledger: &Ledger,
    entry: &Entry,
    started: Instant,
    failure: Failure,
    has_later: bool,
) -> bool {
    let courier = &holding.courier;
    if failure.kind == FailureKind::Stalled {
        courier.stalls.note(entry.id, &courier.name, &failure.reason);
    }
    if let Blame::Destination(delay) = courier.outage.failed(entry.id, started, &failure) {
        courier.metrics.attempted("outage");
        ledger.defer(
            entry.id,
            Some(failure.reason),
            delay.max(failure.retry_after.unwrap_or_default().min(delay * 12)),
        );
        return false;
    }
    let (verb, outcome) = match failure.kind {
        FailureKind::Block => ("block", "blocked"),
        FailureKind::NotYet => ("postpone", "postponed"),
        _ => ("fail", "failed"),
    };
    courier.metrics.attempted(outcome);
    tracing::debug!(destination = courier.name, id = entry.id, outcome, reason = failure.reason, "not delivered");
    let setback = Setback { id: entry.id, verb, reason: failure.reason, delay: failure.retry_after };
    // Whether they pass a blocked entry is the database's decision.
    match ledger.setback(setback, has_later && failure.kind == FailureKind::Block) {
        Some(passed) => passed.await.is_ok(),
        None => false,
    }
}
