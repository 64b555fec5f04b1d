// The overview: each destination's backlog, rate and latency.

import { pauseButton } from "./action.js";
import { call } from "./api.js";
import { WINDOW, chart } from "./chart.js";
import { badge, card, duration, h, link, number } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{ destination: string, pending: number, leased: number, blocked: number, paused: boolean, oldest_pending_age_seconds: number | null }} Stats */
/** @typedef {{ destination: string, at: string, settled_per_second: number, latency_seconds: number | null }} Activity */

/**
 * The database keeps no history of the backlog, so this tab does.
 * @type {(stats: Stats) => [number, number][]}
 */
function backlog({ destination, pending }) {
  /** @type {[number, number][]} */
  const points = [...JSON.parse(sessionStorage.getItem(`backlog ${destination}`) ?? "[]"), [Date.now(), pending]];
  const recent = points.filter(([at]) => at > Date.now() - WINDOW);
  sessionStorage.setItem(`backlog ${destination}`, JSON.stringify(recent));
  return recent;
}

/** @type {(stats: Stats, activity: Activity[]) => HTMLElement} */
function destination(stats, activity) {
  const { destination, blocked, oldest_pending_age_seconds: age } = stats;
  /** @type {(name: string, value: Child) => HTMLElement} */
  const figure = (name, value) => h("div", {}, h("b", {}, value), h("span", { className: "quiet" }, name));
  /** @type {(name: "settled_per_second" | "latency_seconds") => [number, number][]} */
  const series = (name) =>
    activity.filter((row) => row.destination === destination && row[name] !== null).map((row) => [Date.parse(row.at), row[name] ?? 0]);
  const title = h("h2", {}, destination, " ", stats.paused && badge("paused"));
  return card(
    null,
    h("div", { className: "row apart" }, title, pauseButton(destination, stats.paused)),
    h(
      "div",
      { className: "figures" },
      figure("blocked", blocked ? link("blocked", { destination }, h("span", { className: "bad" }, number(blocked))) : "0"),
      figure("pending", number(stats.pending)),
      figure("being sent", number(stats.leased)),
      figure("oldest pending", age === null ? "–" : duration(age)),
    ),
    h(
      "div",
      { className: "charts" },
      chart("Backlog, while this tab is open", backlog(stats), number),
      chart("Settled a second", series("settled_per_second"), number),
      chart("Latency, median", series("latency_seconds"), duration),
    ),
  );
}

/** @returns {Promise<Child[]>} */
export async function overview() {
  const [stats, activity] = await Promise.all([call("stats"), call("activity")]);
  return [h("h1", {}, "Overview"), ...stats.map((/** @type {Stats} */ row) => destination(row, activity))];
}
