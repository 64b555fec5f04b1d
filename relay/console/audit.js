// The audit log.

import { search } from "./api.js";
import { card, entryLink, h, older, table, time } from "./dom.js";

/** @typedef {{ id: string, at: string, action: string, role: string, actor: string | null, reason: string | null, entry_id: string | null, destination: string | null }} Audit */

/** @type {Record<string, (row: Audit) => import("./dom.js").Child>} */
export const AUDIT_COLUMNS = {
  When: (row) => time(row.at),
  Action: (row) => row.action,
  Who: (row) => (row.actor ? `${row.actor} (as ${row.role})` : row.role),
  Reason: (row) => row.reason,
};

/** @type {import("./lists.js").Page} */
export async function audit(parameters) {
  /** @type {Audit[]} */
  const rows = await search("audit", parameters);
  const log = table(rows, { ...AUDIT_COLUMNS, Entry: (row) => entryLink(row.entry_id), Destination: (row) => row.destination });
  return [h("h1", {}, "Audit log"), card(null, rows.length ? log : "Nobody has changed anything yet.", older("audit", parameters, rows))];
}
