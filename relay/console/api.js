// Calls the admin API.

import { token } from "./token.js";

/** In milliseconds. The relay gives each SQL statement a minute, and a preview runs several. */
const TIMEOUT = 150_000;

/** The request itself is wrong. It has changed nothing, and repeating it does not help. */
export class Refused extends Error {}

export class NotSignedIn extends Refused {}

export const caller = { subject: "", scopes: /** @type {string[]} */ ([]), has_databases: false };

/**
 * The name of the database that this tab shows, if the relay has several.
 * @type {() => string | null}
 */
export const database = () => new URLSearchParams(location.search).get("database");

/** @type {(path: string) => string} */
function address(path) {
  const name = database();
  return name && !/^(me|databases|console)\b/.test(path) ? `../databases/${encodeURIComponent(name)}/${path}` : `../${path}`;
}

/** @type {(right: string) => boolean} */
export const may = (right) => caller.scopes.includes(`outbox:${right}`);

/** @type {(path: string, body?: object, signal?: AbortSignal) => Promise<any>} */
export async function call(path, body, signal) {
  const response = await fetch(address(path), {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token()}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT), ...(signal ? [signal] : [])]),
  }).catch((cause) => {
    throw new Error("The relay did not answer.", { cause });
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  if (response.status === 401) throw new NotSignedIn(error);
  throw response.status < 500 ? new Refused(error) : new Error(error);
}
