// A line chart of the last ten minutes.

import { h } from "./dom.js";

export const WINDOW = 600_000;
const [WIDTH, TOP, BOTTOM] = [320, 18, 96];

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => Element} */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string} title
 * @param {[number, number][]} points Times and values, oldest first.
 * @param {(value: number) => string} format
 * @returns {HTMLElement}
 */
export function chart(title, points, format) {
  const [end, most] = [Math.max(Date.now(), points.at(-1)?.[0] ?? 0), Math.max(0, ...points.map(([, value]) => value))];
  const places = points.map(([at, value]) => [
    4 + Math.max(0, 1 - (end - at) / WINDOW) * (WIDTH - 8),
    BOTTOM - (value / (most || 1)) * (BOTTOM - TOP),
  ]);
  const highest = points.length ? `highest ${format(most)}` : "no data";
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 114`, role: "img", "aria-label": `${title}, ${highest}` },
    svg("path", { class: "axis", d: `M0 ${TOP}H${WIDTH}M0 ${BOTTOM}H${WIDTH}` }),
    svg("polyline", { class: "series", points: places.join(" ") }),
    ...places.slice(-1).map(([cx, cy]) => svg("circle", { class: "point", cx, cy, r: 3 })),
    svg("text", { y: TOP - 6 }, highest),
    svg("text", { y: 110 }, "10 min ago"),
    svg("text", { x: WIDTH, y: 110, "text-anchor": "end" }, "now"),
  );
  return h("figure", {}, h("figcaption", {}, title), drawing);
}
