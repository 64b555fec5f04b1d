// Signs in and out, and shows errors. An error that signing in would fix gets a sign-in button.

import { NotSignedIn, call } from "./api.js";
import { h } from "./dom.js";
import { askOtherTabs, forgetTokens, keepToken, token } from "./token.js";

const here = location.origin + location.pathname;

/** @returns {Promise<void>} */
async function beginSignIn() {
  const { url, ...attempt } = await call("console/sign-in", { redirect_uri: here, anew: "signed out" in localStorage });
  sessionStorage.setItem("attempt", JSON.stringify({ ...attempt, page: location.search + location.hash }));
  location.assign(url);
}

/**
 * If the URL has a code, from a one-time link or from the provider's redirect, trades the code for
 * an access token. Otherwise another tab may have one.
 * @returns {Promise<void>}
 */
export async function finishSignIn() {
  const [query, link] = [new URLSearchParams(location.search), /^#link=(.+)/.exec(location.hash)];
  if (!link && !query.has("state")) return askOtherTabs();
  const attempt = JSON.parse(sessionStorage.getItem("attempt") ?? "{}");
  sessionStorage.removeItem("attempt");
  history.replaceState(null, "", here + (attempt.page ?? ""));
  if (!link && query.get("state") !== attempt.state) throw new Error("This sign-in was not started in this tab.");
  if (query.has("error")) throw new Error(`The sign-in failed: ${query.get("error_description") ?? query.get("error")}`);
  const code = link ? link[1] : query.get("code");
  const answer = await call("console/token", { code, verifier: attempt.verifier, redirect_uri: here });
  keepToken(answer.token);
  localStorage.removeItem("signed out");
}

/** @returns {void} */
export function signOut() {
  forgetTokens();
  localStorage.setItem("signed out", "");
  location.reload();
}

/** @type {(message: string) => HTMLElement} */
const alarm = (message) => h("p", { className: "bad", role: "alert" }, message);

/** @type {(message: string) => HTMLElement} */
export function signInOffer(message) {
  const note = alarm(message);
  const onclick = () => beginSignIn().catch((error) => note.replaceChildren(error.message));
  return h("div", {}, note, h("button", { type: "button", className: "primary", onclick }, "Sign in"));
}

/** @type {(error: unknown) => HTMLElement} */
export function problem(error) {
  const message = error instanceof Error ? error.message : String(error);
  if (!(error instanceof NotSignedIn)) return alarm(message);
  if (!token()) return signInOffer("");
  return signInOffer(message.includes("Expired") ? "Your session has ended. Signing in brings you back here." : message);
}
