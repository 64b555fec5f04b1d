//! `amend` corrects a payload in place.

use outbox_tests::harness::*;

const PAYLOADS: &str = "SELECT id, convert_from(payload, 'UTF8') FROM outbox.claim()";

#[tokio::test]
async fn an_amended_entry_keeps_its_ids_its_place_and_its_status() {
    let db = Db::new().await;
    db.enqueue("done").await;
    db.drain().await;
    db.enqueue("held").await;
    db.block_all("wrong").await;
    db.enqueue("held leased").await;
    db.claims("lease => '1 hour'", &[4]).await;
    db.enqueue("ready ready").await;
    let unchanged =
        "SELECT id, message_id, position, status, attempts FROM outbox.entries ORDER BY id";
    let before = db.sql(unchanged).await;
    db.expect(
        "SELECT outcome FROM outbox.amend('{1,2,3,4,5,99}', '{11,12,13,14,15,16}', 'typo')",
        "not_open amended amended leased amended not_found",
    )
    .await;
    db.expect(unchanged, &before).await;
    db.expect(
        "SELECT entry_id, reason FROM outbox.audit WHERE action = 'amend' ORDER BY 1",
        "2|typo 3|typo 5|typo",
    )
    .await;

    db.sql("SELECT outbox.amend('{2}', '{22}', 'again'), outbox.reopen('{2}', 'mended')")
        .await;
    db.expect(PAYLOADS, "2|22 3|13 5|15 6|{}").await;
    let numbers =
        "SELECT headers ->> 'outbox-amendment' FROM outbox.entries WHERE id IN (2, 3) ORDER BY id";
    db.expect(numbers, "2 1").await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn one_bad_amendment_is_named_and_changes_nothing() {
    let db = Db::new().await;
    db.configure("max_payload_bytes => 10").await;
    db.sql("SELECT outbox.enqueue('t', '1'), outbox.enqueue_bytes('t', 'b'), outbox.enqueue('t', NULL, 'k', tombstone => true)").await;
    for (call, expected) in [
        (
            "amend('{1,2}', '{5,6}'",
            "22023 entry 2 has bytes; use amend_bytes",
        ),
        (
            "amend_bytes('{2,1}', '{x,y}'",
            "22023 entry 1 has JSON; use amend",
        ),
        ("amend('{1,3}', '{5,6}'", "22023 entry 3 is a tombstone"),
        ("amend('{1}', '{NULL}'", "22023 entry 1 needs a payload"),
        ("amend('{1}', '{12345678901}'", "54000 entry 1: the payload"),
        (
            "amend('{1,1}', '{5,6}'",
            "22023 ids must name each entry once",
        ),
        (
            "amend('{1}', '{5,6}'",
            "22023 ids must name each entry once",
        ),
    ] {
        assert_has(
            &db.error(&format!("SELECT outbox.{call}, 'why')")).await,
            expected,
        );
    }
    db.expect(
        "SELECT outcome FROM outbox.amend_bytes('{2}', '{new}', 'why')",
        "amended",
    )
    .await;
    db.expect(PAYLOADS, "1|1 2|new 3|").await;
}

#[tokio::test]
async fn a_claim_passes_over_the_key_of_an_uncommitted_amendment() {
    let db = Db::new().await;
    db.enqueue("parked parked").await;
    db.sql("SELECT outbox.release(lease_id) FROM outbox.claim() LIMIT 1")
        .await;
    db.enqueue("ready ready other").await;
    let operator = db.begin().await;
    operator
        .sql("SELECT outbox.amend('{1,3}', '{11,13}', 'typo')")
        .await;
    db.claims("", &[5]).await;
    operator.sql("COMMIT").await;
    db.expect(PAYLOADS, "1|11 2|{} 3|13 4|{}").await;
}

#[tokio::test]
async fn an_entry_of_an_expired_lease_is_amended_and_its_worker_cannot_acknowledge_it() {
    let db = Db::new().await;
    db.enqueue("k k").await;
    let lease = db.claims("lease => '1 us'", &[1, 2]).await;
    db.expect(
        "SELECT outcome FROM outbox.amend('{2}', '{12}', 'typo')",
        "amended",
    )
    .await;
    db.expect(&format!("SELECT outbox.ack({lease}, '{{1,2}}')"), "0")
        .await;
    db.expect(PAYLOADS, "1|{} 2|12").await;
}
