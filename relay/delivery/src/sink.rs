//! Where entries go. A sink sends and says what happened; it knows nothing of PostgreSQL.

use std::time::Duration;

use tokio::sync::mpsc;

use crate::Entry;

pub trait Sink: Send + Sync {
    /// Starts sending, and returns at once. The sink must report on each entry exactly once, and
    /// may report a success only after the destination has confirmed the entry.
    ///
    /// No key has two entries in flight, so a sink need not keep any order. A sink that keeps an
    /// entry after this call must take a [detached](Entry::detached) copy. The dispatchers of
    /// several databases may share one sink.
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter);

    /// Starts sending runs, and returns how many entries it has taken from the start of each. The
    /// sink must [report](Reporter::report_run) once on each run of which it has taken any.
    ///
    /// The destination must store all of the taken entries in their order, or none of them. Only a
    /// sink that [names partitions](Reporter::report_stored_in) is offered runs.
    fn send_runs(&self, runs: &[Run], _: &Reporter) -> Vec<usize> {
        vec![0; runs.len()]
    }

    /// Why the destination is unreachable, if the sink knows that without sending an entry.
    fn unreachable(&self) -> Option<String> {
        None
    }
}

/// Consecutive entries of one key and topic, whose predecessor the destination has confirmed.
pub struct Run<'a> {
    pub ticket: Ticket,
    /// Where the predecessor was stored.
    pub partition: i32,
    pub entries: Vec<&'a Entry>,
}

/// Names one send. It is a plain number, so that a C library can carry it.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

pub(crate) struct Report {
    pub ticket: Ticket,
    pub fate: Fate,
}

pub(crate) enum Fate {
    Stored {
        partition: Option<i32>,
    },
    Failed(Box<Failure>),
    /// A failed run says nothing about any one of its entries, so it needs no reason.
    RunFailed,
}

pub(crate) type Reports = mpsc::UnboundedReceiver<Report>;

#[derive(Clone)]
pub struct Reporter(mpsc::UnboundedSender<Report>);

pub(crate) fn reports() -> (Reporter, Reports) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Reporter(sender), receiver)
}

impl Reporter {
    /// Works from any thread.
    pub fn report(&self, ticket: Ticket, result: Result<(), Failure>) {
        self.send(
            ticket,
            match result {
                Ok(()) => Fate::Stored { partition: None },
                Err(failure) => Fate::Failed(Box::new(failure)),
            },
        );
    }

    /// Reports a success, and lets the key's next entries be offered as a [`Run`].
    pub fn report_stored_in(&self, ticket: Ticket, partition: i32) {
        let partition = Some(partition);
        self.send(ticket, Fate::Stored { partition });
    }

    /// Reports the partition that has stored a whole run, or `None` if the run was not confirmed.
    pub fn report_run(&self, ticket: Ticket, stored_in: Option<i32>) {
        match stored_in {
            Some(partition) => self.report_stored_in(ticket, partition),
            None => self.send(ticket, Fate::RunFailed),
        }
    }

    fn send(&self, ticket: Ticket, fate: Fate) {
        _ = self.0.send(Report { ticket, fate });
    }
}

/// Why an entry was not delivered.
#[derive(Clone)]
pub struct Failure {
    pub kind: FailureKind,
    /// Safe to show to anybody. It appears in the log and in `outbox.stats`.
    pub reason: String,
    /// The destination's own response text, which may echo the payload. It is stored only in the
    /// entry's `last_failure`.
    pub answer: Option<String>,
    pub retry_after: Option<Duration>,
    /// The entry was sent and no answer came, so the destination may still be working on it.
    pub is_unanswered: bool,
    /// The destination has said that it is gone for good.
    pub is_gone: bool,
}

impl Failure {
    /// The reason followed by the answer, in the form from which `outbox.status_line` can remove
    /// the answer again.
    pub(crate) fn with_answer(&self) -> String {
        match &self.answer {
            Some(answer) => format!("{}: {answer}", self.reason),
            None => self.reason.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum FailureKind {
    /// The destination is unreachable. The entry is not at fault.
    Outage,
    /// The part of the destination that this key goes to, such as a partition, is unreachable. The
    /// entry is not at fault.
    Stalled,
    /// Counts as an outage. But if other keys are getting through, it costs the entry an attempt.
    Ambiguous,
    /// Like `Ambiguous`, but if other keys are getting through, the entry is blocked.
    AmbiguousRefusal,
    /// Like `Ambiguous`, and the destination has asked for fewer calls.
    Throttled,
    /// Like `Ambiguous`, but part of the destination may have taken the entry. That part gets a
    /// duplicate with each retry.
    Partial,
    /// The destination is not ready for this entry. The entry is postponed.
    NotYet,
    /// The entry has failed, which costs an attempt, but a retry may succeed.
    Retry,
    /// Blocks the entry, unless an earlier send [got no answer](Failure::is_unanswered) or its
    /// lease expired. The receiver may then still be working on that send, so the entry is retried.
    Conflict,
    /// A retry cannot help, so the entry is blocked.
    Block,
}

impl FailureKind {
    pub fn because(self, reason: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            reason: reason.into(),
            answer: None,
            retry_after: None,
            is_unanswered: false,
            is_gone: false,
        }
    }
}
