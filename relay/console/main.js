// Choosing the page from the address, and keeping it current.

import { NotSignedIn, beginSignIn, call, caller, finishSignIn } from "./api.js";
import { audit } from "./audit.js";
import { card, h, present } from "./dom.js";
import { entry } from "./entry.js";
import { blocked, list, timeline } from "./lists.js";
import { overview } from "./overview.js";

/** @type {Map<string, import("./lists.js").Page>} */
const PAGES = new Map(Object.entries({ overview, blocked, entries: list, key: timeline, entry, audit }));

const [main, notice, who] = ["main", "#notice", "#who"].map((name) => /** @type {HTMLElement} */ (document.querySelector(name)));
let latest = 0;

/** @type {(error: Error) => HTMLElement} */
const problem = (error) => card(null, h("span", { className: "bad", role: "alert" }, error.message));

/** @type {(error?: Error) => HTMLElement[]} */
function signInPage(error) {
  const onclick = () => beginSignIn().catch((failure) => main.replaceChildren(...signInPage(failure)));
  const button = h("button", { className: "primary", onclick }, "Sign in");
  return [h("h1", {}, "Sign in to the outbox"), ...(error ? [problem(error)] : []), button];
}

/** @returns {[string, Record<string, string>]} */
function address() {
  const [name, query] = location.hash.slice(1).split("?");
  return [PAGES.has(name) ? name : "overview", Object.fromEntries(new URLSearchParams(query))];
}

/** @returns {Promise<void>} */
async function render() {
  const [[name, parameters], turn] = [address(), ++latest];
  let content;
  try {
    if (!caller.subject) who.replaceChildren(Object.assign(caller, await call("me")).subject);
    content = await (PAGES.get(name) ?? overview)(parameters);
  } catch (failure) {
    const error = /** @type {Error} */ (failure);
    if (error instanceof NotSignedIn) caller.subject = "";
    content = error instanceof NotSignedIn ? signInPage(sessionStorage.getItem("token") ? error : undefined) : [problem(error)];
  }
  if (turn !== latest) return;
  main.replaceChildren(...present(content));
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · Outbox`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.getAttribute("href") === `#${name}` ? "page" : null;
}

/** @type {(message: string) => Promise<void>} */
async function show(message) {
  notice.replaceChildren(message);
  await render();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

// A refresh would take away the keyboard's place, a selection or an open dialog, so it waits for those.
setInterval(() => {
  const isLive = address()[0] === "overview" || (address()[0] === "entry" && main.querySelector("h1 .open"));
  const isBusy = document.querySelector("dialog, main :focus") || getSelection()?.toString();
  if (caller.subject && isLive && !isBusy && !document.hidden) render();
}, 3000);
addEventListener("hashchange", () => finishSignIn().then(() => show(""), (error) => main.replaceChildren(...signInPage(error))));
addEventListener("changed", (event) => show(/** @type {CustomEvent<string>} */ (event).detail));
finishSignIn().then(render, (error) => main.replaceChildren(...signInPage(error)));
