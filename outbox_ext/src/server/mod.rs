//! Safe wrappers around the parts of PostgreSQL that the hot paths use.
//!
//! Every unsafe block here relies on two facts:
//!
//! - A backend has one thread, and this code runs inside a SQL function call. So a transaction and
//!   a memory context exist until the call returns. (The callbacks in [`hooks`] are the exception:
//!   the server calls them at the end of a transaction or on an invalidation.)
//! - pgrx turns a PostgreSQL error into a panic. During a panic, `Drop` implementations leave the
//!   clean-up of the server's resources to the transaction's abort.

mod additions;
mod area;
pub mod call;
pub mod changes;
pub mod function;
pub mod high_water;
pub mod hooks;
pub mod in_flight;
mod index;
pub mod json;
pub mod locks;
pub mod polls;
pub mod scan;
mod segment;
pub mod sequence;
pub mod session;
pub mod settings;
mod shared;
pub mod table;
pub mod value;
pub mod wakeups;
