// Run with "tsx --test". DATABASE_URL names the application's own role, which is only a writer.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { sql, TransactionRollbackError } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { type Database, placeOrder } from "./shop";

new NodeTracerProvider().register();
const db = drizzle(process.env.DATABASE_URL!);
after(() => db.$client.end());

function rolledBack(body: (tx: Database) => Promise<void>) {
  const run = () =>
    db.transaction(async (tx) => {
      await body(tx);
      tx.rollback();
    });
  return () => assert.rejects(run, TransactionRollbackError);
}

async function enqueued(tx: Database) {
  return (await tx.execute(sql`SELECT key, payload, headers FROM outbox.enqueued()`)).rows;
}

test("an order is announced", rolledBack(async (tx) => {
  const id = await placeOrder(tx, "tea");
  assert.deepEqual(await enqueued(tx), [{ key: id, payload: { item: "tea" }, headers: {} }]);
}));

test("a failed order is not", rolledBack(async (tx) => {
  const checkout = tx.transaction(async (inner) => {
    await placeOrder(inner, "tea");
    throw new Error("no stock");
  });
  await assert.rejects(checkout, /no stock/);
  assert.deepEqual(await enqueued(tx), []);
}));

test("the event carries the trace", rolledBack(async (tx) => {
  const { traceId, spanId } = await trace.getTracer("test").startActiveSpan("checkout", async (span) => {
    await placeOrder(tx, "tea");
    return span.spanContext();
  });
  const [event] = await enqueued(tx);
  assert.deepEqual(event.headers, { traceparent: `00-${traceId}-${spanId}-01` });
}));
