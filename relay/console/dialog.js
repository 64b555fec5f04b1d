// The dialog in which the user confirms a change and gives a reason for the audit log.

import { Refused, database } from "./api.js";
import { h, row } from "./dom.js";
import { problem } from "./session.js";

/** @typedef {{ text: string, isGood: boolean }} Notice */
/**
 * @typedef {object} Working
 * @property {string} reason
 * @property {(done: number, total: number) => boolean} goesOn Shows the progress. Returns false
 *   once the person has asked to stop.
 */
/** @typedef {{ allow: (isAllowed: boolean) => void, fail: (error: unknown) => void, signal: AbortSignal }} Dialog */

const UNCERTAIN = "The last request may have taken effect. Pressing again is harmless.";

/** @type {(notice: Notice) => void} */
const announce = (detail) => void dispatchEvent(new CustomEvent("changed", { detail }));

/**
 * Tells of an action that was under way when this tab was last unloaded.
 * @returns {Notice | undefined}
 */
export function interrupted() {
  const action = sessionStorage.getItem("working");
  sessionStorage.removeItem("working");
  return action ? { text: `${action} was interrupted, and may have taken effect in part. See the audit log.`, isGood: false } : undefined;
}

addEventListener("beforeunload", (event) => sessionStorage.getItem("working") && event.preventDefault());

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 * @param {(working: Working) => Promise<Notice>} work Must be harmless to repeat.
 * @returns {Dialog}
 */
export function ask(title, content, work) {
  const reason = h("input", { required: true, maxLength: 1000, pattern: ".*\\S.*", autofocus: true });
  const fields = h("fieldset", {}, ...content, h("label", {}, "Reason, for the audit log", reason));
  const [state, confirm] = [h("div", { role: "status" }), h("button", { className: "primary" }, title)];
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const stop = h("button", { type: "button", hidden: true, onclick: () => (stop.disabled = true) }, "Stop after this part");
  const form = h("form", {}, h("h2", {}, title, database() && ` in ${database()}`), fields, state, row(confirm, cancel, stop));
  const [dialog, closed] = [h("dialog", { ariaLabel: title }, form), new AbortController()];
  /** Whether the work has failed in a way that may have left some of it done. */
  let isUncertain = false;

  /**
   * Disables the form while the work runs. A request cannot be cancelled once it is sent, so the
   * Cancel button and the Escape key are disabled too.
   * @type {(isWorking: boolean) => void}
   */
  function setWorking(isWorking) {
    fields.disabled = confirm.disabled = cancel.disabled = isWorking;
    [stop.hidden, stop.disabled] = [true, false];
    dialog.setAttribute("closedby", isWorking ? "none" : "closerequest");
    state.replaceChildren(isWorking ? "Working…" : "");
    if (isWorking) sessionStorage.setItem("working", title);
    else sessionStorage.removeItem("working");
  }

  /** @type {Working["goesOn"]} */
  function goesOn(value, max) {
    stop.hidden = false;
    isUncertain ||= value > 0;
    sessionStorage.setItem("working", `${title}, after ${value.toLocaleString()} of ${max.toLocaleString()},`);
    state.replaceChildren(h("progress", { value, max }), ` ${value.toLocaleString()} of ${max.toLocaleString()}`);
    return !stop.disabled;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    setWorking(true);
    try {
      announce(await work({ reason: reason.value, goesOn }));
      isUncertain = false;
      setWorking(false);
      dialog.close();
    } catch (error) {
      isUncertain ||= !(error instanceof Refused);
      setWorking(false);
      state.replaceChildren(problem(error), isUncertain ? UNCERTAIN : "Nothing was changed.");
    }
  };
  dialog.oncancel = (event) => void (fields.disabled && event.preventDefault());
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
    if (isUncertain) announce({ text: `${title} did not finish, and may have taken effect in part. See the audit log.`, isGood: false });
  };
  // Back leaves the page that the dialog is about.
  addEventListener("hashchange", () => fields.disabled || dialog.close(), { signal: closed.signal });
  document.body.append(dialog);
  dialog.showModal();
  return {
    allow(isAllowed) {
      confirm.disabled = !isAllowed;
      state.replaceChildren();
    },
    fail: (error) => state.replaceChildren(problem(error)),
    signal: closed.signal,
  };
}
