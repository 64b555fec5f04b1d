//! Safe wrappers around the parts of PostgreSQL that the hot paths use.
//!
//! Two facts back every unsafe block here. A backend has one thread, and all of this runs inside a
//! SQL function call, so a transaction and a memory context exist until the call returns. And pgrx
//! turns a PostgreSQL error into a panic; `Drop` implementations then leave the clean-up to the
//! transaction's abort.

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
