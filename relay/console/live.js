// Every page goes through this module, which loads the page, refreshes it, and tells the user when
// its data is stale or a load has failed.

import { NotSignedIn, Refused, call } from "./api.js";
import { duration, element, h, loading, present } from "./dom.js";
import { morphChildren, wouldMove } from "./morph.js";
import { problem } from "./session.js";
import { ZONE } from "./time.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, string>} Parameters */
/**
 * @typedef {object} Loading
 * @property {(path: string, parameters?: Parameters) => Promise<any>} get
 * @property {(...content: Child[]) => void} soFar Shown until the page has loaded once.
 * @property {(seconds: number) => void} aged Reports how old the figures were when the relay sent
 *   them.
 */
/** @typedef {(parameters: Parameters, loading: Loading) => Promise<Child[]>} Page */

const [SHORTEST_PAUSE, LONGEST_PAUSE] = [2000, 30_000];
const STALE_SECONDS = 15;

const [main, age, changed, trouble] = ["main", "#age", "#changed", "#trouble"].map(element);
let visit = new AbortController();
let figuresFrom = /** @type {number | undefined} */ (undefined);

/** @type {(milliseconds: number) => Promise<void>} */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @returns {void} */
function showAge() {
  const seconds = Math.floor((Date.now() - (figuresFrom ?? NaN)) / 1000);
  age.textContent = figuresFrom ? `As of ${seconds < 1 ? "now" : `${duration(seconds)} ago`}. Times are in ${ZONE}.` : "";
  document.body.classList.toggle("stale", seconds > STALE_SECONDS);
}
setInterval(showAge, 1000);

/** @type {(content: Child[]) => HTMLElement} */
const build = (content) => h("div", {}, ...present(content));

/** @type {(fresh: HTMLElement) => void} */
function draw(fresh) {
  changed.hidden = true;
  morphChildren(main, [...fresh.childNodes]);
  document.title = `${main.querySelector("h1")?.textContent ?? "Loading"} · Outbox`;
}

/** @type {(error: HTMLElement) => void} */
export function showSignIn(error) {
  visit.abort();
  figuresFrom = undefined;
  trouble.replaceChildren();
  main.replaceChildren();
  draw(build([h("h1", {}, "Sign in to the outbox"), error]));
}

/**
 * Loads the page again and again, until the next call of this function. A load starts only after
 * the previous load has ended, so the result of a slow load is still shown.
 * @param {Page} page
 * @param {Parameters} parameters
 * @param {boolean} isNew What is on the screen belongs to another page or filter.
 * @returns {Promise<void>}
 */
export async function keepCurrent(page, parameters, isNew) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  if (isNew) {
    figuresFrom = undefined;
    trouble.replaceChildren();
    main.replaceChildren(loading("Loading…"));
    showAge();
  }
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const began = Date.now();
    let from = began;
    try {
      const content = await page(parameters, {
        get: (path, query) => call(`${path}?${new URLSearchParams(query)}`, undefined, signal),
        soFar: (...content) => void (figuresFrom || signal.aborted || draw(build(content))),
        aged: (seconds) => void (from = began - 1000 * seconds),
      });
      signal.throwIfAborted();
      const fresh = build(content);
      const show = () => {
        draw(fresh);
        figuresFrom = from;
      };
      if (isFirst || !wouldMove(main, fresh)) show();
      else Object.assign(changed, { hidden: false, onclick: show });
      trouble.replaceChildren();
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof NotSignedIn) return showSignIn(problem(error));
      morphChildren(trouble, [problem(error)]);
      for (const note of main.querySelectorAll(".loading")) note.remove();
      if (error instanceof Refused) return;
    }
    showAge();
    await pause(Math.min(Math.max(SHORTEST_PAUSE, 2 * (Date.now() - began)), LONGEST_PAUSE));
    while (document.hidden && !signal.aborted) await pause(250);
  }
}
