//! The contract, as simply as it can be written down.

use std::collections::{BTreeMap, BTreeSet};

pub const ATTEMPTS: u32 = 3;

/// What an uncommitted `cancel` or `replace` will do to an entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Discard,
    Supersede,
}

/// An idempotency key, and whether it is used on the destination `upstream`.
pub type Operation = (u32, bool);

#[derive(Default)]
pub struct Entry {
    /// None for an entry outside the order.
    pub key: Option<u32>,
    /// The entry's place in the queue. It is read from the database, and checked, at the commit.
    pub position: i64,
    /// The idempotency key while it is reserved for this entry, or for a copy that of the original.
    pub operation: Option<Operation>,
    /// It is a copy that was too large, and its enqueue blocked it under the policy `pass`.
    pub is_passed: bool,
    /// It was replaced while leased.
    pub superseded: bool,
    /// It was superseded, and no claim has looked at it since.
    pub has_intent: bool,
    /// The writer that enqueued the entry, while its transaction is uncommitted.
    pub writer: Option<usize>,
    /// The writer that has cancelled or replaced the entry, while its transaction is uncommitted.
    pub change: Option<(usize, Change)>,
    pub status: &'static str,
    pub lease: Option<usize>,
    pub attempts: u32,
    pub expiries: u32,
    /// The size of the claim whose lease expired last.
    pub expired_among: usize,
    pub sleeping: bool,
    /// Its `not_before` is far ahead.
    pub is_scheduled: bool,
    /// It has come back from a lease by name, or by expiry.
    pub tried: bool,
}

impl Entry {
    pub fn is_locked(&self) -> bool {
        matches!(self.change, Some((_, Change::Discard)))
    }
}

pub struct ModelLease {
    pub id: String,
    /// How many entries the claim took.
    pub claimed: usize,
    pub expired: bool,
}

#[derive(Default)]
pub struct Model {
    pub hold: bool,
    pub entries: BTreeMap<i64, Entry>,
    pub leases: Vec<ModelLease>,
    /// The writer that has each idempotency key's turn. Any other writer would have to wait for it.
    pub turns: BTreeMap<Operation, usize>,
}

impl Model {
    pub fn entry(&mut self, id: i64) -> &mut Entry {
        self.entries.get_mut(&id).unwrap()
    }

    /// The ids of the wanted entries, by position.
    pub fn ids(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<i64> {
        let found = self.entries.iter().filter(|(_, entry)| wanted(entry));
        let mut ids: Vec<i64> = found.map(|(id, _)| *id).collect();
        ids.sort_by_key(|id| self.entries[id].position);
        ids
    }

    pub fn is_before(&self, a: i64, b: i64) -> bool {
        self.entries[&a].position < self.entries[&b].position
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
        (entry.status, entry.lease, entry.sleeping) = (status, None, false);
        entry.operation.take_if(|(_, is_copy)| !*is_copy);
    }

    fn come_back(&mut self, id: i64) {
        self.entry(id).lease = None;
        if self.entries[&id].superseded {
            self.settle(id, "discarded");
        }
    }

    /// The open entries that a call with this idempotency key reaches.
    pub fn reached_by(&self, operation: Operation) -> Vec<i64> {
        self.ids(|entry| {
            let has_lost_key = match entry.change {
                Some((_, change)) => change == Change::Discard || !operation.1,
                None => false,
            };
            entry.operation == Some(operation) && entry.status == "open" && !has_lost_key
        })
    }

    /// `cancel`, or the first half of `replace`. Returns whether it discards an entry.
    pub fn take_back(&mut self, writer: usize, operation: Operation, replacing: bool) -> bool {
        let mut discards = false;
        for id in self.reached_by(operation) {
            let entry = self.entry(id);
            if entry.lease.is_none() {
                (entry.change, discards) = (Some((writer, Change::Discard)), true);
            } else if replacing && !entry.superseded {
                entry.change = Some((writer, Change::Supersede));
            }
        }
        discards
    }

    pub fn end_transaction(&mut self, writer: usize, commit: bool) {
        self.turns.retain(|_, owner| *owner != writer);
        self.entries
            .retain(|_, entry| entry.writer.take_if(|owner| *owner == writer).is_none() || commit);
        for id in self.ids(|entry| entry.change.is_some_and(|(owner, _)| owner == writer)) {
            let entry = self.entry(id);
            match entry.change.take().filter(|_| commit) {
                Some((_, Change::Discard)) => self.settle(id, "discarded"),
                Some((_, Change::Supersede)) => {
                    (entry.superseded, entry.has_intent) = (true, true);
                    entry.operation.take_if(|(_, is_copy)| !*is_copy);
                }
                None => {}
            }
        }
    }

    /// Whether an uncommitted transaction has locked a waiting entry. A claim may then pass over that
    /// entry's whole key, or only over the entry and what follows it.
    pub fn has_locks(&self) -> bool {
        self.entries.values().any(Entry::is_locked)
    }

    /// What a claim does first: it discards the superseded entries that are not leased.
    pub fn apply_intents(&mut self) {
        for id in self.ids(|entry| entry.has_intent && !entry.is_locked()) {
            let entry = self.entry(id);
            entry.has_intent = false;
            if entry.lease.is_none() && ["open", "blocked"].contains(&entry.status) {
                self.settle(id, "discarded");
            }
        }
    }

    /// The entry and its successors leave the lease. Returns how many did.
    pub fn hand_back(&mut self, lease: usize, id: i64) -> usize {
        let leaving: Vec<_> = self
            .in_lease(lease)
            .into_iter()
            .filter(|other| !self.is_before(*other, id) && self.same_key(id, *other))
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
            let claimed = self.leases[lease].claimed;
            let alone = claimed == 1;
            let ids = self.in_lease(lease);
            for &id in &ids {
                let entry = self.entry(id);
                entry.expired_among = claimed;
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
        for id in self.ids(|entry| entry.writer.is_none() && entry.lease.is_none()) {
            let entry = &self.entries[&id];
            let open = entry.status == "open";
            let sendable = open
                && !entry.sleeping
                && !entry.is_locked()
                && entry.key.is_none_or(|key| !stuck.contains(&key));
            if !(sendable && take(id, entry)) && (open || (entry.status == "blocked" && self.hold))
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
        let (mut retrying, mut is_limited) = (BTreeSet::new(), false);
        self.walk(|id, entry| {
            let (is_suspect, is_first) = (entry.expiries >= 4, taken.is_empty());
            let limits_batch = is_suspect && !is_limited;
            let own_room = match is_suspect {
                true => entry.expired_among.div_ceil(2).saturating_sub(taken.len()),
                false => room,
            };
            if room.min(own_room) == 0 || (limits_batch && !is_first) {
                return false;
            }
            if contested && (entry.tried || entry.key.is_some_and(|key| retrying.contains(&key))) {
                if (room_for_retries == 0 || limits_batch) && !(is_first && retrys_turn) {
                    return false;
                }
                room_for_retries = room_for_retries.saturating_sub(1);
                retrying.extend(entry.key);
            }
            taken.push(id);
            (room, is_limited) = (room.min(own_room) - 1, is_limited || is_suspect);
            true
        });
        taken
    }
}
