// One entry.

import { actions } from "./action.js";
import { call, caller } from "./api.js";
import { AUDIT_COLUMNS } from "./audit.js";
import { badge, card, entries, entryLink, h, link, number, table, time } from "./dom.js";
import { CAUSES, keyLink } from "./lists.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./lists.js").Summary & Record<string, any>} Entry */

const LONGEST_SHOWN = 100_000;

/** @type {Record<string, string[]>} */
const VERBS = { blocked: ["Reopen", "Discard"], open: ["Discard"], done: ["Replay"], discarded: [] };

/** @type {(entry: Entry) => Child} */
function failure(entry) {
  /** @type {(...children: Child[]) => HTMLElement} */
  const warning = (...children) => h("p", { className: "warning" }, ...children);
  const { destination, key } = entry;
  return (
    entry.last_failure &&
    card(
      entry.status === "blocked" ? `Blocked: ${CAUSES[entry.blocked_cause]}` : "Last failure",
      h("pre", {}, entry.last_failure),
      entry.twin_id && warning("Its twin, entry ", entryLink(entry.twin_id), `, is ${entry.twin_status}. Reopening this one sends the operation twice.`),
      !entry.twin_id && entry.twin_may_be_gone && warning("It is older than the retention: a twin may have been delivered and removed."),
      key && entry.waiting_behind > 0 && warning("Waiting behind it: ", link("key", { destination, key }, entries(entry.waiting_behind)), "."),
    )
  );
}

/** @type {(entry: Entry) => Child[]} */
function contents(entry) {
  if (entry.erased) return ["Erased."];
  if (!caller.scopes.includes("outbox:payloads")) return ["Seeing it needs the scope outbox:payloads."];
  const bytes = Uint8Array.from(atob(entry.payload_base64 ?? ""), (character) => character.charCodeAt(0));
  const text = entry.payload ?? new TextDecoder().decode(bytes);
  const about = entry.content_type ? `${entry.content_type}, ${number(entry.payload_size)} bytes` : "A tombstone";
  return [
    text && h("pre", { tabIndex: 0 }, text.slice(0, LONGEST_SHOWN)),
    entry.headers && h("pre", {}, Object.entries(entry.headers).map((header) => header.join(": ")).join("\n")),
    h("p", { className: "quiet" }, about, text.length > LONGEST_SHOWN && "; only the start is shown"),
  ];
}

/** @type {(entry: Entry) => HTMLElement} */
function details(entry) {
  const fields = Object.entries({
    Destination: entry.destination,
    Topic: entry.topic,
    Key: keyLink(entry),
    Type: entry.type,
    "Sequence no.": entry.sequence_no,
    "Message id": entry.message_id,
    "Idempotency key": entry.idempotency_key && link("entries", { idempotency_key: entry.idempotency_key }, entry.idempotency_key),
    Attempts: String(entry.attempts),
    Enqueued: time(entry.created_at),
    "Next attempt": time(entry.next_attempt_at),
    "Leased by": entry.leased_by,
    Blocked: time(entry.blocked_at),
    Done: time(entry.done_at),
    Discarded: time(entry.discarded_at),
  });
  return h("dl", {}, ...fields.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));
}

/** @type {import("./lists.js").Page} */
export async function entry({ id }) {
  /** @type {Entry} */
  const entry = await call(`entries/${encodeURIComponent(id)}`);
  const verbs = entry.erased ? [] : [...VERBS[entry.status], "Erase"];
  return [
    h("h1", {}, `Entry ${entry.id} `, badge(entry.status)),
    h("div", { className: "row" }, ...actions(verbs, { ids: [entry.id] })),
    failure(entry),
    card("Payload", ...contents(entry)),
    card("Details", details(entry)),
    entry.audit.length > 0 && card("Audit", table(entry.audit, AUDIT_COLUMNS)),
  ];
}
