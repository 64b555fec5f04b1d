//! Erasure that finishes the job.

use outbox_tests::harness::*;

/// The tables that hold the text, or its bytes.
async fn traces(db: &Db, text: &str) -> String {
    db.sql(&format!(
        "SELECT relname FROM pg_class, query_to_xml(format('SELECT r::text FROM %s r', oid::regclass), true, false, '') AS stored
         WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r'
           AND stored::text ~ ('{text}|' || encode('{text}', 'hex')) ORDER BY 1"
    ))
    .await
}

#[tokio::test]
async fn purge_leaves_no_trace_in_any_copy() {
    let db = Db::new().await;
    db.configure("dedup_window => '1 day'").await;
    db.sql("SELECT outbox.create_destination(name) FROM unnest('{partner,late}'::text[]) name; SELECT outbox.subscribe('partner')").await;
    let enqueue = r#"SELECT outbox.enqueue('t', '"personal"', 'personal', NULL, '{"h": "personal"}', repeat('personal', 400), 1)"#;
    db.sql(enqueue).await;
    db.enqueue("other").await;
    db.drain().await;
    db.sql("SELECT outbox.replay('{1}', 'again', new_message_id => true)")
        .await;
    db.sql("SELECT outbox.backfill('{5}', 'late', 'history')")
        .await;
    let lease = db.claims("'partner'", &[2, 4]).await;
    db.sql(&format!(
        "SELECT outbox.block({lease}, 2, 'refused personal')"
    ))
    .await;
    db.claims("'late'", &[6]).await;
    assert_eq!(traces(&db, "personal").await, "_message _state");

    db.expect(
        "SELECT * FROM outbox.purge('{1,99}', 'asked')",
        "1|purged 99|not_found",
    )
    .await;
    assert_eq!(traces(&db, "personal").await, "");
    db.expect(
        "SELECT id FROM outbox.entries WHERE NOT erased ORDER BY id",
        "3 4",
    )
    .await;
    db.expect(
        "SELECT entry_id FROM outbox.audit WHERE action = 'purge' ORDER BY id",
        "1 2 5 6",
    )
    .await;
    db.expect("SELECT * FROM outbox.check()", "").await;
    db.expect(enqueue, "7").await;
}

#[tokio::test]
async fn purge_reaches_a_copy_that_is_being_made() {
    let db = Db::new().await;
    db.enqueue("a").await;
    db.drain().await;
    db.sql("SELECT outbox.replay('{1}', 'again')").await;
    db.drain().await;
    let operator = db.begin().await;
    operator
        .sql("SELECT outbox.replay('{2}', 'again', true)")
        .await;
    let purger = db.session().await;
    tokio::join!(purger.sql("SELECT outbox.purge('{2}', 'asked')"), async {
        db.until_waiting_on("Lock").await;
        operator.sql("COMMIT").await
    });
    db.expect(
        "SELECT key, status FROM outbox.entries ORDER BY id",
        "|done |done |discarded",
    )
    .await;
}

#[tokio::test]
async fn purge_knows_a_replay_that_was_never_linked() {
    let db = Db::new().await;
    db.enqueue("a").await;
    db.drain().await;
    db.sql("SELECT outbox.replay('{1}', 'again'); DELETE FROM outbox._copy")
        .await;
    db.sql("SELECT outbox.enqueue('t', '2', 'a', message_id => message_id) FROM outbox.entries WHERE id = 1").await;
    db.sql("SELECT outbox.purge('{1}', 'asked')").await;
    db.expect("SELECT erased FROM outbox.entries ORDER BY id", "t t f")
        .await;
}

#[tokio::test]
async fn a_forgotten_request_is_gone_with_its_response() {
    let db = Db::new().await;
    let begin = "SELECT is_new FROM outbox.begin_request('s', 'k')";
    db.sql(&format!(
        r#"{begin}; SELECT outbox.finish_request('s', 'k', '"personal"')"#
    ))
    .await;
    assert_has(
        &db.error("SELECT outbox.forget_request('s', NULL)").await,
        "22004",
    );
    db.expect(
        "SELECT outbox.forget_request('other', 'k'), outbox.forget_request('s', 'k')",
        "f|t",
    )
    .await;
    assert_eq!(traces(&db, "personal").await, "");
    db.expect(begin, "t").await;
}

#[tokio::test]
async fn a_key_prefix_or_a_header_selects_whom_to_forget() {
    let db = Db::new().await;
    db.enqueue("c_7/a c_7/é c_70 cx7/a").await;
    db.sql(r#"SELECT outbox.enqueue('t', '1', 'k', headers => jsonb_build_object('user', name)) FROM unnest('{a=b,a}'::text[]) name"#).await;
    let operator = db.url_as("operator").await;
    for wrong in ["--key-prefix ''", "--header user"] {
        cli(&operator, &format!("erase {wrong} --reason asked"))
            .await
            .exits(1);
    }
    cli(&operator, "erase --key-prefix c_7/ --reason asked")
        .await
        .exits(0);
    cli(&operator, "purge --header user=a=b --reason asked")
        .await
        .exits(0);
    db.expect(
        "SELECT id FROM outbox.entries WHERE erased ORDER BY id",
        "1 2 5",
    )
    .await;
}

#[tokio::test]
async fn an_echoed_payload_can_be_kept_out_of_reasons_and_the_log() {
    let db = Db::new().await;
    let endpoint =
        Endpoint::start(async |call| (axum::http::StatusCode::BAD_REQUEST, call.body)).await;
    db.sql("SELECT outbox.enqueue('t', to_jsonb('personal'::text))")
        .await;
    let relay = Relay::start(
        &db.url,
        &format!("log_level = 'debug'\ndestinations.default.http = {{ url = '{}', quote_responses = false }}", endpoint.url),
    )
    .await;
    relay.until_logged("an entry is blocked").await;
    db.expect(
        "SELECT last_failure FROM outbox.blocked",
        "HTTP 400 Bad Request",
    )
    .await;
    assert!(!relay.log().contains("personal"));
}

#[tokio::test]
async fn purge_of_a_copy_reaches_the_original_and_its_other_copies() {
    let db = Db::new().await;
    db.sql("SELECT outbox.create_destination(name), outbox.subscribe(name) FROM unnest('{a,b}'::text[]) name").await;
    db.enqueue("personal other").await;
    db.expect("SELECT * FROM outbox.purge('{2}', 'asked')", "2|purged")
        .await;
    assert_eq!(traces(&db, "personal").await, "");
    db.expect("SELECT id FROM outbox.pending ORDER BY id", "4 5 6")
        .await;
}

#[tokio::test]
async fn a_purged_tombstone_still_leaves_and_loses_its_key_then() {
    for by_relay in [false, true] {
        let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
        db.enqueue("personal").await;
        db.sql(r#"SELECT outbox.enqueue('t', NULL, 'personal', headers => '{"who": "personal"}', tombstone => true)"#)
            .await;
        db.expect(
            "SELECT risk FROM outbox.risks('erase', '{2}')",
            "never_sent deletion_never_sent",
        )
        .await;
        let purge = "SELECT outcome FROM outbox.purge('{1,2}', 'asked')";
        db.expect(purge, "purged tombstone_waits").await;
        db.expect("SELECT key, headers FROM outbox.pending", "personal|")
            .await;

        if by_relay {
            let _relay = Relay::http(&db, &endpoint.url, "").await;
            db.until("SELECT count(key) FROM outbox.entries", "0").await;
            assert_eq!(endpoint.calls()[0].key(), "personal");
        } else {
            assert_eq!(db.drain().await, [2]);
        }
        assert_eq!(traces(&db, "personal").await, "");
        db.expect("TABLE outbox._purging", "").await;
        db.expect("SELECT * FROM outbox.check()", "").await;
    }
}

/// The extension's exchange leaves these purges to housekeep.
#[tokio::test]
async fn native_housekeep_completes_the_purge_of_tombstones_in_batches() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.purge(array_agg(outbox.enqueue('t', NULL, n::text, tombstone => true)), 'asked')
         FROM generate_series(1, 5) n;
         SELECT outbox.exchange();
         SELECT outbox.exchange(finished => ARRAY(SELECT lease_id FROM outbox._lease))",
    )
    .await;
    let other = db.begin().await;
    other.sql("SELECT FROM outbox._message FOR SHARE").await;
    db.expect("SELECT outbox.housekeep(3)", "0").await;
    other.sql("COMMIT").await;
    for (done, keys_left) in [("3", "2"), ("2", "0")] {
        db.expect("SELECT outbox.housekeep(3)", done).await;
        db.expect("SELECT count(key) FROM outbox.entries", keys_left)
            .await;
    }
}

#[tokio::test]
async fn the_preview_of_a_purge_counts_the_keys() {
    let db = Db::new().await;
    db.enqueue("order-3 order-3 order-30 order-39 order-4")
        .await;
    let preview = "purge --key-prefix order-3 --reason asked --dry-run";
    assert_has(
        &cli(&db.url, preview).await.exits(0).out,
        r#"Risk for 4 of them: of 3 different keys, from "order-3" to "order-39"."#,
    );
}
