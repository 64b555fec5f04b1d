// Calling the admin API, and getting a token for it. The token lives in this tab only.

export class NotSignedIn extends Error {}

export const caller = { subject: "", scopes: /** @type {string[]} */ ([]) };

/** @type {(path: string, body?: object) => Promise<any>} */
export async function call(path, body) {
  const response = await fetch(`../${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${sessionStorage.getItem("token")}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  if (response.ok) return answer;
  throw response.status === 401 ? new NotSignedIn(answer.error) : new Error(answer.error);
}

/** @type {(path: string, parameters: Record<string, string>) => Promise<any>} */
export const search = (path, parameters) => call(`${path}?${new URLSearchParams(parameters)}`);

const here = location.origin + location.pathname;

/** @returns {Promise<void>} */
export async function beginSignIn() {
  const { url, ...attempt } = await call("console/sign-in", { redirect_uri: here });
  sessionStorage.setItem("attempt", JSON.stringify({ ...attempt, page: location.hash }));
  location.assign(url);
}

/**
 * Takes the code from a one-time link or from the provider's redirect, if there is one.
 * @returns {Promise<void>}
 */
export async function finishSignIn() {
  const [query, link] = [new URLSearchParams(location.search), /^#link=(.+)/.exec(location.hash)];
  if (!link && !query.has("state")) return;
  const attempt = JSON.parse(sessionStorage.getItem("attempt") ?? "{}");
  sessionStorage.removeItem("attempt");
  history.replaceState(null, "", here + (attempt.page ?? ""));
  if (!link && query.get("state") !== attempt.state) throw new Error("This sign-in was not started in this tab.");
  if (query.has("error")) throw new Error(`The sign-in failed: ${query.get("error_description") ?? query.get("error")}`);
  const code = link ? link[1] : query.get("code");
  const { token } = await call("console/token", { code, verifier: attempt.verifier, redirect_uri: here });
  sessionStorage.setItem("token", token);
}
