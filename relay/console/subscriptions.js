// The subscriptions page: which destinations get copies of which entries.

import { call, may } from "./api.js";
import { ask } from "./dialog.js";
import { card, h, link, row, table } from "./dom.js";

/** @typedef {{ destination: string, source: string | null, topic: string | null, type: string | null }} Subscription */

/** @type {(verb: string, subscription: Subscription, reason: string) => Promise<import("./dialog.js").Notice>} */
async function change(verb, { destination, ...rest }, reason) {
  const { changed } = await call(`destinations/${encodeURIComponent(destination)}/${verb}`, { ...rest, reason });
  return { text: `${destination} ${changed ? "is" : "was already"} ${verb}d.`, isGood: changed };
}

/** @returns {void} */
function subscribe() {
  const destination = h("input", { required: true });
  const [source, topic, type] = ["default", "all", "all"].map((placeholder) => h("input", { placeholder }));
  const fields = Object.entries({ Destination: destination, "Copies from": source, "Topic, where * is any text": topic, Type: type });
  const about = h("p", {}, "Copies what is enqueued from now on. For earlier entries, search for them and backfill.");
  ask("Subscribe", [about, ...fields.map(([label, input]) => h("label", {}, label, input))], ({ reason }) =>
    change("subscribe", { destination: destination.value, source: source.value || null, topic: topic.value || null, type: type.value || null }, reason),
  );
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
  const list = table(all, {
    Destination: ({ destination }) => link("overview", { destination }, destination),
    "Copies from": ({ source }) => source,
    Topic: ({ topic }) => topic ?? "all",
    Type: ({ type }) => type ?? "all",
    Change: (subscription) => may("admin") && h("button", { onclick: () => unsubscribe(subscription) }, "Unsubscribe…"),
  });
  return [
    h("h1", {}, "Subscriptions"),
    may("admin") && row(h("button", { onclick: subscribe }, "Subscribe…")),
    card(null, all.length ? list : "No destination is subscribed to another."),
  ];
}
