//! The dispatcher's calls to the database, and what it does with their answers.
//!
//! A lease whose entries were all delivered is acknowledged by the next `exchange`, which can claim
//! in the same call. Every other lease is reported through `settle` calls of its own.

use anyhow::Result;
use tokio::time::Instant;

use super::sending::ticket;
use super::{Dispatcher, Observer};
use crate::congestion::Claimed;
use crate::lease::{Lease, Purpose};
use crate::pace::{GIVE_WAY, GIVE_WAY_TO_BROKERS};
use crate::{Exchange, Exchanged, Settled, Settlement, Wanted};

pub enum Call {
    Exchange(Exchange),
    /// Settles the lease that has this number in the dispatcher.
    Settle(usize, Settlement),
    Wait,
}

pub enum Answer {
    Exchanged(Result<Exchanged>),
    Settled(usize, Result<Settled>),
    Woken,
}

/// The exchange that is under way.
pub struct Exchanging {
    asked: Instant,
    /// The numbers of the leases that the exchange acknowledges.
    finished: Vec<usize>,
    claim: Option<(Purpose, Wanted)>,
    long_poll: bool,
    /// The count of lost connections when the exchange began.
    losses: u64,
}

/// Whether the whole lease was delivered and is ready to be acknowledged by an exchange.
fn is_finished(lease: &Lease) -> bool {
    lease.is_all_delivered() && lease.pending_acks.is_idle() && !lease.pending_acks.is_empty()
}

/// When the lease next needs a `settle` call. A finished lease is in no hurry for that call,
/// because an exchange will usually acknowledge the lease first.
pub fn settle_at(lease: &Lease) -> Option<Instant> {
    lease
        .pending_acks
        .due(!lease.is_sending() && !is_finished(lease))
}

impl<O: Observer> Dispatcher<O> {
    /// The next database call to start, if any is due. The caller must make the call and pass its
    /// answer to [`Self::hear`].
    pub fn next_call(&mut self, now: Instant) -> Option<Call> {
        if let Some(exchange) = self.next_exchange(now) {
            return Some(Call::Exchange(exchange));
        }
        let is_due = |(_, lease): &(_, &mut Lease)| settle_at(lease).is_some_and(|due| due <= now);
        if let Some((number, lease)) = self.leases.iter_mut().find(is_due) {
            return Some(Call::Settle(
                *number,
                lease.pending_acks.settlement(!lease.is_sending(), now),
            ));
        }
        let could_claim = self.exchange.is_none() && self.takes_usual_claims();
        (could_claim && self.pace.starts_waiting(!self.leases.is_empty(), now))
            .then_some(Call::Wait)
    }

    fn takes_usual_claims(&self) -> bool {
        !self.is_stopping() && !self.policy.breaker.is_open() && self.has_room()
    }

    /// Builds an exchange if there is a lease to acknowledge or a claim to make. Only one exchange
    /// runs at a time.
    fn next_exchange(&mut self, now: Instant) -> Option<Exchange> {
        if self.exchange.is_some() || !self.pace.allows_call(now) {
            return None;
        }
        let finished: Vec<usize> = self
            .leases
            .iter()
            .filter(|(_, lease)| is_finished(lease))
            .map(|(number, _)| *number)
            .collect();
        let probe = if self.is_stopping() {
            None
        } else {
            self.probes.start(&self.policy.breaker, &self.limits, now)
        };
        // Acknowledging a lease frees its keys, which may have more entries waiting. So a claim is
        // worthwhile even if the last claim drained the queue.
        let may_find_work =
            !self.pace.is_giving_way(now) && (!self.pace.is_drained() || !finished.is_empty());
        let wanted = Wanted {
            one_each: self.variety.wants_one_each(),
            ..self.limits.usual_claim()
        };
        let usual =
            (may_find_work && self.takes_usual_claims()).then_some((Purpose::Usual, wanted));
        let mut claim = probe.or(usual);
        if let Some((_, wanted)) = &mut claim {
            wanted.entries = wanted.entries.min(self.pace.most_entries());
        }
        let (purpose, wanted) = claim.unzip();
        if purpose.is_none() && finished.is_empty() {
            return None;
        }
        // Long-poll only if this exchange acknowledges every lease. Otherwise another lease could
        // finish during the poll, and its keys would stay leased until the poll ended.
        let long_poll = purpose == Some(Purpose::Usual)
            && self.pace.is_steady()
            && finished.len() == self.leases.len();
        let gives_way = purpose == Some(Purpose::Usual)
            && self.limits.one_batch_at_a_time
            && self.pace.has_given_way()
            && finished.is_empty();
        let mut lease_ids = Vec::new();
        for number in &finished {
            let pending_acks = &mut self.leases.get_mut(number)?.pending_acks;
            pending_acks.begin_call(now);
            lease_ids.push(pending_acks.lease_id);
        }
        self.exchange = Some(Exchanging {
            asked: now,
            finished,
            claim,
            long_poll,
            losses: self.losses,
        });
        Some(Exchange {
            finished: lease_ids,
            wanted,
            long_poll,
            gives_way,
        })
    }

    /// Takes in the answer to a call that [`Self::next_call`] returned.
    pub fn hear(&mut self, answer: Answer, now: Instant) {
        match answer {
            Answer::Woken => self.pace.woken(),
            Answer::Exchanged(result) => self.exchanged(result, now),
            Answer::Settled(number, result) => {
                let lease = self
                    .leases
                    .get_mut(&number)
                    .expect("a lease stays while a call is under way");
                match result {
                    Ok(settled) => self.turns.extend(
                        lease
                            .hear(settled, now)
                            .into_iter()
                            .map(|place| ticket(number, place)),
                    ),
                    Err(error) => {
                        tracing::debug!(
                            error = format!("{error:#}"),
                            "cannot settle; trying again"
                        );
                        lease.pending_acks.failed(now);
                    }
                }
            }
        }
    }

    fn exchanged(&mut self, result: Result<Exchanged>, now: Instant) {
        let Exchanging {
            asked,
            finished,
            claim,
            long_poll,
            losses,
        } = self.exchange.take().expect("an exchange was under way");
        let all_finished = result
            .as_ref()
            .is_ok_and(|exchanged| exchanged.all_finished);
        for number in finished {
            let pending_acks = &mut self
                .leases
                .get_mut(&number)
                .expect("a lease stays while a call is under way")
                .pending_acks;
            match all_finished {
                true => pending_acks.hear(
                    Settled {
                        remaining: Vec::new(),
                        expires_in: Default::default(),
                        paused: false,
                    },
                    now,
                ),
                false => pending_acks.failed(now),
            }
        }
        let Some((purpose, wanted)) = claim else {
            return;
        };
        self.probes.claimed(purpose, now);
        let claim = match result {
            Ok(exchanged) if exchanged.is_turn_taken => {
                let pause = match self.limits.one_batch_at_a_time {
                    true => GIVE_WAY_TO_BROKERS,
                    false => GIVE_WAY,
                };
                self.pace.give_way(now + pause);
                return self.probes.ended(purpose, false, now);
            }
            Ok(exchanged) => exchanged.claim,
            Err(error) => {
                if self.pace.failed(wanted.entries, now) {
                    tracing::warn!(
                        destination = self.name,
                        error = format!("{error:#}"),
                        "cannot claim; trying again"
                    );
                }
                return self.probes.ended(purpose, false, now);
            }
        };
        self.pace.succeeded();
        if purpose == Purpose::Usual {
            let entries = claim.as_ref().map_or(&[][..], |claim| &claim.entries);
            let bytes: usize = entries
                .iter()
                .filter_map(|entry| entry.payload.as_ref())
                .map(|payload| payload.len())
                .sum();
            let was_full =
                entries.len() == wanted.entries || bytes > self.limits.usual_claim().bytes / 2;
            self.pace.claimed(entries.len(), was_full, now);
            if !long_poll {
                let claimed = Claimed {
                    entries: entries.len(),
                    bytes,
                    was_full,
                };
                let pause = self.congestion.pause_after(claimed, now - asked);
                self.pace.rest_until(now + pause);
            }
        }
        let Some(claim) = claim else {
            self.variety.claimed(false);
            return self.probes.ended(purpose, false, now);
        };
        self.observer.claimed(&claim.entries);
        let (mut lease, heads) = Lease::new(claim, purpose, asked, now);
        self.variety.claimed(
            self.limits.one_batch_at_a_time && heads.len() > self.limits.batch_size * 3 / 4,
        );
        // A connection was lost during the claim, so the database may have forgotten this lease.
        if losses != self.losses {
            lease.stop();
        }
        let number = self.next_number;
        self.next_number += 1;
        self.turns
            .extend(heads.into_iter().map(|place| ticket(number, place)));
        self.leases.insert(number, lease);
    }
}
