//! An in-memory queue that follows the database's rules, and checks what the dispatcher reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use outbox_delivery::*;
use rand::prelude::*;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

const LEASE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Status {
    Open,
    Done,
    Blocked,
}

pub struct Stored {
    pub key: i64,
    pub status: Status,
    pub attempts: i32,
    lease: Option<Uuid>,
    due: Instant,
    tried: bool,
}

pub struct State {
    pub entries: BTreeMap<i64, Stored>,
    leases: BTreeMap<Uuid, Instant>,
    /// Whether `on_blocked` is `hold`.
    pub holds: bool,
    pub paused: bool,
    /// The probability that a call fails before it takes effect, and again that it fails after.
    pub trouble: f64,
    pub losses: u64,
    pub calls: usize,
    /// A claim for more entries than this times out.
    pub largest_claim: usize,
    /// Another worker is claiming without a break, and has the turn half of the time.
    pub is_draining: bool,
    random: StdRng,
}

pub struct Memory(pub Mutex<State>);

impl Memory {
    pub fn new(seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let (entries, leases) = Default::default();
        Memory(Mutex::new(State {
            entries,
            leases,
            holds: false,
            paused: false,
            trouble: 0.0,
            losses: 0,
            calls: 0,
            largest_claim: usize::MAX,
            is_draining: false,
            random,
        }))
    }

    async fn call<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<T> {
        let (millis, fails_before, fails_after) = {
            let state = &mut *self.0.lock().unwrap();
            state.calls += 1;
            let random = &mut state.random;
            (
                random.random_range(1..5),
                random.random_bool(state.trouble),
                random.random_bool(state.trouble),
            )
        };
        sleep(Duration::from_millis(millis)).await;
        ensure!(!fails_before, "no connection");
        let result = work(&mut self.0.lock().unwrap());
        ensure!(!fails_after, "no answer");
        Ok(result)
    }
}

impl State {
    pub fn enqueue(&mut self, key: i64) {
        let entry = Stored {
            key,
            status: Status::Open,
            attempts: 0,
            lease: None,
            due: Instant::now(),
            tried: false,
        };
        self.entries.insert(self.entries.len() as i64 + 1, entry);
    }

    /// Forgets every lease, as a crash may.
    pub fn crash(&mut self) {
        self.losses += 1;
        self.leases.clear();
        self.entries
            .values_mut()
            .for_each(|entry| entry.lease = None);
    }

    fn in_lease(&self, lease: Uuid) -> Vec<i64> {
        self.entries
            .iter()
            .filter(|(_, entry)| entry.lease == Some(lease))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Expires old leases, and returns the ids that a claim could take, in order. Each id comes
    /// with whether the first of its key's entries is a retry.
    fn sendable(&mut self) -> Vec<(i64, bool)> {
        let now = Instant::now();
        self.leases.retain(|_, expiry| *expiry > now);
        for entry in self.entries.values_mut() {
            entry.tried |= entry
                .lease
                .take_if(|lease| !self.leases.contains_key(lease))
                .is_some();
        }
        let mut stuck: BTreeSet<i64> = self
            .entries
            .values()
            .filter(|entry| entry.lease.is_some())
            .map(|entry| entry.key)
            .collect();
        let (mut retrying, mut sendable) = (BTreeMap::new(), Vec::new());
        for (id, entry) in self.entries.iter().filter(|_| !self.paused) {
            match entry.status {
                Status::Open if entry.due <= now && !stuck.contains(&entry.key) => {
                    sendable.push((*id, *retrying.entry(entry.key).or_insert(entry.tried)))
                }
                Status::Open => _ = stuck.insert(entry.key),
                Status::Blocked if self.holds => _ = stuck.insert(entry.key),
                _ => {}
            }
        }
        sendable
    }

    fn claim(&mut self, wanted: Wanted) -> Option<Claim> {
        let mut sendable = self.sendable();
        let key = |id: &i64| self.entries[id].key;
        if let Some(count) = wanted.newest_keys {
            let mut seen = BTreeSet::new();
            let heads: Vec<_> = sendable
                .iter()
                .filter(|(id, retry)| !retry && seen.insert(key(id)))
                .collect();
            let newest: BTreeSet<i64> = heads
                .iter()
                .rev()
                .take(count)
                .map(|(id, _)| key(id))
                .collect();
            sendable.retain(|(id, _)| newest.contains(&key(id)));
        } else if sendable.iter().any(|(_, retry)| !retry) {
            let mut retries = 0;
            sendable.retain(|(_, retry)| {
                retries += usize::from(*retry);
                !retry || retries <= wanted.entries / 2
            });
        }
        let mut keys = BTreeSet::new();
        sendable.retain(|(id, _)| keys.insert(key(id)) || !wanted.one_each);
        let lease_id = Uuid::from_u128(self.random.random());
        let mut entries = Vec::new();
        for (id, _) in sendable.into_iter().take(wanted.entries) {
            let stored = self.entries.get_mut(&id)?;
            stored.lease = Some(lease_id);
            entries.push(entry(id, stored));
        }
        self.leases.insert(lease_id, Instant::now() + LEASE);
        (!entries.is_empty()).then_some(Claim {
            lease_id,
            length: LEASE,
            claimed_at: SystemTime::UNIX_EPOCH,
            entries,
        })
    }

    fn finish(&mut self, lease: Uuid, ids: &[i64]) {
        for id in self.in_lease(lease).iter().filter(|id| ids.contains(id)) {
            let entry = self.entries.get_mut(id).unwrap();
            (entry.status, entry.lease) = (Status::Done, None);
        }
    }

    fn nack(&mut self, lease: Uuid, nack: &Nack) {
        let entry = self.entries.get_mut(&nack.id).unwrap();
        if entry.lease.take_if(|held| *held == lease).is_none() {
            return;
        }
        entry.tried |= nack.outcome != Outcome::Skip;
        entry.attempts += i32::from([Outcome::Fail, Outcome::Block].contains(&nack.outcome));
        let back_off = if nack.outcome == Outcome::Skip { 0 } else { 1 };
        entry.due = Instant::now() + nack.delay.unwrap_or(Duration::from_secs(back_off));
        if nack.outcome == Outcome::Block {
            entry.status = Status::Blocked;
        }
        let key = entry.key;
        if nack.outcome != Outcome::Block || self.holds {
            let later = self
                .entries
                .range_mut(nack.id..)
                .filter(|(_, entry)| entry.key == key);
            later.for_each(|(_, entry)| entry.lease = None);
        }
    }
}

fn entry(id: i64, stored: &Stored) -> Entry {
    Entry {
        id,
        lane: stored.key,
        message_id: Uuid::nil(),
        topic: "t".into(),
        key: None,
        kind: None,
        sequence_no: None,
        headers: Vec::new(),
        payload: None,
        content_type: None,
        is_jsonb: false,
        attempt: stored.attempts + 1,
        created_at: SystemTime::UNIX_EPOCH,
        expires_at: None,
    }
}

impl Queue for Memory {
    async fn exchange(&self, request: Exchange) -> Result<Exchanged> {
        let entries = request.wanted.map_or(0, |wanted| wanted.entries);
        if entries > self.0.lock().unwrap().largest_claim {
            sleep(Duration::from_secs(9)).await;
            bail!("statement timeout");
        }
        self.call(|state| {
            for lease in request.finished {
                state.finish(lease, &state.in_lease(lease));
            }
            let is_turn_taken = state.is_draining && (request.gives_way || state.random.random());
            let wanted = request.wanted.filter(|_| !is_turn_taken);
            Exchanged {
                all_finished: true,
                is_turn_taken,
                claim: wanted.and_then(|wanted| state.claim(wanted)),
            }
        })
        .await
    }

    async fn settle(&self, settlement: Settlement) -> Result<Settled> {
        let Settlement {
            lease_id,
            done,
            nacks,
            renew,
        } = settlement;
        let named: BTreeSet<i64> = done
            .iter()
            .copied()
            .chain(nacks.iter().map(|nack| nack.id))
            .collect();
        assert_eq!(
            named.len(),
            done.len() + nacks.len(),
            "an entry has two outcomes"
        );
        self.call(|state| {
            state.finish(lease_id, &done);
            nacks.iter().for_each(|nack| state.nack(lease_id, nack));
            let expiry = state.leases.entry(lease_id).or_insert_with(Instant::now);
            if renew && *expiry > Instant::now() {
                *expiry = Instant::now() + LEASE;
            }
            Settled {
                expires_in: *expiry - Instant::now(),
                remaining: state.in_lease(lease_id),
                paused: state.paused,
            }
        })
        .await
    }

    async fn wait(&self) {
        while self.0.lock().unwrap().sendable().is_empty() {
            sleep(Duration::from_millis(50)).await;
        }
    }

    fn losses(&self) -> u64 {
        self.0.lock().unwrap().losses
    }
}
