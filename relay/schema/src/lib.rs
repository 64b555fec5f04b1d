//! The files of `sql/`, joined into the scripts that install and upgrade the outbox.

#![forbid(unsafe_code)]

pub mod extension;
mod parts;
pub mod plain;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The last release. `sql/upgrade` leads from it to [`VERSION`].
pub const RELEASED: &str = "0.1.0";
