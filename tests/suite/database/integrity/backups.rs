//! `pg_dump`, `pg_upgrade`, and the stored format.

use outbox_tests::harness::*;

use crate::shared::stored::{assert_whole, contents, fill};

#[tokio::test]
async fn a_dump_restores_whole_into_another_cluster() {
    let (mut source, elsewhere) = (Db::new().await, Postgres::start("fsync = off"));
    let lease = fill(&source).await;
    let before = contents(&source).await;
    // The SQL engine's tables have an owner, and its dump has their rights.
    if Engine::under_test() == Engine::Sql {
        Db::on(&elsewhere).await;
    }
    // The second dump is of the first restore.
    let mut restored = Vec::new();
    for (format, restore) in [
        ("-Fp", ["psql", "-vON_ERROR_STOP=1", "-f"]),
        ("-Fd", ["pg_restore", "--exit-on-error", "-j4"]),
    ] {
        let (file, copy) = (
            elsewhere.folder.join(format),
            Db::empty(&elsewhere, "").await,
        );
        output(
            elsewhere
                .installation
                .command("pg_dump")
                .args([format, &source.url, "-f"])
                .arg(&file),
        );
        output(
            elsewhere
                .installation
                .command(restore[0])
                .args(["-d", &copy.url])
                .args(&restore[1..])
                .arg(&file),
        );
        restored.push(Db::existing(&elsewhere, &copy.name).await);
        source = copy;
    }
    for copy in restored {
        assert_whole(&copy, &before, &lease).await;
    }
}

/// From 14 to the server under test, or from it to 18.
#[tokio::test]
#[ignore = "needs micromamba; in make test-more"]
async fn pg_upgrade_keeps_everything() {
    let other = Installation::copy(&std::env::var("OTHER_PG_CONFIG").expect("use make test-more"));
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
    upgrade.current_dir(&new.folder).args([
        "--no-sync",
        "-p",
        &old.port.to_string(),
        "-P",
        &new.port.to_string(),
    ]);
    output(
        upgrade
            .arg("-b")
            .arg(old.installation.bin())
            .arg("-d")
            .arg(old.data())
            .arg("-D")
            .arg(new.data()),
    );
    new.restart();
    assert_whole(&Db::existing(&new, &db.name).await, &before, &lease).await;
}

#[tokio::test]
async fn the_stored_hashes_never_change() {
    let db = Db::new().await;
    db.sql("SELECT outbox.enqueue('t', '1', 'k', idempotency_key => 'op', sequence_no => 1)")
        .await;
    db.expect(
        "SELECT lane, k.digest, s.digest FROM outbox._ready, outbox._held_key k, outbox._held_sequence s",
        match Engine::under_test() {
            Engine::Native => "1770604672158266440|70d3e7f5-af29-9a4c-824b-f810ec79a62d|f1445569-9531-36d1-17ff-9191f60b2012",
            Engine::Sql => "4695672853336696955|fb30f9fa-552d-8dfd-f2a4-489de541b1c5|cf11b046-1913-0619-86a3-43e33f4564e3",
        },
    )
    .await;
}
