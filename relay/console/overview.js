// The overview page: whether each destination is delivering, and if not, why.

import { AUDIT_COLUMNS } from "./audit.js";
import { WINDOW, chart } from "./chart.js";
import { badge, card, duration, h, keyed, link, number, quiet, time } from "./dom.js";
import { ALL_ENDPOINTS, endpoint } from "./endpoints.js";
import { filterNote } from "./filter.js";
import { pauseButton } from "./pause.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./audit.js").Audit} Audit */
/** @typedef {{ destination: string, pending: number, leased: number, blocked: number, retrying: number, expired: number, paused: boolean, state: string, summary: string, oldest_pending_age_seconds: number | null, age_seconds?: number }} Stats */
/** @typedef {{ at: string, settled_per_second: number, latency_seconds: number | null }} Activity */

const WORST_FIRST = ["down", "refused", "stalled", "unserved", "retrying", "slow", "behind", "expiring", "paused", "history", "held", "flowing"];
/** Only this many destinations get charts here. The others have charts on their own pages. */
const WITH_CHARTS = 3;

/**
 * Recent backlog sizes by destination. The database keeps no history of the backlog, so this tab
 * collects its own.
 * @type {Map<string, [number, number][]>}
 */
const backlogs = new Map();

/**
 * The sort key that puts destinations in trouble first. It ignores the size of the backlog, so that
 * the order does not change with every new entry.
 * @type {(stats: Stats) => number}
 */
export function rank({ state, pending, blocked }) {
  if (state === "unserved" && !pending && !blocked) return WORST_FIRST.length;
  return WORST_FIRST.indexOf(state) - (blocked ? 0.5 : 0);
}

/** @type {(stats: Stats) => void} */
function remember({ destination, pending }) {
  const recent = (backlogs.get(destination) ?? []).filter(([at]) => at > Date.now() - WINDOW);
  backlogs.set(destination, [...recent, [Date.now(), pending]]);
}

/** @type {(destination: string, activity: Activity[]) => HTMLElement} */
function charts(destination, activity) {
  /** @type {(name: "settled_per_second" | "latency_seconds") => [number, number][]} */
  const series = (name) => activity.filter((step) => step[name] !== null).map((step) => [Date.parse(step.at), step[name] ?? 0]);
  return h(
    "div",
    { className: "charts" },
    chart("Backlog, while this page is open", backlogs.get(destination) ?? [], number),
    chart("Settled a second", series("settled_per_second"), number),
    chart("Latency, median", series("latency_seconds"), duration),
  );
}

/** @type {(stats: Stats, activity?: Activity[], pause?: Audit) => HTMLElement} */
function destinationCard(stats, activity, pause) {
  const { destination, blocked, retrying, pending, oldest_pending_age_seconds: age } = stats;
  /** @type {(name: string, value: Child) => HTMLElement} */
  const figure = (name, value) => h("div", { className: name }, h("b", {}, value), h("span", { className: "quiet" }, name));
  /** @type {(count: number, page: string, filter?: object) => Child} */
  const counted = (count, page, filter) => (count ? link(page, { destination, ...filter }, number(count)) : "0");
  return card(
    null,
    h("div", { className: "row apart" }, h("h2", {}, link("overview", { destination }, destination), " ", badge(stats.state)), pauseButton(stats)),
    h("p", { className: "sentence" }, stats.summary),
    pause && quiet("Paused by ", AUDIT_COLUMNS.Who(pause), " at ", time(pause.at), `: ${pause.reason?.replace(/(: )?\{"paused": true\}$/, "") || "no reason given"}`),
    h(
      "div",
      { className: "figures" },
      figure("blocked", counted(blocked, "blocked")),
      figure("retrying", counted(retrying, "retrying")),
      figure("pending", counted(pending, "entries", { status: "open" })),
      stats.expired > 0 && figure("expired", counted(stats.expired, "entries", { status: "discarded", failure: "expired" })),
      figure("being sent", number(stats.leased)),
      figure("oldest pending", age === null ? "–" : duration(age)),
    ),
    activity && charts(destination, activity),
  );
}

/** @type {(stats: Stats) => HTMLElement} */
function endpointsCard({ state, summary, pending, blocked }) {
  return card(
    null,
    h("h2", {}, link("endpoints", {}, "Endpoints"), " ", badge(state)),
    h("p", { className: "sentence" }, summary),
    quiet(`${number(pending)} pending and ${number(blocked)} blocked. `, link("endpoints", { only: "failing" }, "Show those that fail")),
  );
}

/** @type {import("./live.js").Page} */
export async function overview(filter, loading) {
  const { get, aged } = loading;
  /** @type {Stats[]} */
  const all = await get("stats");
  aged(all[0]?.age_seconds ?? 0);
  all.forEach(remember);
  const shown = all.filter(({ destination }) => destination === (filter.destination ?? destination)).sort((a, b) => rank(a) - rank(b));
  // Other pages link here by a destination's name, which may be that of an endpoint.
  if (!shown.length) return endpoint(filter, loading);
  const activities = await Promise.all(shown.slice(0, WITH_CHARTS).map(({ destination }) => get("activity", { destination })));
  const pauses = await Promise.all(shown.map(({ destination, paused }) => (paused ? get("audit", { destination, action: "pause", limit: "1" }) : undefined)));
  return [
    h("h1", {}, "Overview"),
    filterNote("overview", filter),
    ...shown.map((stats, place) =>
      keyed(stats.destination, stats.destination === ALL_ENDPOINTS ? endpointsCard(stats) : destinationCard(stats, activities[place], pauses[place]?.[0])),
    ),
  ];
}
