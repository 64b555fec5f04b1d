//! Stands in for the rest of this folder in a build without the feature `traces`.

#[path = "variables.rs"]
mod variables;

use outbox_delivery::{Delivered, Entry, Failure, Nack};

pub fn start() -> Option<()> {
    if variables::ask_for_traces() {
        tracing::warn!(error = %outbox_config::not_built("traces"), "no traces are exported");
    }
    None
}

#[derive(Default)]
pub struct Spans(());

impl Spans {
    pub fn begin(&self, _: &[Entry], _: &str, _: &'static str) {}
    pub fn note_failure(&self, _: &Nack, _: &Failure) {}
    pub fn end(&self, _: &[Delivered]) {}
}
