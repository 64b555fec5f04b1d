//! Subscriptions copy entries to other destinations, and no subscriber can harm the application.

use outbox_tests::harness::*;

/// With the destination `partner`, which subscribes with these arguments.
async fn subscribed(arguments: &str) -> Db {
    let db = Db::new().await;
    db.sql(&format!(
        "SELECT outbox.create_destination('partner'); SELECT outbox.subscribe('partner'{arguments})"
    ))
    .await;
    db
}

fn copies(columns: &str) -> String {
    format!("SELECT {columns} FROM outbox.entries WHERE destination = 'partner' ORDER BY id")
}

#[tokio::test]
async fn a_copy_is_the_same_message_in_the_same_transaction() {
    let db = subscribed("").await;
    db.sql("BEGIN; SELECT outbox.enqueue('lost', '1'); ROLLBACK")
        .await;
    db.sql(
        r#"SELECT outbox.enqueue('t', '{"a": 1}', 'k', 'made', '{"h": "v"}', 'op', 7),
                  outbox.enqueue_bytes('t', convert_to(repeat(md5('x'), 99999), 'UTF8'), content_type => 'a/b'),
                  outbox.enqueue('t', NULL, 'k', tombstone => true),
                  outbox.enqueue('t', '1', 'k', not_before => now() + '1 day'),
                  outbox.enqueue('t', '1', idempotency_key => 'op')"#,
    )
    .await;
    let same = "message_id, topic, key, type, sequence_no, headers, payload, md5(payload_bytes), content_type, idempotency_key,
                created_at, not_before, status";
    db.expect(
        &copies(same),
        &db.sql(&copies(same).replace("partner", "default")).await,
    )
    .await;
    db.expect(
        &copies("id - copy_of, copied_by"),
        ["1|subscription"; 4].join(" ").as_str(),
    )
    .await;
    assert_eq!(db.claim("'partner'").await.ids.len(), 3);
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn only_the_star_is_a_wildcard_and_many_matches_make_one_copy() {
    let db = subscribed(", 'never'").await;
    for (topic, kind, matching, others) in [
        (
            "'orders'",
            "NULL",
            "orders/ orders/x",
            "order/ orders2/ Orders/",
        ),
        (
            "'orders.*'",
            "NULL",
            "orders./ orders.eu/",
            "orders/ ordersXeu/",
        ),
        ("'*.eu'", "'*'", "a.eu/ .eu/x", "a.eu.x/"),
        ("NULL", "'a*b*a'", "t/aba t/a-b-a", "t/a t/aa t/ t/abab"),
        ("'é*é'", "'made'", "éé/made", "é/made éé/ éé/made2"),
        (
            r"'5%_!\*'",
            "NULL",
            r"5%_!\/ 5%_!\x/",
            r"5x_!\/ 5%x!\/ 5%_\/",
        ),
    ] {
        for (entry, expected) in [(matching, "1"), (others, "0")]
            .iter()
            .flat_map(|(entries, count)| entries.split(' ').zip([count].into_iter().cycle()))
        {
            let (entry_topic, entry_kind) = entry.split_once('/').unwrap();
            db.sql(&format!(
                "BEGIN; SELECT outbox.subscribe('partner', {topic}, {kind});
                 SELECT outbox.enqueue('{entry_topic}', '1', type => nullif('{entry_kind}', ''))"
            ))
            .await;
            assert_eq!(
                db.sql("SELECT count(copy_of) FROM outbox.entries").await,
                *expected,
                "{topic}, {kind}: {entry}"
            );
            db.sql("ROLLBACK").await;
        }
    }
    db.sql(
        "SELECT outbox.subscribe('partner', topic) FROM unnest('{t, t*, *, NULL}'::text[]) topic",
    )
    .await;
    db.enqueue("a").await;
    db.expect(&copies("key"), "a").await;
}

#[tokio::test]
async fn a_subscription_counts_from_its_commit_to_its_end_on_open_connections() {
    let db = Db::new().await;
    let application = db.begin().await;
    application.enqueue("before").await;
    db.sql("SELECT outbox.create_destination('partner')").await;
    db.expect(
        "SELECT outbox.subscribe('partner', 't'), outbox.subscribe('partner', 't')",
        "t|f",
    )
    .await;
    db.expect("SELECT * FROM outbox.subscriptions", "partner|t||default")
        .await;
    application.enqueue("during").await;
    application.sql("COMMIT").await;
    db.expect(
        "SELECT outbox.unsubscribe('partner'), outbox.unsubscribe('partner', 't')",
        "f|t",
    )
    .await;
    application.enqueue("after").await;
    db.expect(&copies("key"), "during").await;
    db.expect(
        "SELECT action FROM outbox.audit ORDER BY id",
        "create_destination subscribe unsubscribe",
    )
    .await;
}

#[tokio::test]
async fn copies_and_replays_make_no_copies() {
    let db = subscribed("").await;
    db.sql("SELECT outbox.subscribe('default', source => 'partner')")
        .await;
    db.enqueue("a").await;
    db.drain().await;
    db.sql("SELECT outbox.replay('{1}', 'again')").await;
    db.expect(
        "SELECT destination, copy_of, copied_by FROM outbox.entries ORDER BY id",
        "default|| partner|1|subscription default|1|replay",
    )
    .await;
}

#[tokio::test]
async fn a_copy_has_its_own_fate_and_holds_no_key_or_number() {
    let db = subscribed("").await;
    let enqueue = |destination| {
        format!("SELECT outbox.enqueue('t', '1', 'k', NULL, NULL, 'op', 1, '{destination}')")
    };
    db.expect(&enqueue("default"), "1").await;
    let lease = db.claims("'partner'", &[2]).await;
    db.sql(&format!(
        "SELECT outbox.block({lease}, 2, 'no'), outbox.reopen('{{2}}', 'mended')"
    ))
    .await;
    assert_eq!(db.drain().await, [1]);
    db.expect(&enqueue("partner"), "3").await;
    // Nor is a copy stopped by a key and sequence number that are reserved on `partner` itself.
    db.sql("SELECT outbox.configure('default', retention => '0'); SELECT outbox.housekeep()")
        .await;
    db.expect(&enqueue("default"), "4").await;
    db.claims("'partner'", &[2, 3, 5]).await;
}

#[tokio::test]
async fn a_copy_over_its_destinations_limit_is_blocked_there() {
    for (policy, passing) in [("pass", &[2, 8][..]), ("hold", &[2])] {
        let db = subscribed("").await;
        db.sql(&format!(
            "SELECT outbox.configure('partner', max_payload_bytes => 3, on_blocked => '{policy}')"
        ))
        .await;
        db.sql(
            "SELECT outbox.enqueue('t', '1', 'k'), outbox.enqueue('t', '1234', 'k'),
                    outbox.enqueue('t', '1234', not_before => now() + '1 day'), outbox.enqueue('t', '1', 'k')",
        )
        .await;
        assert_eq!(db.drain().await, [1, 3, 7]);
        db.expect(
            "SELECT id FROM outbox.blocked WHERE last_failure ~ '4 bytes.* is 3' ORDER BY id",
            "4 6",
        )
        .await;
        db.ack(&db.claims("'partner'", passing).await).await;
        db.expect("SELECT * FROM outbox.check()", "").await;
        db.sql("SELECT outbox.reopen('{4}', 'it fits after all')")
            .await;
        assert_eq!(db.claim("'partner'").await.ids[0], 4);
    }
}

#[tokio::test]
async fn writers_whose_copies_are_blocked_do_not_wait_for_each_other() {
    let db = subscribed("").await;
    db.sql("SELECT outbox.configure('partner', max_payload_bytes => 1, on_blocked => 'hold')")
        .await;
    let writers = [db.begin().await, db.begin().await];
    for (writer, key) in [(0, "a"), (1, "b"), (0, "b"), (1, "a")] {
        writers[writer].sql("SET LOCAL lock_timeout = '5 s'").await;
        writers[writer].enqueue(key).await;
    }
    tokio::join!(writers[0].sql("COMMIT"), writers[1].sql("COMMIT"));
    db.expect("SELECT count(*) FROM outbox.blocked", "4").await;
    db.expect("SELECT * FROM outbox.check()", "").await;
}

#[tokio::test]
async fn serializable_writers_do_not_conflict_over_their_copies() {
    let db = subscribed("").await;
    let writers = [db.session().await, db.session().await];
    for writer in &writers {
        writer.enqueue("first").await;
        writer.sql("BEGIN ISOLATION LEVEL SERIALIZABLE").await;
    }
    for writer in writers.iter().cycle().take(4) {
        writer
            .sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => random()::text)")
            .await;
    }
    for writer in &writers {
        writer.sql("COMMIT").await;
    }
    db.expect("SELECT count(copy_of) FROM outbox.entries", "6")
        .await;
}

#[tokio::test]
async fn no_copy_is_stranded_on_a_dropped_destination() {
    let db = subscribed("").await;
    assert_has(
        &db.error("SELECT outbox.drop_destination('partner')").await,
        "55006",
    );
    db.sql("SELECT outbox.create_destination('other'), outbox.subscribe('other', 'never')")
        .await;
    let (operator, application) = (db.begin().await, db.session().await);
    operator
        .sql("SELECT outbox.unsubscribe('partner'); SELECT outbox.drop_destination('partner')")
        .await;
    tokio::join!(application.enqueue("a"), async {
        db.until_waiting_on("Lock").await;
        operator.sql("COMMIT").await
    });
    db.expect("SELECT destination FROM outbox.entries", "default")
        .await;
}

#[tokio::test]
async fn an_adopted_table_fans_out_for_a_role_with_no_rights() {
    let db = subscribed(", 'outbox.event.*'").await;
    db.sql(
        "CREATE TABLE events (id uuid, aggregatetype text, aggregateid text, type text, payload jsonb);
         GRANT INSERT ON events TO PUBLIC; SELECT outbox.adopt('events', 'debezium')",
    )
    .await;
    let application = Session::connect(&db.url_as("").await).await;
    application
        .sql("INSERT INTO events VALUES (gen_random_uuid(), 'order', '42', 'made', '{}')")
        .await;
    db.expect(&copies("topic, key"), "outbox.event.order|42")
        .await;
}

#[tokio::test]
async fn bad_subscriptions_are_refused_and_change_nothing() {
    let db = subscribed("").await;
    for (arguments, code) in [
        ("NULL", "22004"),
        ("'nowhere'", "42704"),
        ("'partner', source => 'nowhere'", "42704"),
        ("'default'", "22023"),
        ("'partner', ''", "22023"),
        (r"'partner', type => E'a\nb'", "22023"),
        ("'partner', repeat('x', 256)", "54000"),
    ] {
        for action in ["subscribe", "unsubscribe"] {
            assert_has(
                &db.error(&format!("SELECT outbox.{action}({arguments})"))
                    .await,
                code,
            );
        }
    }
    db.expect("SELECT count(*) FROM outbox.subscriptions", "1")
        .await;
}

#[tokio::test]
async fn backfill_gives_the_history_once_and_in_order() {
    let db = Db::new().await;
    db.enqueue("a a a a a").await;
    db.sql("SELECT outbox.discard('{3}', 'why'), outbox.erase('{4}', 'why')")
        .await;
    db.ack(&db.claims("max_entries => 2", &[1, 2]).await).await;
    db.sql("SELECT outbox.replay('{1}', 'again'), outbox.create_destination('partner'), outbox.subscribe('partner')").await;
    db.enqueue("b").await;
    let backfill =
        "SELECT outcome FROM outbox.backfill('{2,1,3,4,5,6,7,8,99}', 'partner', 'new partner')";
    let outcomes = "@ @ discarded erased @ already_there already_there already_there not_found";
    db.expect(backfill, &outcomes.replace('@', "backfilled"))
        .await;
    db.expect(backfill, &outcomes.replace('@', "already_there"))
        .await;
    db.expect(
        &copies("copy_of, copied_by"),
        "7|subscription 1|backfill 2|backfill 5|backfill",
    )
    .await;
    db.claims("'partner'", &[8, 9, 10, 11]).await;
    db.expect(
        "SELECT entry_id, destination FROM outbox.audit WHERE action = 'backfill' ORDER BY id",
        "1|partner 2|partner 5|partner",
    )
    .await;
    for (arguments, code) in [
        ("'{1}', 'nowhere', 'why'", "42704"),
        ("'{1}', NULL, 'why'", "22004"),
        ("'{1}', 'partner', ''", "22023"),
    ] {
        assert_has(
            &db.error(&format!("SELECT outbox.backfill({arguments})"))
                .await,
            code,
        );
    }
}

#[tokio::test]
async fn each_topic_and_type_follows_the_subscriptions_as_they_change() {
    let db = subscribed(", 'a', 'x'").await;
    let enqueue = "SELECT outbox.enqueue(topic, '1', type => type)
                   FROM unnest('{a, a, a, b}'::text[], '{x, y, NULL, x}'::text[]) AS kind (topic, type)";
    let operator = db.session().await;
    let mut expected = Vec::new();
    for (change, copied) in [
        ("SELECT", "a|x"),
        ("SELECT outbox.subscribe('partner', 'b')", "a|x b|x"),
        ("SELECT outbox.unsubscribe('partner', 'a', 'x')", "b|x"),
    ] {
        operator.sql(change).await;
        db.sql(&format!(
            "BEGIN; SELECT outbox.subscribe('partner'); {enqueue}; ROLLBACK"
        ))
        .await;
        db.sql(enqueue).await;
        expected.push(copied);
        db.expect(&copies("topic, type"), &expected.join(" ")).await;
    }

    // What an old snapshot has seen is not kept.
    db.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        .await;
    operator
        .sql("SELECT outbox.subscribe('partner', 'a', 'y')")
        .await;
    db.sql(&format!("{enqueue}; COMMIT; {enqueue}")).await;
    let last = "SELECT count(*) FROM outbox.entries WHERE destination = 'partner' AND type = 'y'";
    db.expect(last, "1").await;

    operator.sql("TRUNCATE outbox._subscription").await;
    db.sql(enqueue).await;
    db.expect(last, "1").await;
}

#[tokio::test]
async fn backfill_copies_an_operation_once_and_only_what_is_subscribed_to_unless_asked() {
    let db = Db::new().await;
    db.sql(
        "SELECT outbox.create_destination('partner'), outbox.create_destination('third');
         SELECT outbox.set_aside(ARRAY[outbox.enqueue('orders', '1', idempotency_key => 'op')], 'no');
         SELECT outbox.enqueue('orders', '2', idempotency_key => 'op'),
                outbox.enqueue('orders', '3', destination => 'third'), outbox.enqueue('mail', '4');
         SELECT outbox.subscribe('partner', 'orders')",
    )
    .await;
    let backfill = "SELECT outcome FROM outbox.backfill('{1,2,3,4}', 'partner', 'why')";
    db.expect(
        backfill,
        "has_twin backfilled not_subscribed not_subscribed",
    )
    .await;
    let any = backfill.replace("backfill", "backfill_any");
    db.expect(&any, "has_twin already_there backfilled backfilled")
        .await;
}
