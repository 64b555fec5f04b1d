//! The native engine of the `outbox` extension: the hot paths enqueue, claim and wait.
//!
//! Everything else is SQL under `sql/`. `docs/internals/glossary.md` defines the words used here, and
//! `docs/internals/design.md` explains the tables and why order holds. Start with the module comments of
//! [`claim`] and [`ready`], which explain the two central algorithms.
//!
//! # Map of the crate
//!
//! The calls that SQL makes:
//!
//! - [`api`] has the C entry points, which unpack the arguments.
//! - [`enqueue`] stores an [`entry`]. It checks the entry with [`validate`], drops duplicates with
//!   [`reserve`], and has subscribers' copies made through [`fan_out`].
//! - [`commit`] runs when a writer commits, and puts its entries in the order of the commits.
//! - [`claim`] leases a batch of entries to a worker.
//! - [`wait`] sleeps until a claim would find work.
//! - [`exchange`] is the relay's call. It acknowledges leases with [`finish`], claims, and returns
//!   the batch as one value built by [`packed`].
//!
//! The tables, which this crate reads and writes through named indexes, without the planner:
//!
//! - [`message`]: `_message`, the content of each entry.
//! - [`ready`]: `_ready`, the queue of entries that no claim has taken or parked yet.
//! - [`moved`]: `_moved`, the entries whose position in the queue is not their id.
//! - [`lane`]: `_lane` and `_parked`, the entries that cannot be sent yet, grouped by key.
//! - [`leases`]: `_lease`, the entries that workers have claimed.
//! - [`intents`]: `_intent`, the changes that other transactions have left to the next claim.
//! - [`destination`]: `_destination`, the settings.
//! - [`history`]: `_history`, the subscribers that are still getting their history.
//! - [`ttl`]: `_expiring`, the entries that have a time to live.
//!
//! What the calls share:
//!
//! - [`cursor`] and [`range_set`] remember how far scans have come, so that they skip dead rows.
//! - [`ids`] draws entry ids, and checks that they ascend.
//! - [`digest`] hashes keys.
//! - [`access`] confines a role to its allowed destinations.
//! - [`error`] raises SQL errors.
//! - [`server`] wraps PostgreSQL's internals: scans, writes, locks and shared memory.
//!
//! Unsafe code lives in [`server`], behind safe functions, and in the entry points of [`api`].

mod access;
mod api;
mod claim;
mod commit;
mod cursor;
mod destination;
mod digest;
mod enqueue;
mod entry;
mod error;
mod exchange;
mod fan_out;
mod finish;
mod history;
mod ids;
mod intents;
mod lane;
mod leases;
mod message;
mod moved;
mod packed;
mod range_set;
mod ready;
mod reserve;
mod server;
mod ttl;
mod validate;
mod wait;

pgrx::pg_module_magic!();

/// Runs once in each backend that loads the library.
#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    server::hooks::install(server::hooks::AtEnd {
        before_commit: commit::before_commit,
        commit: cursor::commit,
        roll_back: cursor::roll_back,
        ended: commit::forget,
    });
}
