//! The retries' share of a claim: at most half, while some key's first entry is untried and
//! waiting.
//!
//! Entries that follow a retry in its key count as retries too, because they are likely to fail
//! with it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::request::Request;

pub struct Quota {
    /// Whether an untried entry is waiting. If not, retries may fill the whole claim.
    contested: bool,
    entries_left: usize,
    bytes_left: usize,
    /// The lanes from which this claim has admitted a retry.
    retrying: FxHashSet<i64>,
    /// For a probe: the limit on entries per key, and how many each key has offered.
    per_key: Option<(usize, FxHashMap<i64, usize>)>,
    /// Whether this claim's first entry may be a retry that exceeds the share.
    ///
    /// A retry that is too large, or would limit the batch, never fits into half of a claim. So
    /// that it does not starve, it may have every second claim.
    had_turn: bool,
    /// This claim declined such a retry as its first entry, so the next claim must allow it.
    pub owes_turn: bool,
}

/// An entry that a claim is about to take.
pub struct Candidate {
    pub lane: i64,
    pub size: usize,
    pub tried: bool,
    /// Taking the entry would make its claim smaller.
    pub limits_batch: bool,
    pub is_first: bool,
}

impl Quota {
    pub fn new(request: &Request) -> Self {
        Quota {
            contested: false,
            entries_left: request.max_entries as usize / 2,
            bytes_left: request.max_bytes as usize / 2,
            retrying: FxHashSet::default(),
            per_key: None,
            had_turn: false,
            owes_turn: false,
        }
    }

    /// Limits retries to their share. Call this when an untried entry is waiting.
    pub fn enforce(&mut self, is_retry_turn: bool) {
        (self.contested, self.had_turn) = (true, is_retry_turn);
    }

    pub fn limit_each_key(&mut self, most: usize) {
        self.per_key = Some((most, FxHashMap::default()));
    }

    /// Whether the entry may be taken. If so, it is counted against the quota.
    pub fn admits(&mut self, entry: &Candidate) -> bool {
        if let Some((most, counts)) = &mut self.per_key {
            let count = counts.entry(entry.lane).or_default();
            *count += 1;
            return count <= most;
        }
        if !self.contested || !(entry.tried || self.retrying.contains(&entry.lane)) {
            return true;
        }
        let fits = self.entries_left > 0 && entry.size <= self.bytes_left && !entry.limits_batch;
        if !(fits || entry.is_first && self.had_turn) {
            self.owes_turn |= entry.is_first;
            return false;
        }
        self.entries_left = self.entries_left.saturating_sub(1);
        self.bytes_left = self.bytes_left.saturating_sub(entry.size);
        self.retrying.insert(entry.lane);
        true
    }
}
