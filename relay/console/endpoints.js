// The pages that find a customer's endpoint among thousands, and show one with its latest entries.

import { badge, card, entryLink, h, link, number, quiet, row, table, time } from "./dom.js";
import { filterForm, filterNote } from "./filter.js";
import { pauseButton } from "./pause.js";

/** @typedef {{ destination: string, url: string, secrets: number, state: string, summary: string, paused: boolean, pending: number, blocked: number, retrying: number, failing_since: string | null, last_failed_at: string | null, last_failure: string | null }} Endpoint */
/** @typedef {{ id: string, type: string | null, key: string | null, status: string, attempts: number, created_at: string, last_failure: string | null }} Entry */

/** The name under which the API's stats have one row for all endpoints together. */
export const ALL_ENDPOINTS = "(endpoints)";
const MOST_LISTED = 50;
const FIELDS = { search: { label: "Name or URL contains" }, only: { label: "Only", choices: ["failing", "paused"] } };

/** @type {import("./live.js").Page} */
export async function endpoints(filter, { get }) {
  /** @type {Endpoint[]} */
  const found = await get("endpoints", { ...filter, limit: String(MOST_LISTED) });
  /** @type {(endpoint: Endpoint) => string} */
  const nameOf = ({ destination }) => destination;
  const list = table(
    found,
    {
      Endpoint: ({ destination }) => link("endpoint", { destination }, destination),
      URL: ({ url }) => url,
      State: ({ state }) => badge(state),
      Pending: ({ pending }) => number(pending),
      Blocked: ({ blocked }) => number(blocked),
      "Failing since": ({ failing_since }) => time(failing_since),
    },
    nameOf,
  );
  return [
    h("h1", {}, "Endpoints"),
    filterNote("endpoints", filter),
    filterForm("endpoints", FIELDS, filter, 2),
    card(null, found.length ? list : "No endpoint was found. Applications add them with outbox.set_endpoint."),
    found.length === MOST_LISTED && quiet(`These are the first ${MOST_LISTED} by name. Search for others.`),
  ];
}

/** @type {import("./live.js").Page} */
export async function endpoint({ destination = "" }, { get }) {
  /** @type {Endpoint[]} */
  const [found] = await get("endpoints", { destination });
  if (!found) return [h("h1", {}, destination), quiet("There is no such destination.")];
  /** @type {Entry[]} */
  const latest = await get(`endpoints/${encodeURIComponent(destination)}/entries`);
  const list = table(
    latest,
    {
      Id: ({ id }) => entryLink(id),
      Type: ({ type }) => type,
      Key: ({ key }) => key,
      Status: ({ status }) => badge(status),
      Enqueued: ({ created_at }) => time(created_at),
      "Last failure": ({ last_failure }) => last_failure,
    },
    ({ id }) => id,
  );
  return [
    h("h1", {}, destination),
    card(
      null,
      h("div", { className: "row apart" }, h("h2", {}, found.url, " ", badge(found.state)), pauseButton(found)),
      h("p", { className: "sentence" }, found.summary),
      found.failing_since && quiet("Nothing but failure since ", time(found.failing_since), ". The last was at ", time(found.last_failed_at), `: ${found.last_failure}`),
      !found.secrets && quiet("Its calls are not signed."),
      row(
        link("blocked", { destination }, `${number(found.blocked)} blocked`),
        link("retrying", { destination }, `${number(found.retrying)} retrying`),
        link("entries", { destination, status: "open" }, `${number(found.pending)} pending`),
        link("audit", { destination }, "Audit"),
      ),
    ),
    card("Latest entries", latest.length ? list : "None has been tried."),
  ];
}
