//! What the suite, the demo, the fault run and the benchmark share.

pub mod harness;
pub mod checker;
