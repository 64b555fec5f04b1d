//! Sending one key's entries of a lease, in order, until one does not get through.

use std::time::Instant;

use super::budget::Share;
use super::lease::Holding;
use super::outage::{Blame, LONGEST_DEFERRAL};
use super::settle::Ledger;
use crate::database::worker::{Outcome, Setback};
use crate::sink::{Entry, Failure, FailureKind};

/// A setback takes the key's later entries out of the lease with it.
pub async fn send(holding: &Holding, ledger: &Ledger, entries: Vec<Entry>, _share: Share) {
    let courier = &holding.courier;
    for (place, entry) in entries.iter().enumerate() {
        let id = entry.id;
        let Ok(_retrying) = courier.stalls.admit(id) else {
            return ledger.set_back(Setback {
                id,
                outcome: Outcome::Defer,
                reason: None,
                delay: Some(LONGEST_DEFERRAL),
            });
        };
        let turn = courier.sink.turn(&holding.no_more_sends).await;
        let is_leased = ledger.is_leased(id).await;
        let started = Instant::now();
        if !is_leased || started >= holding.valid_until() || !holding.may_go_on() {
            // It may have been erased, and then its successor must go back by its own name.
            return entries[place..].iter().for_each(|entry| ledger.set_back(Setback::skip(entry.id)));
        }
        let result = courier.sink.send(entry).await;
        drop(turn);
        let Err(failure) = result else {
            courier.outage.succeeded(started, holding.purpose.end());
            courier.stalls.got_through(id);
            courier.metrics.delivered(entry);
            ledger.done(id);
            continue;
        };
        let setback = judge(holding, id, started, failure);
        let may_be_passed = setback.outcome == Outcome::Block && place + 1 < entries.len();
        ledger.set_back(setback);
        if !may_be_passed {
            return;
        }
        // Whether the later entries stay in the lease is the database's decision.
        Box::pin(ledger.until_settled(id)).await;
    }
}

fn judge(holding: &Holding, id: i64, started: Instant, failure: Failure) -> Setback {
    let courier = &holding.courier;
    if failure.kind == FailureKind::Stalled {
        courier.stalls.note(id, &courier.name, &failure.reason);
    }
    let (outcome, label, delay) =
        match (courier.outage.failed(id, started, &failure, holding.purpose.end()), failure.kind) {
            (Blame::Destination(delay), _) => {
                let asked_for = failure.retry_after.unwrap_or_default().min(delay * 12);
                (Outcome::Defer, "outage", Some(delay.max(asked_for)))
            }
            (Blame::Entry, FailureKind::Block) => (Outcome::Block, "blocked", None),
            (Blame::Entry, FailureKind::NotYet) => (Outcome::Postpone, "postponed", failure.retry_after),
            (Blame::Entry, _) => (Outcome::Fail, "failed", failure.retry_after),
        };
    courier.metrics.attempted(label);
    tracing::debug!(destination = courier.name, id, outcome = label, reason = failure.reason, "not delivered");
    Setback { id, outcome, reason: Some(failure.reason), delay }
}
