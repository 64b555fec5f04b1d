//! The hot paths of the `outbox` extension: enqueue, claim and wait.
//!
//! Everything else is SQL under `sql/`. `docs/design.md` explains the tables and why order holds.
//! Unsafe code lives in [`server`], behind safe functions, and in the entry points of [`api`].

mod access;
mod api;
mod claim;
mod cursor;
mod destination;
mod digest;
mod enqueue;
mod entry;
mod error;
mod exchange;
mod fan_out;
mod finish;
mod ids;
mod lane;
mod leases;
mod message;
mod packed;
mod range_set;
mod ready;
mod reserve;
mod server;
mod validate;
mod wait;

pgrx::pg_module_magic!();

/// Runs once in each backend that loads the library.
#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    server::hooks::install(server::hooks::AtEnd {
        commit: cursor::commit,
        roll_back: cursor::roll_back,
    });
}
