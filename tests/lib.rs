//! What the suite, the demo, the fault run and the benchmark share.

pub mod faults;
pub mod harness;
