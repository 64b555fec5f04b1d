// The audit log. A bulk action is shown as one line, which links to the rows of its entries.

import { card, entries, entryLink, h, link, loading, quiet, table, time } from "./dom.js";
import { TIMES, filterForm, filterNote, inWords, without } from "./filter.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{ id: string, at: string, command: string, role: string, actor: string | null, reason: string | null, entry_id: string | null, destination: string | null, rows?: number, before_id: string }} Audit */

const PAGE_SIZE = 50;
const FIELDS = { entry_id: { label: "Entry id" }, who: { label: "Who" }, action: { label: "Action", hint: "reopen, pause, …" }, reason: { label: "Reason contains" }, destination: { label: "Destination" }, ...TIMES };

/** @type {Record<string, (line: Audit) => Child>} */
export const AUDIT_COLUMNS = {
  When: (line) => time(line.at),
  Action: (line) => line.command,
  Who: (line) => (line.actor ? `${line.actor} (as ${line.role})` : line.role),
  Reason: (line) => line.reason,
};

/** @type {import("./live.js").Page} */
export async function audit(parameters, { get, soFar }) {
  const [filter, isOpened] = [without(parameters, "before", "from"), "from" in parameters];
  const head = () => [
    h("h1", {}, "Audit log"),
    filterNote("audit", filter),
    isOpened && quiet("The entries of one action. ", link("audit", filter, "Back to all actions")),
    filterForm("audit", FIELDS, filter, 7),
  ];
  soFar(...head(), loading("Searching…"));
  /** @type {Audit[]} */
  const found = await get(isOpened ? "audit" : "audit/lines", { ...parameters, limit: String(PAGE_SIZE + 1) });
  const lines = found.slice(0, PAGE_SIZE);
  const log = table(lines, {
    ...AUDIT_COLUMNS,
    Entry: ({ id, rows = 1, before_id, entry_id }) => (rows > 1 ? link("audit", { ...filter, from: id, before: before_id }, entries(rows)) : entryLink(entry_id)),
    Destination: ({ rows = 1, destination }) => rows === 1 && destination,
  });
  const older = found.length > PAGE_SIZE && h("p", {}, link("audit", { ...parameters, before: lines[PAGE_SIZE - 1].id }, "Older"));
  const nothing = inWords(parameters) ? "No action matches." : "Nobody has changed anything yet.";
  return [...head(), card(null, lines.length ? log : nothing, older)];
}
