// The button that pauses or resumes a destination.

import { call, may } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";

/** @type {(target: { destination: string, paused: boolean }) => import("./dom.js").Child} */
export function pauseButton({ destination, paused }) {
  const verb = paused ? "Resume" : "Pause";
  const onclick = () =>
    ask(verb, [h("p", {}, `${verb} delivery to ${destination}. Enqueue goes on either way.`)], async ({ reason }) => {
      await call(`destinations/${encodeURIComponent(destination)}/${verb.toLowerCase()}`, { reason });
      return { text: `${destination} is ${paused ? "resumed" : "paused"}.`, isGood: true };
    });
  return may("admin") && h("button", { onclick }, `${verb}…`);
}
