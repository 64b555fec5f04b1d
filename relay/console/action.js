// Buttons that change something. Each opens a dialog that asks for a reason and previews the outcome.

import { call, caller } from "./api.js";
import { entries, h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, { scope: string, success: string, about: string, options: Record<string, string> }>} */
const VERBS = {
  Reopen: {
    scope: "outbox:replay",
    success: "reopened",
    about: "Sends again, in the original place within each key.",
    options: { force: "Also those with a twin, which sends the operation twice", restart_wait: "Accept “not yet” anew" },
  },
  Replay: {
    scope: "outbox:replay",
    success: "replayed",
    about: "Sends a copy.",
    options: { new_message_id: "With a new message id, so that consumers take it for new" },
  },
  Discard: { scope: "outbox:admin", success: "discarded", about: "Never sends. This cannot be undone.", options: {} },
  Erase: { scope: "outbox:admin", success: "erased", about: "Removes payload and headers for good.", options: {} },
};

/** @type {(counts: Record<string, number>, success: string, tense: string) => string} */
function describe(counts, success, tense) {
  const passed = Object.entries(counts).filter(([outcome]) => outcome !== success);
  const rest = passed.map(([outcome, count]) => ` ${entries(count)} passed over: ${outcome.replace("_", " ")}.`);
  return `${entries(counts[success] ?? 0)} ${tense}${success}.${rest.join("")}`;
}

/**
 * @param {string} title
 * @param {Child[]} content
 * @param {(reason: string) => Promise<string>} submit Returns what to tell the user.
 * @returns {{ confirm: HTMLButtonElement, fail: (error: Error) => void }}
 */
function ask(title, content, submit) {
  const reason = h("input", { required: true, maxLength: 1000, autofocus: true });
  const [problem, confirm] = [h("p", { className: "bad", role: "alert" }), h("button", { className: "primary" }, title)];
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const fail = (/** @type {Error} */ error) => problem.replaceChildren(error.message);
  const fields = [h("label", {}, "Reason, for the audit log", reason), problem, h("p", { className: "row" }, confirm, cancel)];
  const form = h("form", {}, h("h2", {}, title), ...content, ...fields);
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    confirm.disabled = true;
    submit(reason.value)
      .then((detail) => {
        dialog.close();
        dispatchEvent(new CustomEvent("changed", { detail }));
      }, fail)
      .finally(() => (confirm.disabled = false));
  };
  document.body.append(dialog);
  dialog.showModal();
  return { confirm, fail };
}

/** @type {(verb: string, selection: object) => void} */
function previewAndAct(verb, selection) {
  const { success, about, options } = VERBS[verb];
  const [path, preview] = [verb.toLowerCase(), h("strong", { role: "status" }, "Looking…")];
  const boxes = Object.keys(options).map((name) => h("input", { type: "checkbox", name, onchange: look }));
  const chosen = () => Object.fromEntries(boxes.map((box) => [box.name, box.checked]));
  // The action takes the very entries that the preview showed, not what matches by then.
  let ids = /** @type {string[]} */ ([]);
  const labels = boxes.map((box) => h("label", { className: "check" }, box, options[box.name]));
  const { confirm, fail } = ask(verb, [h("p", {}, about), preview, ...labels], async (reason) =>
    describe((await call(path, { ids, reason, ...chosen() })).counts, success, ""),
  );
  function look() {
    confirm.disabled = true;
    call(path, { ...selection, ...chosen(), reason: "preview", dry_run: true }).then(({ counts, outcomes }) => {
      ids = outcomes.map((/** @type {{ id: string }} */ outcome) => outcome.id);
      preview.replaceChildren(describe(counts, success, "will be "));
      confirm.disabled = !counts[success];
    }, fail);
  }
  look();
}

/** @type {(verbs: string[], selection: object, suffix?: string) => Child[]} */
export const actions = (verbs, selection, suffix = "") =>
  verbs
    .filter((verb) => caller.scopes.includes(VERBS[verb].scope))
    .map((verb) =>
      h("button", { className: verb === "Reopen" ? "primary" : "", onclick: () => previewAndAct(verb, selection) }, `${verb}${suffix}…`),
    );

/** @type {(destination: string, paused: boolean) => Child} */
export function pauseButton(destination, paused) {
  const verb = paused ? "Resume" : "Pause";
  const submit = async (/** @type {string} */ reason) => {
    await call(`destinations/${encodeURIComponent(destination)}/${verb.toLowerCase()}`, { reason });
    return `${destination} is ${paused ? "resumed" : "paused"}.`;
  };
  const onclick = () => ask(verb, [h("p", {}, `${verb} delivery to ${destination}. Enqueue goes on either way.`)], submit);
  return caller.scopes.includes("outbox:admin") && h("button", { onclick }, `${verb}…`);
}
