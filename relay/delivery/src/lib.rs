//! Delivery for one destination: claim from a [`Queue`], hand batches to a [`Sink`], and settle.
//!
//! This crate knows nothing of PostgreSQL, Kafka or operators. Only [`deliver`] waits or reads the
//! clock. The rest is plain state that is told the time, so a test can simulate hours in a moment.

#![forbid(unsafe_code)]

mod congestion;
mod dispatcher;
mod driver;
mod entry;
mod lease;
mod outage;
mod pace;
mod queue;
mod share;
mod sink;

pub use dispatcher::{Delivered, Limits, Observer};
pub use driver::deliver;
pub use entry::Entry;
pub use pace::{is_worth_logging, pause_after};
pub use queue::{Claim, Exchange, Exchanged, Nack, Outcome, Queue, Settled, Settlement, Wanted};
pub use share::Allowance;
pub use sink::{Failure, FailureKind, Reporter, Run, Sink, Ticket};
