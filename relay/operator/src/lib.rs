//! The operator's tools. The commands, the admin API and the console each call the same SQL.

#![forbid(unsafe_code)]

pub mod admin;
pub mod backlog;
pub mod commands;
pub mod entry_line;
pub mod listener;
pub mod printable;
mod sql;

pub use sql::Outbox;

/// The timeout for one SQL statement of the metrics, `doctor` or the admin API.
pub const STATEMENT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

/// The name under which all customers' endpoints together appear in `status`, the API and metrics.
pub const ALL_ENDPOINTS: &str = "(endpoints)";
