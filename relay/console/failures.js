// The pages that show blocked entries and retrying entries, grouped by the reason for the failure.

import { actions } from "./action.js";
import { card, entries, h, keyed, link, loading, number, quiet, row, time, warning } from "./dom.js";
import { ENTRY_FIELDS, filterForm, filterNote, inWords, without } from "./filter.js";

/** @typedef {import("./live.js").Parameters} Parameters */
/** @typedef {{ group: string, entries: number, examples: string[] }} Variant */
/** @typedef {{ group: string, entries: number, destination: string, topic: string, blocked_cause: string | null, first_blocked_at: string | null, variant_count: number, variants: Variant[], twins?: number, waiting_behind?: number }} Group */

const MOST_CARDS = 50;
/** Counting twins and waiting entries costs a look-up for each blocked entry. */
const MOST_LOOKED_UP = 10_000;
/** @type {(...names: string[]) => import("./filter.js").Fields} */
const fieldsWithout = (...names) => Object.fromEntries(Object.entries(ENTRY_FIELDS).filter(([name]) => !names.includes(name)));
const FIELDS = {
  blocked: { ...fieldsWithout("status"), since: { label: "Enqueued since" }, until: { label: "Enqueued until" } },
  retrying: fieldsWithout("status", "blocked_since", "blocked_until"),
};
const REMEDIES = ["Reopen", "Retry", "Discard"];

/** @type {Record<string, string>} */
export const CAUSES = {
  permanent: "refused for good",
  attempts: "out of attempts",
  waited: "told “not yet” for too long",
};

/** @type {(groups: Group[]) => number} */
const total = (groups) => groups.reduce((sum, group) => sum + group.entries, 0);

/** @type {(count: number) => string} */
const groupCount = (count) => `${number(count)} ${count === 1 ? "group" : "groups"}`;

/** @type {(group: Group, pageFilter: Parameters) => HTMLElement} */
function groupCard(group, pageFilter) {
  const filter = { ...pageFilter, group: group.group };
  const varies = group.variant_count > 1;
  const variants = group.variants.map((variant) =>
    h(
      "div",
      { className: "variant" },
      h("pre", {}, variant.examples.join("\n")),
      varies && link("entries", { ...filter, group: variant.group }, entries(variant.entries)),
    ),
  );
  return card(
    `${entries(group.entries)} ${group.blocked_cause ? CAUSES[group.blocked_cause] : "retrying"}`,
    ...variants,
    quiet(
      varies && `The reason has ${number(group.variant_count)} wordings. `,
      `Destination ${group.destination}, topic ${group.topic}`,
      group.first_blocked_at && ", blocked since ",
      time(group.first_blocked_at),
    ),
    !!group.twins && warning(`The application has enqueued ${number(group.twins)} of these again. Reopening passes over those.`),
    !!group.waiting_behind && warning(`Waiting behind them: ${entries(group.waiting_behind)}.`),
    row(...actions({ filter }, pageFilter.status, " these", REMEDIES, group.variants.map(({ examples }) => examples[0])), link("entries", filter, "List them")),
  );
}

/** @type {(status: "blocked" | "retrying") => import("./live.js").Page} */
export const failures = (status) => async (parameters, { get, soFar }) => {
  const own = without(parameters, "status");
  const filter = { status, ...own };
  const head = () => [h("h1", {}, status === "blocked" ? "Blocked entries" : "Retrying entries"), filterNote(status, own), filterForm(status, FIELDS[status], own, 0)];
  soFar(...head(), loading("Loading…"));
  /** @type {Group[]} */
  let groups = await get("failures", filter);
  if (status === "blocked" && total(groups) <= MOST_LOOKED_UP) groups = await get("blocked", filter);
  if (!groups.length) return [...head(), card(null, inWords(own) ? `No ${status} entry matches this filter.` : `Nothing is ${status}.`)];
  const rest = groups.slice(MOST_CARDS);
  return [
    ...head(),
    row(h("strong", {}, `${entries(total(groups))} in ${groupCount(groups.length)}`), ...(groups.length > 1 ? actions({ filter }, status, " all", REMEDIES) : [])),
    status === "blocked" && total(groups) > MOST_LOOKED_UP && quiet("These are too many to count their twins here. A preview counts them."),
    ...groups.slice(0, MOST_CARDS).map((group) => keyed(group.group, groupCard(group, filter))),
    rest.length > 0 && card(null, `Another ${entries(total(rest))} are in ${groupCount(rest.length)} that are no larger. Narrow the filter to see those.`),
  ];
};
