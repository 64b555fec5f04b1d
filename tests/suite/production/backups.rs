//! `pg_dump`, `pg_upgrade`, and the installed schema.

use outbox_tests::harness::*;

const EVERYTHING: [&str; 5] =
    ["entries ORDER BY id", "blocked ORDER BY id", "destinations ORDER BY 1", "audit ORDER BY id", "_inbox"];

/// 1 done, 2 blocked and holding 3, 4 retrying, 5 leased, 6 discarded, 7 ready, 8 scheduled, 9 elsewhere.
async fn fill(db: &Db) -> Lease {
    db.configure("on_blocked => 'hold', dedup_window => '1 day'").await;
    db.sql("SELECT outbox.enqueue('t', to_jsonb(n), k, NULL, NULL, 'op' || n, n) FROM unnest('{a,b,b,c,d,e,f}'::text[]) WITH ORDINALITY e (k, n)").await;
    db.sql("SELECT outbox.enqueue('t', '1', not_before => now() + '1 day'), outbox.create_destination('other'), outbox.receive('c', 'm')").await;
    db.sql(r"SELECT outbox.enqueue_bytes('t', '\x00', destination => 'other')").await;
    let lease = db.claim("max_entries => 5, lease => '1 hour'").await;
    db.sql(&format!(
        "SELECT outbox.ack({lease}, '{{1}}'), outbox.block({lease}, 2, 'no'), outbox.fail({lease}, 4, 'no', '1 day')"
    ))
    .await;
    db.sql("SELECT outbox.discard('{6}', 'obsolete')").await;
    lease
}

async fn contents(db: &Db) -> Vec<String> {
    futures_util::future::join_all(
        EVERYTHING.map(async |rows| db.sql(&format!("SET timezone = 'UTC'; SELECT * FROM outbox.{rows}")).await),
    )
    .await
}

async fn assert_whole(db: &Db, before: &[String], lease: &Lease) {
    assert_eq!(contents(db).await, before);
    let duplicates = "SELECT outbox.enqueue('t', '1', idempotency_key => 'op1'), outbox.enqueue('t', '1', idempotency_key => 'op7'), outbox.receive('c', 'm')";
    db.expect(duplicates, "||f").await;
    db.enqueue("b c d").await;
    assert_eq!(db.drain().await, [7]);
    db.sql(&format!("SELECT outbox.ack({lease}, '{{5}}'); SELECT outbox.reopen('{{2}}', 'mended')")).await;
    assert_eq!(db.drain().await, [2, 3, 10, 12]);
    assert_has(&db.error("SELECT outbox.enqueue('t', '1', 'a', sequence_no => 1)").await, "23505");
    db.configure("paused => true").await;
    db.sql("SELECT outbox.create_destination('third')").await;
    db.expect("SELECT destination, pending, paused FROM outbox.stats ORDER BY 1", "default|3|t other|1|f third|0|f")
        .await;
}

#[tokio::test]
async fn a_dump_restores_whole_into_another_cluster() {
    let (mut source, elsewhere) = (Db::new().await, Postgres::start("fsync = off"));
    let lease = fill(&source).await;
    let before = contents(&source).await;
    // The second dump is of the first restore.
    let mut restored = Vec::new();
    for (format, restore) in
        [("-Fp", ["psql", "-vON_ERROR_STOP=1", "-f"]), ("-Fd", ["pg_restore", "--exit-on-error", "-j4"])]
    {
        let (file, copy) = (elsewhere.folder.join(format), Db::empty(&elsewhere, "").await);
        output(elsewhere.installation.command("pg_dump").args([format, &source.url, "-f"]).arg(&file));
        output(elsewhere.installation.command(restore[0]).args(["-d", &copy.url]).args(&restore[1..]).arg(&file));
        restored.push(Db::existing(&elsewhere, &copy.name).await);
        source = copy;
    }
    for copy in restored {
        assert_whole(&copy, &before, &lease).await;
    }
}

/// From 14 to the server under test, or from it to 18.
#[tokio::test]
async fn pg_upgrade_keeps_everything() {
    let other = Installation::copy(&std::env::var("OTHER_PG_CONFIG").expect("use make test"));
    let mut versions = [Installation::shared(), other];
    versions.sort_by_key(|version| version.major);
    assert!(versions[0].major < versions[1].major);
    let [mut old, mut new] = versions.map(Postgres::init);
    old.restart();
    let db = Db::on(&old).await;
    let lease = fill(&db).await;
    let before = contents(&db).await;
    old.shut_down();

    let mut upgrade = new.installation.command("pg_upgrade");
    upgrade.current_dir(&new.folder).args(["--no-sync", "-p", &old.port.to_string(), "-P", &new.port.to_string()]);
    output(upgrade.arg("-b").arg(old.installation.bin()).arg("-d").arg(old.data()).arg("-D").arg(new.data()));
    new.restart();
    assert_whole(&Db::existing(&new, &db.name).await, &before, &lease).await;
}

/// What users' data and programs depend on. To accept a change, see `sql/upgrade/README.md`.
#[tokio::test]
async fn the_installed_schema_matches_its_snapshot() {
    let db = Db::new().await;
    let installed = db.sql(include_str!("schema.sql")).await + "\n";
    let path = repository().join("sql/upgrade/schema.txt");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &installed).unwrap();
    }
    let recorded = std::fs::read_to_string(&path).unwrap();
    let only_in = |one: &'_ str, other: &str| {
        one.lines().filter(|line| !other.lines().any(|l| l == *line)).map(String::from).collect::<Vec<_>>()
    };
    assert!(
        installed == recorded,
        "gone: {:#?}\nnew: {:#?}",
        only_in(&recorded, &installed),
        only_in(&installed, &recorded)
    );
}

#[tokio::test]
async fn the_stored_hashes_never_change() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op', sequence_no => 1)").await;
    db.expect(
        "SELECT lane, k.digest, s.digest FROM outbox._ready, outbox._held_key k, outbox._held_sequence s",
        "1770604672158266440|70d3e7f5-af29-9a4c-824b-f810ec79a62d|f1445569-9531-36d1-17ff-9191f60b2012",
    )
    .await;
}

#[tokio::test]
async fn a_worker_leaves_an_unfinished_restore_alone() {
    let db = Db::new().await;
    db.enqueue("a b").await;
    db.claim("max_entries => 1, lease => '1 us'").await;
    db.sql("SELECT setval('outbox._message_id_seq', 1, false)").await;
    db.expect("SELECT outbox.wait(timeout => '0'), (SELECT count(*) FROM outbox.claim())", "{}|0").await;
    db.sql("SELECT setval('outbox._message_id_seq', 2)").await;
    assert_eq!(db.drain().await, [1, 2]);
}

#[tokio::test]
async fn a_loaded_library_keeps_working_after_an_upgrade_adds_columns_and_arguments() {
    let db = Db::new().await;
    db.enqueue("k").await;
    db.sql(
        "ALTER TABLE outbox._message ADD later int; ALTER TABLE outbox._lease ADD later text;
         CREATE FUNCTION newer_wait(text[], interval, later int DEFAULT NULL) RETURNS text[] LANGUAGE c AS 'outbox', 'outbox_wait'",
    )
    .await;
    db.enqueue("k").await;
    db.expect("SELECT newer_wait(NULL, NULL)", "{default}").await;
    assert_has(&db.error("SELECT newer_wait(NULL, NULL, 1)").await, "reconnect");
    assert_eq!(db.drain().await, [1, 2]);
}
