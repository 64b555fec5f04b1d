//! How much of a claim goes to retries: at most half, while an untried entry heads its key.
//!
//! What follows a retry in its key counts as a retry too, since it is likely to share its fate.

use rustc_hash::{FxHashMap, FxHashSet};

use super::request::Request;

pub struct Quota {
    /// Whether an untried entry is waiting.
    contested: bool,
    entries_left: usize,
    bytes_left: usize,
    retrying: FxHashSet<i64>,
    /// For a probe: the most entries of one key, and how many each has had.
    per_key: Option<(usize, FxHashMap<i64, usize>)>,
    /// A retry that cannot keep to half of a claim gets every second one.
    had_turn: bool,
    pub owes_turn: bool,
}

/// An entry that a claim is about to take.
pub struct Candidate {
    pub lane: i64,
    pub size: usize,
    pub tried: bool,
    /// It must be the claim's only entry.
    pub alone: bool,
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

    /// An untried entry is waiting.
    pub fn enforce(&mut self, is_retry_turn: bool) {
        (self.contested, self.had_turn) = (true, is_retry_turn);
    }

    pub fn limit_each_key(&mut self, most: usize) {
        self.per_key = Some((most, FxHashMap::default()));
    }

    /// Counts the entry if it may be taken.
    pub fn admits(&mut self, entry: &Candidate) -> bool {
        if let Some((most, counts)) = &mut self.per_key {
            let count = counts.entry(entry.lane).or_default();
            *count += 1;
            return count <= most;
        }
        if !self.contested || !(entry.tried || self.retrying.contains(&entry.lane)) {
            return true;
        }
        let fits = self.entries_left > 0 && entry.size <= self.bytes_left && !entry.alone;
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
