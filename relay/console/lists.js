// Many entries: the blocked ones by reason, a search, and a key's timeline.

import { actions } from "./action.js";
import { search } from "./api.js";
import { badge, card, entries, entryLink, h, link, number, older, table, time } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {(parameters: Record<string, string>) => Promise<Child[]>} Page */
/** @typedef {{ group: string, entries: number, twins: number, destination: string, topic: string, blocked_cause: string, first_blocked_at: string, last_failure: string }} Group */
/** @typedef {{ id: string, destination: string, topic: string, key: string | null, type: string | null, status: string, attempts: number, created_at: string, done_at: string | null, last_failure: string | null }} Summary */

/** @type {Record<string, string>} */
export const CAUSES = {
  permanent: "refused for good",
  attempts: "out of attempts",
  waited: "told “not yet” for too long",
};

/** @type {(entry: Summary) => Child} */
export const keyLink = ({ key, destination }) => key && link("key", { destination, key }, key);

/** @type {Page} */
export async function blocked(parameters) {
  /** @type {Group[]} */
  const groups = await search("blocked", parameters);
  const cards = groups.map((group) => {
    const filter = { status: "blocked", group: group.group };
    return card(
      `${entries(group.entries)} ${CAUSES[group.blocked_cause]}`,
      h("pre", {}, group.last_failure),
      h("p", { className: "quiet" }, `Destination ${group.destination}, topic ${group.topic}, since `, time(group.first_blocked_at)),
      group.twins > 0 && h("p", { className: "warning" }, `The application has enqueued ${number(group.twins)} of these again. Reopening passes over those.`),
      h("div", { className: "row" }, ...actions(["Reopen", "Discard"], { filter }, " all"), link("entries", filter, "List them")),
    );
  });
  return [h("h1", {}, "Blocked entries"), ...cards, !groups.length && card(null, "Nothing is blocked.")];
}

/** @type {(parameters: Record<string, string>) => HTMLElement} */
function searchForm(parameters) {
  const fields = { key: "Key", message_id: "Message id", idempotency_key: "Idempotency key", id: "Entry id" };
  const options = Object.entries(fields).map(([value, name]) => h("option", { value, selected: value in parameters }, name));
  const field = h("select", {}, ...options);
  const value = h("input", { type: "search", value: parameters[field.value] ?? "" });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const query = new URLSearchParams(value.value ? { [field.value]: value.value } : {});
    location.hash = `${query.has("id") ? "entry" : "entries"}?${query}`;
  };
  return h("form", { className: "row", onsubmit }, h("label", {}, "Find by", field), h("label", {}, "Value", value), h("button", {}, "Search"));
}

/** @type {Page} */
export async function list(parameters) {
  /** @type {Summary[]} */
  const rows = await search("entries", parameters);
  const found = table(rows, {
    Id: (row) => entryLink(row.id),
    Status: (row) => badge(row.status),
    Topic: (row) => row.topic,
    Key: keyLink,
    Enqueued: (row) => time(row.created_at),
    "Last failure": (row) => row.last_failure?.slice(0, 120),
  });
  const title = parameters.group ? "Blocked entries with one reason" : "Entries";
  return [h("h1", {}, title), searchForm(parameters), card(null, rows.length ? found : "No entry matches.", older("entries", parameters, rows))];
}

/** @type {Page} */
export async function timeline(parameters) {
  /** @type {Summary[]} */
  const rows = await search("entries", parameters);
  const filter = { destination: parameters.destination, key: parameters.key };
  const steps = table(rows, {
    Id: (row) => entryLink(row.id),
    Status: (row) => badge(row.status),
    Type: (row) => row.type ?? row.topic,
    Enqueued: (row) => time(row.created_at),
    Done: (row) => time(row.done_at),
    "Last failure": (row) => row.last_failure?.slice(0, 120),
  });
  return [
    h("h1", {}, `Timeline of ${parameters.key}`),
    h("p", { className: "quiet" }, `Destination ${parameters.destination}, newest first. Delivery goes from the bottom up.`),
    rows.some((row) => row.status === "blocked") && h("div", { className: "row" }, ...actions(["Reopen", "Discard"], { filter }, " the blocked")),
    card(null, steps, older("key", parameters, rows)),
  ];
}
