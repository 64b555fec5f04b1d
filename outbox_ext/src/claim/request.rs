//! What a claim asks for, and the limits of that.

use crate::error::{invalid, too_large};

const MOST_ENTRIES: i32 = 1_000_000;
const LONGEST_LEASE: i64 = 3_600_000_000;

/// Where in the queue a claim begins.
pub enum End {
    Oldest,
    Newest { max_keys: i32 },
}

pub struct Request<'a> {
    pub end: End,
    /// Take only the first entry of each key.
    pub one_each: bool,
    pub destination: &'a str,
    pub max_entries: i32,
    pub lease_micros: Option<i64>,
    pub worker: Option<&'a str>,
    pub max_bytes: i32,
}

impl Request<'_> {
    pub(super) fn check(&self) {
        if !(1..=MOST_ENTRIES).contains(&self.max_entries) {
            invalid(format!(
                "max_entries must be between 1 and {MOST_ENTRIES}, not {}",
                self.max_entries
            ));
        }
        if let End::Newest { max_keys: ..1 } = self.end {
            invalid("max_keys must be at least 1".into());
        }
        if self.max_bytes < 1 {
            invalid(format!(
                "max_bytes must be at least 1, not {}",
                self.max_bytes
            ));
        }
        if self
            .lease_micros
            .is_some_and(|micros| !(1..=LONGEST_LEASE).contains(&micros))
        {
            invalid("lease must be more than 0 and at most 1 hour".into());
        }
        if self.worker.is_some_and(|worker| worker.len() > 255) {
            too_large("worker is over the limit of 255 bytes".into());
        }
    }
}
