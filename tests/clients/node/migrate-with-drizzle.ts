// Applies each SQL file of a folder with Drizzle's migrator.

import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { drizzle } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";

const migrationsFolder = process.argv[2];

// In a project, "drizzle-kit generate --custom" writes this list of the migrations.
const entries = readdirSync(migrationsFolder)
  .sort()
  .map((file, index) => ({ idx: index, when: index + 1, tag: file.replace(".sql", ""), breakpoints: true }));
mkdirSync(`${migrationsFolder}/meta`);
writeFileSync(`${migrationsFolder}/meta/_journal.json`, JSON.stringify({ entries }));

const db = drizzle(process.env.DATABASE_URL!);
await migrate(db, { migrationsFolder });
await db.$client.end();
