// The list of databases, for a relay that has several. Each row shows the state of the database's
// least healthy destination.

import { badge, card, h, number, table } from "./dom.js";
import { rank } from "./overview.js";

/** @typedef {import("./overview.js").Stats} Stats */

/** @type {import("./live.js").Page} */
export async function databases(_, { get, aged }) {
  /** @type {{ database: string, stats: Stats[] }[]} */
  const all = await get("databases");
  aged(Math.max(0, ...all.map(({ stats }) => stats[0]?.age_seconds ?? 0)));
  const rows = all.map(({ database, stats }) => ({ database, stats, worst: stats.toSorted((a, b) => rank(a) - rank(b)).at(0) }));
  rows.sort((a, b) => (a.worst ? rank(a.worst) : -1) - (b.worst ? rank(b.worst) : -1));
  /** @type {(stats: Stats[], name: "pending" | "blocked") => string} */
  const total = (stats, name) => (stats.length ? number(stats.reduce((sum, one) => sum + one[name], 0)) : "");
  const list = table(rows, {
    Database: ({ database }) => h("a", { href: `?${new URLSearchParams({ database })}#overview` }, database),
    State: ({ worst }) => badge(worst?.state ?? "unknown"),
    Why: ({ worst }) => (worst ? `${worst.destination}: ${worst.summary}` : "It has not answered. Open it to see why."),
    Pending: ({ stats }) => total(stats, "pending"),
    Blocked: ({ stats }) => total(stats, "blocked"),
  }, ({ database }) => database);
  return [h("h1", {}, "Databases"), card(null, list)];
}
