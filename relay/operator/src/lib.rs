//! The operator's tools. The commands, the admin API and the console each call the same SQL.

#![forbid(unsafe_code)]

pub mod admin;
pub mod backlog;
pub mod commands;
pub mod listener;
mod sql;

pub use sql::Outbox;
