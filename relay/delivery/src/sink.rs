//! Where entries go. A sink sends and says what happened; it knows nothing of PostgreSQL.

use std::time::Duration;

use tokio::sync::mpsc;

use crate::Entry;

pub trait Sink: Send + Sync {
    /// Starts sending, and returns at once. Each entry gets exactly one report, and a success only
    /// once the destination has confirmed it.
    ///
    /// No key has two entries under way, so a sink need not keep any order. One that keeps an entry
    /// takes a [detached](Entry::detached) copy. Several databases may share it.
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter);

    /// Why the destination is out of reach, where the sink knows that without sending.
    fn unreachable(&self) -> Option<String> {
        None
    }
}

/// Names one send. It is a plain number, so that a C library can carry it.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

pub(crate) struct Report {
    pub ticket: Ticket,
    pub result: Result<(), Box<Failure>>,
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
        _ = self.0.send(Report {
            ticket,
            result: result.map_err(Box::new),
        });
    }
}

/// Why an entry was not delivered.
#[derive(Clone)]
pub struct Failure {
    pub kind: FailureKind,
    /// For anybody: the log, the probes and `stats`.
    pub reason: String,
    /// The destination's own words, which may echo the payload. They go only to the entry's last failure.
    pub answer: Option<String>,
    pub retry_after: Option<Duration>,
    /// The entry was sent and no answer came, so the destination may still be working on it.
    pub is_unanswered: bool,
}

impl Failure {
    /// In the form that `outbox.status_line` takes apart again.
    pub(crate) fn with_answer(&self) -> String {
        match &self.answer {
            Some(answer) => format!("{}: {answer}", self.reason),
            None => self.reason.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum FailureKind {
    /// The destination is out of reach. No fault of the entry.
    Outage,
    /// The part of the destination that this key goes to is out of reach. No fault of the entry.
    Stalled,
    /// An outage, unless other keys are getting through.
    Ambiguous,
    /// The same, but if other keys are getting through, repeating cannot help.
    AmbiguousRefusal,
    /// Like `Ambiguous`, and the destination has asked for fewer calls.
    Throttled,
    /// Like `Ambiguous`, but a part of the destination may have taken the entry, and gets each repeat too.
    Partial,
    NotYet,
    Retry,
    /// A block, unless an earlier send of the entry [has gone unanswered](Failure::is_unanswered).
    Conflict,
    /// Repeating cannot help.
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
        }
    }
}
