// The dialog that corrects one entry's payload.

import { show } from "./action.js";
import { call, may } from "./api.js";
import { ask } from "./dialog.js";
import { h, present } from "./dom.js";

/** @typedef {import("./entry.js").Entry} Entry */

/** @type {(entry: Entry) => void} */
function amend(entry) {
  const field = entry.payload === null ? "payload_base64" : "payload";
  const text = h("textarea", { value: entry[field] ?? "", rows: 10, spellcheck: false, oninput: look });
  const preview = h("div", { className: "preview", ariaLive: "polite" });
  /** The revision keeps this from overwriting what a colleague has amended since the page loaded. */
  const change = () => ({ amendments: [{ id: entry.id, [field]: text.value }], revisions: [entry.revision] });
  let looking = new AbortController();

  /** @returns {Promise<void>} */
  async function look() {
    looking.abort();
    const signal = AbortSignal.any([(looking = new AbortController()).signal, dialog.signal]);
    dialog.allow(false);
    try {
      const seen = await call("amend", { ...change(), reason: "preview", dry_run: true }, signal);
      signal.throwIfAborted();
      preview.replaceChildren(...present(show(seen, "amended")));
      dialog.allow(seen.counts.amended > 0);
    } catch (error) {
      if (signal.aborted) return;
      preview.replaceChildren();
      dialog.fail(error);
    }
  }

  const about = h("p", {}, `Entry ${entry.id} keeps its ids, its place and its status.`);
  const label = h("label", {}, field === "payload" ? "Payload, as JSON" : "Payload, as base64", text);
  const dialog = ask("Amend", [about, label, preview], async ({ reason }) => {
    const { counts } = await call("amend", { ...change(), reason });
    if (!counts.amended) return { text: `Entry ${entry.id} was not amended: it has changed, or is being sent.`, isGood: false };
    return { text: `Entry ${entry.id} is amended.${entry.status === "blocked" ? " Reopen it to send it." : ""}`, isGood: true };
  });
  look();
}

/** @type {(entry: Entry) => import("./dom.js").Child} */
export const amendButton = (entry) =>
  may("admin") && ["open", "blocked"].includes(entry.status) && entry.content_type && h("button", { onclick: () => amend(entry) }, "Amend…");
