//! The short form of `make faults`: each kind of fault at least once.

use outbox_tests::faults::{Plan, brokers, run};
use outbox_tests::harness::brokers::{FalseDuplicates, Nats};

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_under_faults() {
    let summary = run(Plan {
        seed: 7,
        entries: 20_000,
        faults: 29,
        pause: 1500,
        paused_until: 5_000,
        plain: true,
    })
    .await;
    outbox_tests::harness::assert_has(&summary, "FailOver: ");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Go; in make test-more"]
async fn nothing_is_lost_under_the_faults_of_a_nats_cluster() {
    let plan = Plan {
        seed: 7,
        entries: 8_000,
        faults: 8,
        pause: 0,
        paused_until: 0,
        plain: true,
    };
    let summary = brokers::run::<Nats<FalseDuplicates>>(&plan).await;
    outbox_tests::harness::assert_has(&summary, "8000 entries and ");
}
