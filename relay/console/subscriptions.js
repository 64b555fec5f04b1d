// The subscriptions page: which destinations get copies of which entries.

import { Refused, call, may } from "./api.js";
import { ask } from "./dialog.js";
import { card, h, link, row, table } from "./dom.js";
import { ALL_ENDPOINTS } from "./endpoints.js";

/** @typedef {{ destination: string, source: string | null, topic: string | null, type: string | null, history?: boolean }} Subscription */

/** @type {(verb: string, subscription: Subscription, reason: string) => Promise<import("./dialog.js").Notice>} */
async function change(verb, { destination, ...rest }, reason) {
  const { changed } = await call(`destinations/${encodeURIComponent(destination)}/${verb}`, { ...rest, reason });
  return { text: `${destination} ${changed ? "is" : "was already"} ${verb}d.`, isGood: changed };
}

/** @type {(destinations: string[]) => void} */
function subscribe(destinations) {
  const options = () => destinations.map((name) => h("option", { value: name }, name));
  const destination = h("select", { required: true }, h("option", { value: "" }, "Choose…"), ...options());
  const source = h("select", {}, ...options());
  source.value = destinations.includes("default") ? "default" : destinations[0];
  const [topic, type] = [h("input", { value: "*" }), h("input", { value: "*" })];
  const history = h("input", { type: "checkbox" });
  const fields = Object.entries({ Destination: destination, "Copies from": source, "Topic, where * is any text": topic, Type: type });
  const content = [
    h("p", {}, "Copies what is enqueued from now on."),
    ...fields.map(([label, input]) => h("label", {}, label, input)),
    h("label", { className: "checkbox" }, history, "First the retained history, in order"),
  ];
  ask("Subscribe", content, ({ reason }) => {
    const subscription = { destination: destination.value, source: source.value, topic: pattern(topic), type: pattern(type), history: history.checked };
    return change("subscribe", subscription, reason);
  });
}

/** @type {(input: HTMLInputElement) => string | null} */
function pattern(input) {
  const text = input.value.trim();
  if (text.toLowerCase() === "all") throw new Refused("“all” would match only that word. Write * for all.");
  return ["", "*"].includes(text) ? null : text;
}

/** @type {(subscription: Subscription) => void} */
function unsubscribe(subscription) {
  const { destination, source, topic, type } = subscription;
  const about = `${destination} gets no more copies of topic ${topic ?? "*"} and type ${type ?? "*"} from ${source}. Those made so far are still delivered.`;
  ask("Unsubscribe", [h("p", {}, about)], ({ reason }) => change("unsubscribe", subscription, reason));
}

/** @type {import("./live.js").Page} */
export async function subscriptions(_, { get }) {
  /** @type {Subscription[]} */
  const all = await get("subscriptions");
  /** @type {import("./overview.js").Stats[]} */
  const stats = may("admin") ? await get("stats") : [];
  const destinations = stats.map(({ destination }) => destination).filter((name) => name !== ALL_ENDPOINTS);
  const list = table(all, {
    Destination: ({ destination }) => link("overview", { destination }, destination),
    "Copies from": ({ source }) => source,
    Topic: ({ topic }) => topic ?? "*",
    Type: ({ type }) => type ?? "*",
    Change: (subscription) => may("admin") && h("button", { onclick: () => unsubscribe(subscription) }, "Unsubscribe…"),
  });
  return [
    h("h1", {}, "Subscriptions"),
    may("admin") && row(h("button", { onclick: () => subscribe(destinations) }, "Subscribe…")),
    card(null, all.length ? list : "No destination is subscribed to another."),
  ];
}
