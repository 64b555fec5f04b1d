//! Telling an outage of the destination from a failure of one entry.
//!
//! The naive relay counts every failure against its entry. Then an hour's outage uses up the
//! attempts of the whole backlog, and a person has to reopen it. So the next idea is to go by the
//! answer, and to take a 503 for an outage and a 404 for the entry's fault. But a gateway answers
//! 404 to everything during a deploy, and a receiver can answer 503 to one entry for ever.
//!
//! Such an answer is ambiguous, and only other keys can show what it means:
//!
//! 1. [`policy`] makes the entry a suspect, and hands it back at no cost. If it fails again and
//!    another key has succeeded in between, the fault is its own, and it costs an attempt or blocks.
//! 2. [`breaker`] is a circuit breaker. It opens when eight suspects fail with no answer in between,
//!    or at once when the destination cannot be reached. While it is open, there are no usual claims.
//! 3. [`probes`] are the small claims that find out when to close it again. Probing only the oldest
//!    entries would fail for ever if those are the ones at fault, with healthy keys waiting behind
//!    them. So a second series of probes tries the newest keys.

pub mod breaker;
pub mod policy;
pub mod probes;
