//! The files of `sql/`, joined into the scripts that install and upgrade the outbox.

#![forbid(unsafe_code)]

pub mod extension;
mod parts;
pub mod plain;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The earlier releases, oldest first. For each, `sql/migrations` has a file that changes its
/// tables to those of the next version.
pub const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];
