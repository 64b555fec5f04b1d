// Actions on a selection of entries. A dry run previews the action first. The real action then
// applies only to the previewed entries, and skips any that have changed since.

import { call, may } from "./api.js";
import { ask } from "./dialog.js";
import { entries, h, present, quiet, warning } from "./dom.js";
import { inWords } from "./filter.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{ ids: string[] } | { filter: import("./live.js").Parameters }} Selection */
/** @typedef {{ id: string, outcome: string, revision: string, twin_id?: string }} Outcome */
/** @typedef {{ counts: Record<string, number>, changes: Record<string, number>, outcomes: Outcome[], risks: { entries: number, meaning: string }[], sample: import("./entries.js").Summary[] }} Preview */
/** @typedef {{ name: string, label: string, type: string, checked?: boolean, required?: boolean }} Option */
/** @typedef {{ right: string, success: string, about: string, statuses?: string[], usual?: string, options?: Option[] }} Verb */

/** How many entries one request acts on. A larger selection is sent in several parts. */
const PART = 1000;
const MOST_NAMED = 10;

/** @type {Record<string, Verb>} */
const VERBS = {
  Reopen: {
    right: "replay",
    success: "reopened",
    about: "Sends again, ahead of what still waits in each key.",
    statuses: ["blocked"],
    usual: "blocked",
    options: [
      { name: "restart_wait", label: "Accept “not yet” anew", type: "checkbox", checked: true },
      { name: "force", label: "Also those with a twin, which sends the operation twice", type: "checkbox" },
    ],
  },
  Retry: { right: "replay", success: "retried", about: "Tries now, without waiting for the back-off.", statuses: ["open", "retrying"], usual: "retrying" },
  Replay: {
    right: "replay",
    success: "replayed",
    about: "Sends copies, oldest first. A filter leaves earlier copies out.",
    statuses: ["done"],
    usual: "done",
    options: [{ name: "new_message_id", label: "With new message ids, so that consumers take them for new", type: "checkbox" }],
  },
  Discard: { right: "admin", success: "discarded", about: "Never sends. This cannot be undone.", statuses: ["blocked", "open", "retrying"], usual: "blocked" },
  "Set aside": { right: "admin", success: "blocked", about: "Blocks waiting entries until someone reopens them.", statuses: ["open", "retrying"], usual: "open" },
  Erase: { right: "admin", success: "erased", about: "Removes payloads, headers and failures for good." },
  Purge: { right: "admin", success: "purged", about: "Erases for good, also every copy, and removes the keys." },
  Backfill: {
    right: "admin",
    success: "backfilled",
    about: "Gives another destination copies, unless it has them.",
    options: [
      { name: "to", label: "To the destination", type: "text", required: true },
      { name: "any", label: "Also those that none of its subscriptions matches", type: "checkbox" },
    ],
  },
};

/** @type {(counts: Record<string, number>, success: string, tense: string) => string} */
function describe(counts, success, tense) {
  const why = (/** @type {string} */ outcome) =>
    outcome === "changed" ? "changed since the preview, by a relay, a colleague or an earlier try" : outcome.replace("_", " ");
  const passed = Object.entries(counts).filter(([outcome]) => outcome !== success);
  const rest = passed.map(([outcome, count]) => ` ${entries(count)} passed over: ${why(outcome)}.`);
  return `${entries(counts[success] ?? 0)} ${tense}${success}.${rest.join("")}`;
}

/** @type {(outcomes: Outcome[]) => string} */
function twins(outcomes) {
  const pairs = outcomes.filter(({ twin_id }) => twin_id).map(({ id, twin_id }) => `${id} as ${twin_id}`);
  const more = pairs.length > MOST_NAMED ? ` and ${pairs.length - MOST_NAMED} more` : "";
  return pairs.length ? ` Enqueued again by the application: ${pairs.slice(0, MOST_NAMED).join(", ")}${more}.` : "";
}

/** @type {(preview: Preview, success: string) => Child[]} */
export function show({ counts, changes, outcomes, risks, sample }, success) {
  const totals = Object.entries(changes).map(([destination, count]) => `${entries(count)} on ${destination}`);
  const examples = sample.toReversed().map(({ id, status, destination, topic, key }) => h("li", {}, `${id}, ${status}: ${destination}, ${topic}`, key && `, ${key}`));
  return [
    h("strong", {}, describe(counts, success, "will be ")),
    h("p", {}, totals.length > 0 && `In all, this changes ${totals.join(", ")}.`, twins(outcomes)),
    h("ul", { className: "quiet" }, ...examples, counts[success] > sample.length && h("li", {}, "…")),
    ...risks.map((risk) => warning(`${entries(risk.entries)}: ${risk.meaning}.`)),
  ];
}

/** @type {(name: string, selection: Selection, failures: string[]) => void} */
function previewAndAct(name, selection, failures) {
  const { success, about, usual, options = [] } = VERBS[name];
  const [path, preview] = [name.toLowerCase().replace(" ", "-"), h("div", { className: "preview", ariaLive: "polite" })];
  const inputs = options.map(({ name, type, checked, required }) => h("input", { name, type, checked, required, oninput: look }));
  const chosen = () => Object.fromEntries(inputs.map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value.trim()]));
  let looking = new AbortController();
  /** The previewed entries that are still to be acted on, and the outcome counts so far. */
  let plan = { rest: /** @type {Outcome[]} */ ([]), done: /** @type {Outcome[]} */ ([]), total: 0, counts: /** @type {Record<string, number>} */ ({}) };

  /** @type {(working: import("./dialog.js").Working) => Promise<import("./dialog.js").Notice>} */
  async function act({ reason, goesOn }) {
    while (plan.rest.length && (plan.total <= PART || goesOn(plan.total - plan.rest.length, plan.total))) {
      const part = plan.rest.slice(0, PART);
      const { counts, outcomes } = await call(path, { ids: part.map(({ id }) => id), revisions: part.map(({ revision }) => revision), reason, ...chosen() });
      for (const [outcome, count] of Object.entries(counts)) plan.counts[outcome] = (plan.counts[outcome] ?? 0) + count;
      plan.done.push(...outcomes);
      plan.rest.splice(0, PART);
    }
    const stopped = plan.rest.length ? ` Stopped, with ${entries(plan.rest.length)} left.` : "";
    return { text: describe(plan.counts, success, "") + stopped + twins(plan.done), isGood: plan.counts[success] === plan.total };
  }

  /** @returns {Promise<void>} */
  async function look() {
    looking.abort();
    const signal = AbortSignal.any([(looking = new AbortController()).signal, dialog.signal]);
    const isComplete = inputs.every((input) => input.validity.valid);
    dialog.allow(false);
    preview.replaceChildren(isComplete ? "Looking…" : "");
    if (!isComplete) return;
    try {
      /** @type {Preview} */
      const seen = await call(path, { ...selection, ...chosen(), reason: "preview", dry_run: true }, signal);
      signal.throwIfAborted();
      const rest = seen.outcomes.filter(({ outcome }) => [success, "copies_remain", "tombstone_waits"].includes(outcome));
      plan = { rest, done: [], total: rest.length, counts: {} };
      preview.replaceChildren(...present(show(seen, success)));
      dialog.allow(rest.length > 0);
    } catch (error) {
      if (signal.aborted) return;
      preview.replaceChildren(h("button", { type: "button", onclick: look }, "Look again"));
      dialog.fail(error);
    }
  }

  const scope = "filter" in selection && quiet(`Entries with ${inWords({ ...(usual && { status: usual }), ...selection.filter })}.`);
  const labels = options.map(({ label, type }, place) => h("label", { className: type }, inputs[place], label));
  const dialog = ask(name, [h("p", {}, about), scope, failures.length > 0 && h("pre", {}, failures.join("\n")), ...labels, preview], act);
  look();
}

/**
 * Returns a button for each action that the user has the right to take and that can apply to
 * entries of this status. The dialog quotes the `failures`, if the selection is a group of them.
 * @type {(selection: Selection, status: string | undefined, suffix?: string, names?: string[], failures?: string[]) => Child[]}
 */
export const actions = (selection, status, suffix = "", names = Object.keys(VERBS), failures = []) =>
  names
    .filter((name) => may(VERBS[name].right) && (!status || (VERBS[name].statuses?.includes(status) ?? true)))
    .map((name) => h("button", { onclick: () => previewAndAct(name, selection, failures) }, `${name}${suffix}…`));
