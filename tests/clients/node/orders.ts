// Enqueue with node-postgres.

import pg from "pg";

async function placeOrder(client: pg.Client, order: string): Promise<string | null> {
  await client.query("INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING", [order]);
  const { rows } = await client.query<{ id: string | null }>(
    "SELECT outbox.enqueue('orders', $1, key => $2, idempotency_key => $3) AS id",
    [JSON.stringify({ order }), order, `create/${order}`],
  );
  return rows[0].id;
}

// One client for the whole transaction: pool.query could use another connection for each statement.
const client = new pg.Client(process.env.DATABASE_URL);
await client.connect();
for (let round = 0; round < 2; round++) {
  await client.query("BEGIN");
  console.log((await placeOrder(client, "kept")) === null ? "duplicate" : "enqueued");
  await client.query("COMMIT");
}
await client.query("BEGIN");
await placeOrder(client, "rolled-back");
await client.query("ROLLBACK");
await client.end();
