// An order and the event that announces it, with Drizzle.

import { context, propagation } from "@opentelemetry/api";
import { sql } from "drizzle-orm";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import { pgTable, text, uuid } from "drizzle-orm/pg-core";

export const orders = pgTable("orders", { id: uuid().primaryKey(), item: text().notNull() });

/** The database, or a transaction in it. */
export type Database = Pick<NodePgDatabase, "execute" | "insert" | "transaction">;

async function enqueue(tx: Database, topic: string, payload: unknown, key: string, type: string): Promise<void> {
  const headers: Record<string, string> = {};
  propagation.inject(context.active(), headers);
  await tx.execute(sql`
    SELECT outbox.enqueue(${topic}, ${JSON.stringify(payload)},
                          key => ${key}, type => ${type}, headers => ${JSON.stringify(headers)})`);
}

export function placeOrder(db: Database, item: string): Promise<string> {
  return db.transaction(async (tx) => {
    const id = crypto.randomUUID();
    await tx.insert(orders).values({ id, item });
    await enqueue(tx, "orders", { item }, id, "order.placed.v1");
    return id;
  });
}
