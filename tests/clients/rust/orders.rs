//! Enqueue with tokio-postgres.

use serde_json::json;
use tokio_postgres::{Error, NoTls, Transaction};

async fn place_order(transaction: &Transaction<'_>, order: &str) -> Result<Option<i64>, Error> {
    transaction
        .execute(
            "INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING",
            &[&order],
        )
        .await?;
    let enqueue = "SELECT outbox.enqueue('orders', $1, key => $2, idempotency_key => $3)";
    let (payload, operation) = (json!({ "order": order }), format!("create/{order}"));
    Ok(transaction
        .query_one(enqueue, &[&payload, &order, &operation])
        .await?
        .get(0))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (mut client, connection) =
        tokio_postgres::connect(&std::env::var("DATABASE_URL")?, NoTls).await?;
    tokio::spawn(connection);
    for _ in 0..2 {
        let transaction = client.transaction().await?;
        println!(
            "{}",
            place_order(&transaction, "kept")
                .await?
                .map_or("duplicate", |_| "enqueued")
        );
        transaction.commit().await?;
    }
    let transaction = client.transaction().await?;
    place_order(&transaction, "rolled-back").await?;
    Ok(transaction.rollback().await?)
}
