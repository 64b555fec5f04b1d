// The console's entry point. It chooses the page from the URL's fragment.

import { caller, database } from "./api.js";
import { audit } from "./audit.js";
import { databases } from "./databases.js";
import { interrupted } from "./dialog.js";
import { element, h } from "./dom.js";
import { endpoint, endpoints } from "./endpoints.js";
import { search } from "./entries.js";
import { entry } from "./entry.js";
import { failures } from "./failures.js";
import { keepCurrent, showSignIn } from "./live.js";
import { overview } from "./overview.js";
import { finishSignIn, signInOffer, signOut } from "./session.js";
import { subscriptions } from "./subscriptions.js";
import { localTime } from "./time.js";

/** @typedef {import("./live.js").Page} Page */
/** @typedef {import("./dialog.js").Notice} Notice */

/** @type {Map<string, Page>} */
const PAGES = new Map(
  Object.entries({ overview, blocked: failures("blocked"), retrying: failures("retrying"), entries: search, key: search, entry, endpoints, endpoint, subscriptions, audit }),
);

const [main, notice, who] = ["main", "#notice", "#who"].map(element);

/** @type {(page: Page) => Page} */
const signedIn = (page) => async (parameters, loading) => {
  if (!caller.subject) {
    Object.assign(caller, await loading.get("me"));
    who.replaceChildren(caller.subject, h("button", { onclick: signOut }, "Sign out"));
    element("#database").replaceChildren(caller.has_databases ? (database() ?? "") : "");
  }
  const mustChoose = caller.has_databases && !database();
  element("nav").hidden = mustChoose;
  return (mustChoose ? databases : page)(parameters, loading);
};

/** @type {(isNew: boolean) => void} */
function open(isNew) {
  const [, name, query] = /^#?([^?]*)(.*)/.exec(location.hash) ?? [];
  const current = `#${PAGES.has(name) ? name : "overview"}`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.getAttribute("href") === current ? "page" : null;
  keepCurrent(signedIn(PAGES.get(name) ?? overview), Object.fromEntries(new URLSearchParams(query)), isNew);
}

/**
 * A notice begins with its time, because what it says may later stop being true.
 * @type {(notice: Notice) => void}
 */
function show({ text, isGood }) {
  notice.className = isGood ? "good" : "warning";
  notice.replaceChildren(`At ${localTime(new Date().toISOString()).slice(11)}: ${text}`);
  for (const fading of notice.getAnimations()) fading.currentTime = 0;
}

/** @returns {Promise<void>} */
function arrive() {
  notice.replaceChildren();
  return finishSignIn().then(
    () => open(true),
    (error) => showSignIn(signInOffer(error.message)),
  );
}

addEventListener("hashchange", async () => {
  await arrive();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener("changed", (event) => {
  show(/** @type {CustomEvent<Notice>} */ (event).detail);
  scrollTo(0, 0);
  open(false);
});
arrive();
const unfinished = interrupted();
if (unfinished) show(unfinished);
