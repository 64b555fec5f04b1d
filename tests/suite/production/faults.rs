//! The short form of `make faults`: each kind of fault at least once.

use outbox_tests::faults::{Plan, run};

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_under_faults() {
    let summary = run(Plan {
        seed: 7,
        entries: 20_000,
        faults: 24,
    })
    .await;
    outbox_tests::harness::assert_has(&summary, "FailOver: ");
}
