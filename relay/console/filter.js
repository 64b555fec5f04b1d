// Shows a page's filter, both as a sentence and as a form.

import { h, link, quiet, row } from "./dom.js";
import { withZone } from "./time.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./live.js").Parameters} Parameters */
/** @typedef {Record<string, { label: string, choices?: string[], hint?: string }>} Fields */

/** @type {Fields} */
export const TIMES = { since: { label: "Since", hint: "1h or 2026-03-01" }, until: { label: "Until", hint: "10m" } };

/**
 * The same fields as the command line's filter, with the most used first.
 * @type {Fields}
 */
export const ENTRY_FIELDS = {
  id: { label: "Entry id" },
  key: { label: "Key" },
  status: { label: "Status", choices: ["open", "retrying", "blocked", "done", "discarded"] },
  destination: { label: "Destination" },
  failure: { label: "Failure contains" },
  ...TIMES,
  message_id: { label: "Message id" },
  idempotency_key: { label: "Idempotency key" },
  key_prefix: { label: "Key begins with" },
  topic: { label: "Topic" },
  type: { label: "Type" },
  header: { label: "Header", hint: "NAME=VALUE" },
  cause: { label: "Cause", choices: ["permanent", "attempts", "waited"] },
  group: { label: "Group" },
  blocked_since: { label: "Blocked since" },
  blocked_until: { label: "Blocked until" },
};

/** @type {(parameters: Parameters, ...names: string[]) => Parameters} */
export const without = (parameters, ...names) => Object.fromEntries(Object.entries(parameters).filter(([name]) => !names.includes(name)));

/** @type {(filter: Parameters) => string} */
export const inWords = (filter) =>
  Object.entries(filter)
    .map(([name, value]) => `${name.replace("_", " ")} “${value}”`)
    .join(", ");

/** @type {(page: string, filter: Parameters) => Child} */
export const filterNote = (page, filter) => inWords(filter) && quiet(`Only ${inWords(filter)}. `, link(page, {}, "Show all"));

/**
 * @param {string} page
 * @param {Fields} fields
 * @param {Parameters} filter
 * @param {number} unfolded How many fields show at first.
 * @returns {HTMLElement}
 */
export function filterForm(page, fields, filter, unfolded) {
  const labels = Object.entries(fields).map(([name, { label, choices, hint = "" }]) => {
    const options = choices && ["", ...choices].map((value) => h("option", { value, selected: value === filter[name] }, value || "any"));
    return h("label", {}, label, options ? h("select", { name }, ...options) : h("input", { name, value: filter[name] ?? "", placeholder: hint }));
  });
  const search = h("button", {}, "Search");
  const folded = labels.slice(unfolded);
  // A field that is in force is never folded away.
  const open = Object.keys(fields).slice(unfolded).some((name) => filter[name]);
  const more = folded.length > 0 && h("details", { open }, h("summary", {}, unfolded ? "More fields" : "Filter"), row(...folded, !unfolded && search));
  const form = h("form", { className: "filter" }, unfolded > 0 && row(...labels.slice(0, unfolded), search), more);
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = [...new FormData(form)].filter(([, value]) => value);
    const query = new URLSearchParams(typed.map(([name, value]) => [name, /(since|until)$/.test(name) ? withZone(String(value), name.endsWith("until")) : String(value)]));
    const hash = `#${page}?${query}`;
    if (location.hash === hash) dispatchEvent(new Event("hashchange"));
    else location.hash = hash;
  };
  return form;
}
