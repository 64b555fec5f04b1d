//! The files of `sql/`, joined into the scripts that install and upgrade the outbox.

#![forbid(unsafe_code)]

pub mod extension;
mod parts;
pub mod plain;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Oldest first. `sql/migrations` has a file that leads from each to the next.
pub const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];
