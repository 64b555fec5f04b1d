// An entry's payload and headers.

import { may } from "./api.js";
import { h, number, quiet, row } from "./dom.js";

/** @typedef {{ id: string, erased: boolean, payload: string | null, payload_base64: string | null, payload_size: number, content_type: string | null, headers: Record<string, string> | null }} Contents */

const [LONGEST_TEXT, LONGEST_HEX] = [100_000, 4096];

/** @type {(bytes: Uint8Array) => string} */
function hexDump(bytes) {
  const hex = (/** @type {number} */ value, /** @type {number} */ digits) => value.toString(16).padStart(digits, "0");
  const line = (/** @type {number} */ offset) => `${hex(offset, 4)}  ${[...bytes.subarray(offset, offset + 16)].map((byte) => hex(byte, 2)).join(" ")}`;
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, place) => line(16 * place)).join("\n");
}

/** @type {(base64: string) => Uint8Array<ArrayBuffer>} */
const decode = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @type {(entry: Contents) => void} */
function download({ id, payload, payload_base64 }) {
  const href = URL.createObjectURL(new Blob([payload ?? decode(payload_base64 ?? "")], { type: "application/octet-stream" }));
  h("a", { href, download: `entry-${id}.${payload === null ? "bin" : "json"}` }).click();
  URL.revokeObjectURL(href);
}

/** @type {(entry: Contents) => import("./dom.js").Child[]} */
export function contents(entry) {
  if (entry.erased) return ["Erased."];
  if (!may("payloads")) return ["Seeing it needs the right outbox:payloads."];
  const start = decode(entry.payload_base64?.slice(0, 4 * Math.ceil(LONGEST_TEXT / 3)) ?? "");
  const text = entry.payload?.slice(0, LONGEST_TEXT) ?? new TextDecoder().decode(start);
  const about = entry.content_type ? `${entry.content_type}, ${number(entry.payload_size)} bytes` : "A tombstone";
  return [
    text && h("pre", { tabIndex: 0 }, text),
    start.length > 0 && h("details", {}, h("summary", {}, "As hex"), h("pre", { tabIndex: 0 }, hexDump(start.subarray(0, LONGEST_HEX)))),
    entry.headers && h("pre", {}, Object.entries(entry.headers).map((header) => header.join(": ")).join("\n")),
    quiet(about, entry.payload_size > (start.length ? LONGEST_HEX : LONGEST_TEXT) && "; the download has all of it"),
    entry.content_type && row(h("button", { onclick: () => download(entry) }, "Download")),
  ];
}
