//! What the suite, the demo, the fault run and the benchmark share.

pub mod faults;
pub mod harness;

/// Without that feature Cargo leaves the suite out, and would report success.
#[cfg(not(feature = "all-sinks"))]
#[test]
fn the_suite_is_run_by_make() {
    panic!("the suite needs the extension and servers; run make test, or make test ONLY=word");
}
