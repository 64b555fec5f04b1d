//! Spreads the writers' entries over the faults. It does not know how delivery is getting on, so
//! no writer ever waits for that.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::Plan;

#[derive(Default)]
pub struct Pace {
    pub committed: AtomicUsize,
    /// How many entries the writers may have committed so far. It grows with each fault.
    pub share: AtomicUsize,
    pub finished: AtomicBool,
    /// pg_repack can deadlock with a transaction that has rolled back a write to any table that it
    /// repacks, so nobody rolls back to a savepoint meanwhile.
    pub is_repacking: AtomicBool,
}

impl Pace {
    pub fn allows_more(&self) -> bool {
        self.committed.load(SeqCst) < self.share.load(SeqCst)
    }

    /// Gives the writers the share of the next fault.
    pub fn prepare_for_fault(&self, plan: &Plan, struck: usize) {
        let share = plan.entries * (struck + 1) / plan.faults;
        self.share.store(share.min(plan.entries), SeqCst);
    }

    pub fn has_fulfilled(&self, plan: &Plan, struck: usize) -> bool {
        struck >= plan.faults && self.committed.load(SeqCst) >= plan.entries
    }
}
