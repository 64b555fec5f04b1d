// The search page for entries. When the filter names a key, the page is that key's timeline.

import { actions } from "./action.js";
import { badge, card, entryLink, h, link, loading, row, table, time, warning } from "./dom.js";
import { ENTRY_FIELDS, filterForm, filterNote, inWords, without } from "./filter.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{ id: string, destination: string, topic: string, key: string | null, type: string | null, status: string, created_at: string, last_failure: string | null, erased: boolean, twin_id: string | null, copy_of: string | null, copied_by: string | null }} Summary */

const PAGE_SIZE = 50;

/** @type {(entry: Summary) => Child} */
export const keyLink = ({ key, destination }) => key && link("entries", { destination, key }, key);

/** @type {(entry: Summary) => Child} */
export const origin = ({ copy_of, copied_by }) => copy_of && h("div", {}, `${copied_by === "replay" ? "replay" : "copy"} of `, entryLink(copy_of));

/** @type {(rows: Summary[]) => HTMLElement} */
const results = (rows) =>
  table(rows, {
    Id: (entry) => entryLink(entry.id),
    Status: (entry) =>
      h("div", {}, badge(entry.status), entry.erased && badge("erased"), origin(entry), entry.twin_id && h("div", {}, "twin ", entryLink(entry.twin_id))),
    Destination: (entry) => entry.destination,
    "Topic and type": (entry) => h("div", {}, entry.topic, h("div", { className: "quiet" }, entry.type)),
    Key: keyLink,
    Enqueued: (entry) => time(entry.created_at),
    "Last failure": (entry) => entry.last_failure?.slice(0, 120),
  }, (entry) => entry.id);

/** @type {(filter: import("./live.js").Parameters, isLaterPage: boolean) => string} */
function nothingFound(filter, isLaterPage) {
  const hasSpace = Object.values(filter).some((value) => value !== value.trim());
  return `No ${isLaterPage ? "older " : ""}entry matches.${hasSpace ? " A value begins or ends with a space." : ""}`;
}

/** @type {import("./live.js").Page} */
export async function search(parameters, { get, soFar }) {
  const filter = without(parameters, "before");
  const head = () => [
    h("h1", {}, filter.key ? `Timeline of ${filter.key}` : "Entries"),
    filterNote("entries", filter),
    filterForm("entries", ENTRY_FIELDS, filter, 7),
    inWords(filter) && row(...actions({ filter }, filter.status, " all")),
  ];
  soFar(...head(), loading("Searching…"));

  // A key is held by its oldest entry, which may be many pages away because the newest come first.
  // So the key's blocked entries are fetched separately and shown at the top.
  /** @type {Summary[]} */
  const blocked = filter.key && !filter.status ? (await get("search", { ...filter, status: "blocked", limit: "5" })).entries : [];
  const notes = () => blocked.map(({ id, last_failure }) => warning("Entry ", entryLink(id), ` of this key is blocked: ${last_failure}`));

  /** @type {Summary[]} */
  const rows = [];
  let before = parameters.before;
  do {
    const found = await get("search", { ...filter, ...(before && { before }), limit: String(PAGE_SIZE - rows.length) });
    rows.push(...found.entries);
    before = found.next_id;
    soFar(...head(), ...notes(), card(null, rows.length > 0 && results(rows), loading(`Searching on, below entry ${before}…`)));
  } while (before && rows.length < PAGE_SIZE);

  const older = before && h("p", {}, link("entries", { ...filter, before }, "Older"));
  return [...head(), ...notes(), card(null, rows.length ? results(rows) : nothingFound(filter, "before" in parameters), older)];
}
