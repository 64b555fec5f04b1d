// The access token. It is kept in sessionStorage, so it is gone once the last tab has closed. A new
// tab gets it from the open ones, and signing out ends all of them.

/** How long a new tab waits for another tab's answer, in milliseconds. */
const PATIENCE = 200;

const tabs = new BroadcastChannel("outbox token");

/**
 * A sleeping tab can miss a message. So the browser counts its sign-outs, and a token is valid only
 * while that count is what it was at the sign-in.
 * @type {() => string}
 */
const signOuts = () => localStorage.getItem("sign-outs") ?? "0";

/** @type {() => string | null} */
export const token = () => (sessionStorage.getItem("sign-outs") === signOuts() ? sessionStorage.getItem("token") : null);

/** @type {(value: string) => void} */
export function keepToken(value) {
  sessionStorage.setItem("token", value);
  sessionStorage.setItem("sign-outs", signOuts());
}

/** @returns {void} */
export function forgetTokens() {
  sessionStorage.clear();
  localStorage.setItem("sign-outs", String(Number(signOuts()) + 1));
}

/** @returns {Promise<void>} */
export async function askOtherTabs() {
  if (token()) return;
  tabs.postMessage(null);
  await new Promise((resolve) => {
    tabs.addEventListener("message", ({ data }) => data && resolve(undefined));
    setTimeout(resolve, PATIENCE);
  });
}

tabs.addEventListener("message", ({ data }) => {
  if (!data && token()) tabs.postMessage({ token: token(), signOuts: signOuts() });
  if (data?.signOuts === signOuts() && !token()) keepToken(data.token);
});
addEventListener("storage", ({ key }) => key === "sign-outs" && location.reload());
