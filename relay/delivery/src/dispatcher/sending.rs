//! Hands entries to the sink once they are next in their keys, and takes in the sink's reports.

use std::time::Duration;

use tokio::time::Instant;

use super::{Delivered, Dispatcher, Observer};
use crate::lease::Turn;
use crate::outage::breaker::Span;
use crate::outage::policy::LONGEST_DEFERRAL;
use crate::sink::{Fate, Report};
use crate::{Entry, Nack, Outcome, Reporter, Sink, Ticket};

/// A ticket packs two numbers. This many low bits are the entry's index in its lease (its "place"),
/// and the bits above them are the lease's number.
const PLACE_BITS: u32 = 20;
/// The most stalled entries that are retried at once.
///
/// Each send to a dead partition takes a whole timeout to fail. The keys of that partition are also
/// the oldest, so claims return them first and they could crowd out the healthy keys. Stalled
/// entries beyond this limit are therefore deferred again without being sent.
const MOST_STALLED: usize = 8;
/// With `one_batch_at_a_time`, the longest that a batch waits for the batch in flight. The wait
/// needs a limit because part of that batch may never be answered.
const LONGEST_BATCH_WAIT: Duration = Duration::from_millis(50);
/// A batch with fewer entries than this does not delay the next batch at all.
const SMALLEST_AWAITED_BATCH: usize = 5;

pub fn ticket(number: usize, place: usize) -> Ticket {
    Ticket(number << PLACE_BITS | place)
}

fn number_and_place(ticket: Ticket) -> (usize, usize) {
    (ticket.0 >> PLACE_BITS, ticket.0 & ((1 << PLACE_BITS) - 1))
}

pub struct Sending {
    pub under_way: usize,
    /// The tickets of stalled entries that are being tried again.
    stalled: Vec<usize>,
    /// No send starts before this time, because of the rate limit or the batch in flight.
    pub not_before: Instant,
    /// When the batch in flight was sent, and how many of its entries have no report yet.
    batch_in_flight: (Instant, usize),
}

impl Sending {
    pub fn new(now: Instant) -> Self {
        Sending {
            under_way: 0,
            stalled: Vec::new(),
            not_before: now,
            batch_in_flight: (now, 0),
        }
    }

    /// Counts a report against the batch in flight. The last report lets the next batch go.
    fn note_end(&mut self, send: Span) {
        let (began, open) = &mut self.batch_in_flight;
        if send.started == *began && *open > 0 {
            *open -= 1;
            if *open == 0 {
                self.not_before = send.ended;
            }
        }
    }
}

impl<O: Observer> Dispatcher<O> {
    /// The most entries that could be handed to the sink now.
    pub fn sendable(&self, now: Instant) -> usize {
        let room = if now < self.sending.not_before {
            0
        } else {
            self.limits
                .concurrency
                .saturating_sub(self.sending.under_way)
        };
        self.turns.len().min(room)
    }

    /// Whether the rate limit and the batch in flight allow a send now.
    fn may_start(&mut self, now: Instant) -> bool {
        if !self.limits.spacing.is_zero() && !self.turns.is_empty() {
            self.sending.not_before = self.share.slot(self.limits.spacing, now);
        }
        self.sending.not_before <= now
    }

    /// Hands the sink one batch of all the entries that may be sent now.
    ///
    /// Returns true if it dealt with any entry without sending it. The sink will not report on such
    /// an entry, so the caller must run the dispatcher again and not wait.
    pub fn send(&mut self, sink: &dyn Sink, reporter: &Reporter, now: Instant) -> bool {
        let (mut tickets, mut any_unsent) = (Vec::with_capacity(self.sendable(now)), false);
        while self.sending.under_way < self.limits.concurrency
            && self.may_start(now)
            && let Some(ticket) = self.turns.pop_front()
        {
            let (number, place) = number_and_place(ticket);
            let Some(lease) = self.leases.get_mut(&number) else {
                continue;
            };
            match lease.take_turn(place, now) {
                Turn::Send => {}
                Turn::NotNow => continue,
                Turn::Gone { next } => {
                    self.turns
                        .extend(next.map(|next| self::ticket(number, next)));
                    any_unsent = true;
                    continue;
                }
            }
            let id = lease.id_at(place);
            if self.policy.has_stalled(id) {
                if self.sending.stalled.len() == MOST_STALLED {
                    lease.nack(
                        place,
                        Nack {
                            id,
                            outcome: Outcome::Defer,
                            reason: None,
                            delay: Some(LONGEST_DEFERRAL),
                            is_unanswered: false,
                        },
                    );
                    any_unsent = true;
                    continue;
                }
                self.sending.stalled.push(ticket.0);
            }
            self.sending.under_way += 1;
            self.share.use_slot();
            tickets.push(ticket);
        }
        let sends = tickets.len();
        let batch = self.start_runs(tickets, sink, reporter, now);
        if self.limits.one_batch_at_a_time && sends >= SMALLEST_AWAITED_BATCH {
            self.sending.batch_in_flight = (now, sends);
            self.sending.not_before = now + LONGEST_BATCH_WAIT;
        }
        if !batch.is_empty() {
            sink.send(&batch, reporter);
        }
        self.update_share();
        any_unsent
    }

    /// Offers the sink the runs that start at these tickets. Starts each remaining ticket as the
    /// send of one entry, and returns those entries.
    fn start_runs(
        &mut self,
        tickets: Vec<Ticket>,
        sink: &dyn Sink,
        reporter: &Reporter,
        now: Instant,
    ) -> Vec<(Ticket, Entry)> {
        let run_at = |(index, ticket): (usize, &Ticket)| {
            let (number, place) = number_and_place(*ticket);
            Some((index, self.leases[&number].run_at(place, *ticket, now)?))
        };
        let (indexes, runs): (Vec<_>, Vec<_>) =
            tickets.iter().enumerate().filter_map(run_at).unzip();
        let mut lengths = vec![0; tickets.len()];
        if !runs.is_empty() {
            for (index, taken) in indexes.into_iter().zip(sink.send_runs(&runs, reporter)) {
                lengths[index] = taken;
            }
        }
        let mut alone = Vec::with_capacity(tickets.len());
        for (ticket, length) in tickets.into_iter().zip(lengths) {
            let (number, place) = number_and_place(ticket);
            let lease = self.leases.get_mut(&number).expect("found just now");
            match length {
                0 => alone.push((ticket, lease.start(place, now))),
                _ => lease.start_run(place, length, now),
            }
        }
        alone
    }

    pub fn receive(&mut self, reports: impl Iterator<Item = Report>, now: Instant) {
        let mut delivered = Vec::new();
        for Report { ticket: sent, fate } in reports {
            self.sending.under_way -= 1;
            self.sending.stalled.retain(|stalled| *stalled != sent.0);
            let (number, place) = number_and_place(sent);
            // Ignore a report that arrives after its lease was dropped or abandoned.
            let Some(lease) = self.leases.get_mut(&number) else {
                continue;
            };
            let Some(started) = lease.end(place) else {
                continue;
            };
            let (id, send) = (
                lease.id_at(place),
                Span {
                    started,
                    ended: now,
                },
            );
            self.sending.note_end(send);
            match fate {
                Fate::Stored { partition } => {
                    self.policy.succeeded(id, send, lease.purpose);
                    delivered.extend(lease.sent_with(place).map(|place| Delivered {
                        id: lease.id_at(place),
                        age: lease.age(place, now),
                    }));
                    let next = lease.deliver(place, partition);
                    self.turns.extend(next.map(|next| ticket(number, next)));
                }
                Fate::RunFailed => {
                    let next = lease.undo_run(place);
                    self.turns.extend(next.map(|next| ticket(number, next)));
                }
                Fate::Failed(failure) => {
                    let nack = self.policy.judge(id, &failure, send, lease.purpose);
                    tracing::debug!(destination = self.name, id, outcome = ?nack.outcome, reason = failure.reason, "not delivered");
                    self.observer.nack(&nack, &failure);
                    lease.nack(place, nack);
                }
            }
        }
        if !delivered.is_empty() {
            self.observer.delivered(&delivered);
        }
    }
}
