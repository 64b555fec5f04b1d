//! What a DBA does to the tables. Each of these waits for running transactions, so it goes on in
//! the background while other faults strike.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tokio::task::JoinHandle;

use super::pace::Pace;
use super::world::World;
use crate::harness::Session;

/// Each table costs a wait for the running transactions, so the tables that the run leaves empty
/// are skipped.
async fn tables_in_use(url: &str) -> Vec<String> {
    let sql = "SELECT oid::regclass FROM pg_class
               WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
                 AND (pg_relation_size(oid) > 0 OR relname IN ('_ready', '_lease'))";
    let tables = Session::reconnect(url).await.sql(sql).await;
    tables.split(' ').map(String::from).collect()
}

pub fn on_each_table(command: &'static str, world: &World) -> JoinHandle<()> {
    let url = world.url.clone();
    tokio::spawn(async move {
        let administrator = Session::reconnect(&url).await;
        for table in tables_in_use(&url).await {
            administrator.sql(&format!("{command} {table}")).await;
        }
    })
}

pub fn repack(world: &World, pace: Arc<Pace>) -> JoinHandle<()> {
    let (url, port) = (world.url.clone(), world.postgres.port);
    let installation = world.postgres.installation.clone();
    tokio::spawn(async move {
        let database = url.rsplit('/').next().unwrap();
        pace.is_repacking.store(true, SeqCst);
        installation
            .repack(port, database, &tables_in_use(&url).await)
            .await;
        pace.is_repacking.store(false, SeqCst);
    })
}
