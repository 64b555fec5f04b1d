//! The life of one lease: its keys are sent side by side while outcomes are settled and it is renewed.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustc_hash::FxHashMap;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Courier;
use super::budget::Share;
use super::settle::Ledger;
use crate::database::worker::{Claim, End};
use crate::sink::Entry;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Its sends stop when an outage begins.
    Usual,
    ProbeOldest,
    ProbeNewest,
}

impl Purpose {
    pub fn end(self) -> End {
        if self == Purpose::ProbeNewest { End::Newest } else { End::Oldest }
    }
}

pub struct Lease {
    holding: Holding,
    ledger: Ledger,
    keys: Vec<(Vec<Entry>, Share)>,
}

/// What the parts of a lease's task share.
pub struct Holding {
    pub courier: Arc<Courier>,
    pub purpose: Purpose,
    pub lease_id: Uuid,
    pub length: Duration,
    /// The relay is stopping, or the destination was paused.
    pub no_more_sends: CancellationToken,
    /// Counted from before we asked, so never later than the database thinks.
    valid_until: Mutex<Instant>,
}

impl Holding {
    pub fn valid_until(&self) -> Instant {
        *self.valid_until.lock().unwrap()
    }

    pub fn may_go_on(&self) -> bool {
        let has_met_outage = self.purpose == Purpose::Usual && self.courier.outage.is_down();
        !has_met_outage && !self.no_more_sends.is_cancelled()
    }

    /// Keeps the lease alive. Returns only when it is lost.
    async fn renew(&self) {
        let mut renewal = self.valid_until() - self.length * 2 / 3;
        loop {
            tokio::time::sleep_until(renewal.into()).await;
            let asked = Instant::now();
            if asked >= self.valid_until() {
                return;
            }
            let extend = self.courier.relay.database.extend(self.lease_id, self.length);
            match tokio::time::timeout_at(self.valid_until().into(), extend).await {
                Ok(Ok(true)) => {
                    *self.valid_until.lock().unwrap() = asked + self.length;
                    renewal = asked + self.length / 3;
                }
                Ok(Err(_)) => renewal = self.valid_until().min(Instant::now() + self.length / 20),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }
}

impl Lease {
    pub fn new(courier: Arc<Courier>, purpose: Purpose, claim: Claim, asked: Instant, length: Duration) -> Self {
        let ledger = Ledger::new(claim.entries.iter().map(|entry| entry.id).collect());
        let no_more_sends = courier.relay.stopping.child_token();
        let mut places = FxHashMap::with_capacity_and_hasher(claim.entries.len(), Default::default());
        let mut count = 0;
        let places: Vec<usize> = (claim.entries.iter())
            .map(|entry| {
                let place = entry.key.as_deref().map_or(count, |key| *places.entry(key).or_insert(count));
                count = count.max(place + 1);
                place
            })
            .collect();
        let mut keys: Vec<Vec<Entry>> = (0..count).map(|_| Vec::with_capacity(1)).collect();
        claim.entries.into_iter().zip(places).for_each(|(entry, place)| keys[place].push(entry));

        let share = |entries: &[Entry]| courier.budget.take(entries.iter().map(Entry::size).sum());
        let keys = keys
            .into_iter()
            .map(|entries| (share(&entries), entries))
            .map(|(share, entries)| (entries, share))
            .collect();
        Lease {
            keys,
            ledger,
            holding: Holding {
                courier,
                purpose,
                lease_id: claim.lease_id,
                length,
                no_more_sends,
                valid_until: Mutex::new(asked + length),
            },
        }
    }

    pub fn len(&self) -> usize {
        self.keys.iter().map(|(entries, _)| entries.len()).sum()
    }

    /// Returns whether every entry was delivered.
    pub async fn deliver(self) -> bool {
        let count = self.len();
        // Lets the next claim go out first, so that the database works while we send.
        tokio::task::yield_now().await;
        let (holding, ledger) = (&self.holding, &self.ledger);
        let relay = &holding.courier.relay;
        let mut keys: FuturesUnordered<_> =
            self.keys.into_iter().map(|(entries, share)| super::key::send(holding, ledger, entries, share)).collect();
        let sending = async move {
            let out_of_time = async {
                relay.stopping.cancelled().await;
                tokio::time::sleep(relay.shutdown_timeout).await;
            };
            // Dropping the keys' futures is what stops the sending.
            tokio::select! {
                biased;
                () = holding.renew() => {
                    tracing::warn!(destination = holding.courier.name, "a lease was lost; its unconfirmed entries may be sent twice");
                }
                () = out_of_time => {}
                () = tokio::task::unconstrained(async { while keys.next().await.is_some() {} }) => {}
            }
            drop(keys);
            ledger.close();
        };
        tokio::join!(sending, ledger.settle(holding));
        ledger.delivered() == count
    }
}
