//! Moves the data of the SQL engine into a newly created extension.
//!
//! This runs as a superuser, but the old tables belong to an ordinary role, which could have hidden
//! code in an index expression or a view. So they are read with `COPY`, which plans no query and
//! refuses a view, and therefore runs none of that code.

use anyhow::{Context, Result};
use futures_util::{SinkExt, TryStreamExt};
use outbox_database::explain;
use outbox_schema::plain;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio_postgres::Client;
use tokio_util::io::ReaderStream;

use super::{create_extension, run};

const TABLES: &str = "
    SELECT format('%I (%s)', relname, string_agg(quote_ident(attname), ', '))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r' GROUP BY relname ORDER BY relname";

pub async fn copy(client: &Client) -> Result<()> {
    run(client, &plain::set_aside()).await?;
    run(client, &create_extension()).await?;
    for table in client.query_typed(TABLES, &[]).await.map_err(explain)? {
        copy_table(client, table.get(0)).await?;
    }
    run(client, &plain::drop_former()).await
}

/// A connection cannot run `COPY TO` and `COPY FROM` at the same time, so the rows are spooled to
/// an unnamed temporary file.
async fn copy_table(client: &Client, table: &str) -> Result<()> {
    let spool = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
    let mut spool = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(spool));
    let rows = client
        .copy_out(&format!("COPY outbox_former.{table} TO STDOUT"))
        .await;
    let mut rows = std::pin::pin!(rows.map_err(explain)?);
    while let Some(row) = rows.try_next().await.map_err(explain)? {
        spool
            .write_all(&row)
            .await
            .context("cannot write a temporary file; set TMPDIR")?;
    }
    spool.rewind().await?;

    let target = client
        .copy_in(&format!("COPY outbox.{table} FROM STDIN"))
        .await;
    let mut target = std::pin::pin!(target.map_err(explain)?);
    let mut chunks = ReaderStream::with_capacity(spool.into_inner(), 1 << 20);
    while let Some(chunk) = chunks.try_next().await? {
        target.send(chunk).await.map_err(explain)?;
    }
    target.finish().await.map_err(explain)?;
    Ok(())
}
