// The page that shows one entry.

import { actions } from "./action.js";
import { amendButton } from "./amend.js";
import { AUDIT_COLUMNS } from "./audit.js";
import { badge, card, entries, entryLink, h, link, row, table, time, warning } from "./dom.js";
import { keyLink, origin } from "./entries.js";
import { CAUSES } from "./failures.js";
import { contents } from "./payload.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./entries.js").Summary & import("./payload.js").Contents & Record<string, any>} Entry */

/** @type {(entry: Entry) => Child} */
function failure(entry) {
  const { destination, key } = entry;
  return (
    entry.last_failure &&
    card(
      entry.status === "blocked" ? `Blocked: ${CAUSES[entry.blocked_cause]}` : "Last failure",
      h("pre", {}, entry.last_failure),
      entry.twin_id && warning("Its twin, entry ", entryLink(entry.twin_id), `, is ${entry.twin_status}. Reopening this one sends the operation twice.`),
      !entry.twin_id && entry.twin_may_be_gone && warning("It is older than the retention: a twin may have been delivered and removed."),
      key && entry.waiting_behind > 0 && warning("Waiting behind it: ", link("entries", { destination, key }, entries(entry.waiting_behind)), "."),
    )
  );
}

/** @type {(entry: Entry) => HTMLElement} */
function details(entry) {
  const fields = Object.entries({
    Destination: entry.destination,
    Topic: entry.topic,
    Key: keyLink(entry),
    Type: entry.type,
    "Sequence no.": entry.sequence_no,
    "Message id": link("entries", { message_id: entry.message_id }, entry.message_id),
    Origin: origin(entry),
    "Idempotency key": entry.idempotency_key && link("entries", { idempotency_key: entry.idempotency_key }, entry.idempotency_key),
    Attempts: String(entry.attempts),
    Enqueued: time(entry.created_at),
    "Next attempt": time(entry.next_attempt_at),
    Expires: time(entry.expires_at),
    "Leased by": entry.leased_by,
    Blocked: time(entry.blocked_at),
    Done: time(entry.done_at),
    Discarded: time(entry.discarded_at),
  });
  return h("dl", {}, ...fields.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));
}

/** @type {import("./live.js").Page} */
export async function entry({ id = "" }, { get }) {
  /** @type {Entry} */
  const entry = await get(`entries/${encodeURIComponent(id.trim())}`);
  return [
    h("h1", {}, `Entry ${entry.id} `, badge(entry.status)),
    row(...actions({ ids: [entry.id] }, entry.status, "", entry.erased ? ["Purge"] : undefined), amendButton(entry)),
    failure(entry),
    card("Payload", ...contents(entry)),
    card("Details", details(entry)),
    entry.audit.length > 0 && card("Audit", table(entry.audit, AUDIT_COLUMNS)),
  ];
}
