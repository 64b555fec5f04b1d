//! Telling an outage of the destination from a failure of one entry.
//!
//! An entry has a limited number of attempts, after which it is blocked and waits for a person. An
//! outage must not use up those attempts, and a few bad entries must not stop the other keys.
//!
//! # Why the simple ways fail
//!
//! The naive relay counts every failure as an attempt. An hour's outage then blocks the whole
//! backlog, and a person has to reopen it.
//!
//! The next idea is to go by the status: take a 503 for an outage, and a 404 for the entry's fault.
//! But a gateway can answer 404 to everything during a deploy, which blocks the backlog again. And
//! a receiver can answer 503 to one entry for ever, so that nobody is ever told about that entry.
//!
//! Such a failure is ambiguous. Only the results of other keys can show what it means.
//!
//! # Terms
//!
//! - A result is *conclusive* if it shows that the destination works: a success, or a failure that
//!   is taken to be about the entry, such as a 422 or a 500. Such a failure always counts.
//! - Any other failure is *inconclusive*: an ambiguous status, a timeout, a refused connection.
//! - A *suspect* is an entry that has had an inconclusive failure.
//! - To *defer* an entry is to return it to the database with a delay, without counting an attempt.
//!
//! # What the relay does
//!
//! 1. [`policy`] defers a suspect. If the suspect fails again, and another key has succeeded in
//!    between, then the destination works and the entry is at fault. That failure costs an attempt
//!    or blocks the entry. If no other suspect is failing, it is enough that the other key's
//!    send overlapped the suspect's last one. A suspect is never blamed when the destination
//!    cannot be reached, nor while the circuit breaker is open.
//! 2. With deferral alone, the relay would keep sending the whole backlog to a dead destination. So
//!    the circuit [`breaker`] opens when eight suspects fail with no conclusive result in between,
//!    or at once when the destination cannot be reached. While it is open, the usual claims stop.
//! 3. The relay must then learn when the outage is over. [`probes`] are small claims of the oldest
//!    entries, with a pause between them. A conclusive result for one of them closes the breaker.
//! 4. But the oldest entries may be the very ones at fault. Probing only those would fail for ever,
//!    with healthy keys waiting behind them. So a second series of probes delivers the newest
//!    untried keys. Its successes do not close the breaker, since the oldest keys may still fail.
//!    They do end the outage that is reported, because the destination works.
//!
//! A *stalled* entry is a case apart: only its part of the destination, such as one Kafka
//! partition, is unreachable. It is deferred, but does not become a suspect or count towards
//! opening the breaker. The dispatcher limits how many stalled entries it retries at once.

pub mod breaker;
pub mod policy;
pub mod probes;
