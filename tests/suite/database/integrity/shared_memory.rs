//! The extension needs no preloading, and yet has the shared memory that it needs.

use outbox_tests::harness::*;

#[tokio::test]
async fn native_enqueue_works_after_a_flood_of_locks_has_taken_all_spare_memory() {
    let mut postgres = Postgres::start("fsync = off");
    let name = Db::on(&postgres).await.name;
    // The second round finds the handles that the first has left behind.
    for id in [1, 2] {
        postgres.shut_down();
        postgres.restart();
        let db = Db::existing(&postgres, &name).await;
        let flood = "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 100000) n";
        assert_has(&db.error(flood).await, "out of shared memory");
        // The error is sent before the locks are released.
        db.sql("SELECT").await;

        let worker = db.session().await;
        tokio::join!(
            worker.expect("SELECT outbox.wait(timeout => '30 s')", "{default}"),
            async {
                db.until_waiting_on("Extension").await;
                db.enqueue("a").await
            }
        );
        assert_eq!(worker.drain().await, [id]);
    }
}

#[tokio::test]
async fn each_of_thousands_of_destinations_shows_as_served() {
    let db = Db::new().await;
    db.sql("SELECT count(outbox.create_destination('d' || n)) FROM generate_series(1, 3000) n")
        .await;
    db.expect(
        "SELECT outbox.wait(ARRAY(SELECT destination FROM outbox.destinations), '0');
         SELECT count(*) FROM outbox.destinations WHERE outbox.last_polled(destination) IS NULL",
        "0",
    )
    .await;
}
