//! The contract, as simply as it can be written down.

use std::collections::{BTreeMap, BTreeSet};

pub const ATTEMPTS: u32 = 3;

#[derive(Default)]
pub struct Entry {
    /// None for an entry outside the order.
    pub key: Option<u32>,
    /// The idempotency key, while it is reserved for this entry.
    pub operation: Option<u32>,
    /// The idempotency key of the original, for a copy.
    pub copy_of: Option<u32>,
    /// It was replaced while leased.
    pub superseded: bool,
    /// The writer that enqueued the entry, while its transaction is uncommitted.
    pub writer: Option<usize>,
    pub status: &'static str,
    pub lease: Option<usize>,
    pub attempts: u32,
    pub expiries: u32,
    pub sleeping: bool,
    /// It has come back from a lease by name, or by expiry.
    pub tried: bool,
}

pub struct ModelLease {
    pub id: String,
    pub alone: bool,
    pub expired: bool,
}

#[derive(Default)]
pub struct Model {
    pub hold: bool,
    pub entries: BTreeMap<i64, Entry>,
    pub leases: Vec<ModelLease>,
    /// The idempotency keys that are reserved on the destination whose entries are copied, each
    /// with its writer if that writer has not committed.
    pub upstream: BTreeMap<u32, Option<usize>>,
}

impl Model {
    pub fn entry(&mut self, id: i64) -> &mut Entry {
        self.entries.get_mut(&id).unwrap()
    }

    pub fn ids(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<i64> {
        self.entries
            .iter()
            .filter(|(_, entry)| wanted(entry))
            .map(|(id, _)| *id)
            .collect()
    }

    pub fn in_lease(&self, lease: usize) -> Vec<i64> {
        self.ids(|entry| entry.lease == Some(lease))
    }

    pub fn same_key(&self, a: i64, b: i64) -> bool {
        a == b
            || self.entries[&a]
                .key
                .is_some_and(|key| self.entries[&b].key == Some(key))
    }

    pub fn settle(&mut self, id: i64, status: &'static str) {
        let entry = self.entry(id);
        (entry.status, entry.lease, entry.operation, entry.sleeping) = (status, None, None, false);
    }

    fn come_back(&mut self, id: i64) {
        self.entry(id).lease = None;
        if self.entries[&id].superseded {
            self.settle(id, "discarded");
        }
    }

    /// Who has reserved the idempotency key: nobody (`None`), a committed entry (`Some(None)`), or
    /// a writer that has not committed.
    pub fn holder(&self, operation: u32, upstream: bool) -> Option<Option<usize>> {
        if upstream {
            return self.upstream.get(&operation).copied();
        }
        let holder = self
            .entries
            .values()
            .find(|entry| entry.operation == Some(operation));
        holder.map(|entry| entry.writer)
    }

    /// `cancel`, or the first half of `replace`. Returns whether the entry that had reserved the
    /// idempotency key was discarded.
    pub fn take_back(&mut self, operation: u32, upstream: bool, replacing: bool) -> bool {
        let reached = self.ids(|entry| {
            let key = if upstream {
                entry.copy_of
            } else {
                entry.operation
            };
            key == Some(operation) && entry.status == "open"
        });
        let mut discarded = false;
        for id in reached {
            let entry = self.entry(id);
            if entry.lease.is_none() {
                self.settle(id, "discarded");
                discarded = true;
            } else if replacing {
                (entry.superseded, entry.operation) = (true, None);
            }
        }
        if upstream {
            self.upstream.remove(&operation).is_some()
        } else {
            discarded
        }
    }

    /// The entry and its successors leave the lease. Returns how many did.
    pub fn hand_back(&mut self, lease: usize, id: i64) -> usize {
        let leaving: Vec<_> = self
            .in_lease(lease)
            .into_iter()
            .filter(|other| *other >= id && self.same_key(id, *other))
            .collect();
        leaving.iter().for_each(|id| self.come_back(*id));
        leaving.len()
    }

    pub fn block(&mut self, lease: usize, id: i64) {
        let superseded = self.entries[&id].superseded;
        if self.hold || superseded {
            self.hand_back(lease, id);
        }
        if !superseded {
            self.settle(id, "blocked");
        }
    }

    pub fn take_over(&mut self) {
        for lease in (0..self.leases.len())
            .filter(|lease| self.leases[*lease].expired)
            .collect::<Vec<_>>()
        {
            let alone = self.leases[lease].alone;
            for id in self.in_lease(lease) {
                let entry = self.entry(id);
                (entry.lease, entry.expiries, entry.attempts) =
                    (None, entry.expiries + 1, entry.attempts + u32::from(alone));
                entry.tried = true;
                if entry.superseded {
                    self.settle(id, "discarded");
                } else if alone && entry.attempts >= ATTEMPTS {
                    self.settle(id, "blocked");
                }
            }
        }
    }

    /// Walks the entries that may be sent, in order. One that `take` refuses stops its key.
    pub fn walk(&self, mut take: impl FnMut(i64, &Entry) -> bool) {
        let mut stuck: BTreeSet<u32> = self
            .entries
            .values()
            .filter(|entry| entry.lease.is_some())
            .filter_map(|entry| entry.key)
            .collect();
        for (id, entry) in self
            .entries
            .iter()
            .filter(|(_, entry)| entry.writer.is_none() && entry.lease.is_none())
        {
            let open = entry.status == "open";
            let sendable =
                open && !entry.sleeping && entry.key.is_none_or(|key| !stuck.contains(&key));
            if !(sendable && take(*id, entry)) && (open || (entry.status == "blocked" && self.hold))
            {
                stuck.extend(entry.key);
            }
        }
    }

    /// On a retry's turn, it may have a claim to itself.
    pub fn claim(&self, most: usize, retrys_turn: bool) -> Vec<i64> {
        let mut contested = false;
        self.walk(|_, head| {
            contested |= !head.tried;
            false
        });
        let (mut taken, mut room, mut room_for_retries) = (Vec::new(), most, most / 2);
        let mut retrying = BTreeSet::new();
        self.walk(|id, entry| {
            let (alone, is_first) = (entry.expiries >= 2, taken.is_empty());
            if room == 0 || (alone && !is_first) {
                return false;
            }
            if contested && (entry.tried || entry.key.is_some_and(|key| retrying.contains(&key))) {
                if (room_for_retries == 0 || alone) && !(is_first && retrys_turn) {
                    return false;
                }
                room_for_retries = room_for_retries.saturating_sub(1);
                retrying.extend(entry.key);
            }
            taken.push(id);
            room = if alone { 0 } else { room - 1 };
            true
        });
        taken
    }
}
