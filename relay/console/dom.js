// Helpers that build pages. Text from the database only ever becomes text nodes, never markup.

import { localTime } from "./time.js";

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

/** Characters that are invisible or reorder text, and so could make one key look like another. */
const MISLEADING = /[\u007f-\u009f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

/** @type {(text: string) => string} */
const printable = (text) => text.replace(MISLEADING, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);

/** @type {(children: Child[]) => (Node | string)[]} */
export const present = (children) =>
  children.flatMap((child) => (child ? [typeof child === "string" ? printable(child) : child] : []));

/** @type {(page: string, parameters: Record<string, string>, ...children: Child[]) => HTMLElement} */
export const link = (page, parameters, ...children) =>
  h("a", { href: `#${page}?${new URLSearchParams(parameters)}` }, ...children);

/** @type {(id: string | null) => Child} */
export const entryLink = (id) => id && link("entry", { id }, id);

/** @type {(status: string) => HTMLElement} */
export const badge = (status) => h("span", { className: `status ${status}` }, status);

/** @type {(title: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => h("section", {}, title && h("h2", {}, title), ...children);

/**
 * Marks a card or a row with what it is about, so that a refresh can tell whether it would move.
 * @type {(key: string, item: HTMLElement) => HTMLElement}
 */
export function keyed(key, item) {
  item.dataset.key = key;
  return item;
}

/** @type {(iso: string | null) => Child} */
export const time = (iso) => iso && h("time", { dateTime: iso, title: iso }, localTime(iso));

/** @type {(value: number) => string} */
export const number = (value) => value.toLocaleString([], { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @type {(count: number) => string} */
export const entries = (count) => `${number(count)} ${count === 1 ? "entry" : "entries"}`;

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  if (seconds < 1) return `${number(seconds * 1000)} ms`;
  if (seconds < 120) return `${number(seconds)} s`;
  return seconds < 7200 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Child>} columns
 * @param {(row: Row) => string} keyOf
 * @returns {HTMLElement}
 */
export function table(rows, columns, keyOf = JSON.stringify) {
  const cells = (/** @type {Row} */ row) =>
    Object.entries(columns).map(([name, value]) => {
      const cell = h("td", {}, value(row));
      cell.dataset.label = name;
      return cell;
    });
  const head = h("tr", {}, ...Object.keys(columns).map((name) => h("th", { scope: "col" }, name)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows.map((row) => keyed(keyOf(row), h("tr", {}, ...cells(row))))));
}

/** @type {(selector: string) => HTMLElement} */
export const element = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(...children: Child[]) => HTMLElement} */
export const quiet = (...children) => h("p", { className: "quiet" }, ...children);

/**
 * A note that is removed if the page fails to load.
 * @type {(text: string) => HTMLElement}
 */
export const loading = (text) => h("p", { className: "quiet loading" }, text);

/** @type {(...children: Child[]) => HTMLElement} */
export const warning = (...children) => h("p", { className: "warning" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const row = (...children) => h("div", { className: "row" }, ...children);
