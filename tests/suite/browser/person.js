// A person at a real Chromium. Each scenario is run as: node SCENARIO.js URL DATABASE_URL SCREENSHOT_FOLDER

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import pg from "pg";
import { chromium } from "playwright-core";

const [url, databaseUrl, folder] = process.argv.slice(2);
export { url };
export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
  args: ["--disable-quic", "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
/** The browser is nine hours ahead of the database. */
export const tabs = await browser.newContext({ viewport: { width: 1100, height: 640 }, ignoreHTTPSErrors: true, timezoneId: "Asia/Tokyo" });
tabs.setDefaultTimeout(60_000);
export const page = await tabs.newPage();
page.on("pageerror", (error) => assert.fail(error));

const database = new pg.Client(databaseUrl);
/** As a second operator. Returns the first value. */
export const sql = async (text) => String((await database.query({ text, rowMode: "array" })).rows?.[0]?.[0]);

export const see = (text) => page.getByText(text).first().waitFor();
export const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
export const button = (name) => page.getByRole("button", { name, exact: true }).first();
export const buttons = () => page.locator("main button").allTextContents();

export async function confirm(name, reason) {
  await page.getByLabel("Reason").fill(reason);
  await button(name).click();
}

/** The list of destinations is a few seconds old, so a new one may take that long to show. */
export async function openSubscribe(destination) {
  for (let tries = 0; tries < 60; tries++) {
    await button("Subscribe…").click();
    const list = page.getByRole("combobox").first();
    if ((await list.innerText()).includes(destination)) return list.selectOption(destination);
    await button("Cancel").click();
    await page.waitForTimeout(500);
  }
  assert.fail(`${destination} is not offered`);
}

export async function signIn(name) {
  await button("Sign in").click();
  await page.fill("[name=login]", name);
  await page.fill("[name=password]", "any");
  await button("Sign-in").click();
  await button("Continue").click();
}

/** Narrow and dark, then wide and light. Nothing may stick out sideways. */
export async function look(name) {
  for (const [width, height, colorScheme] of [[375, 700, "dark"], [1100, 640, "light"]]) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width, `${name} is too wide`);
    await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, fullPage: true });
  }
}

export async function tabTo(text) {
  for (let presses = 0; (await page.evaluate("document.activeElement.textContent")) !== text; presses++) {
    assert.ok(presses < 40, `the keyboard does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

/** Holds back the next request to that route, until the function that this returns is called. */
export async function holdNext(route) {
  const { promise, resolve } = withResolvers();
  await page.route(route, (held) => promise.then(() => held.continue()).catch(() => {}), { times: 1 });
  return resolve;
}

function withResolvers() {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  return { promise, resolve };
}

export async function scenario(steps) {
  try {
    await database.connect();
    await page.goto(url);
    await steps();
  } catch (error) {
    console.error(await page.locator("body").innerText());
    throw error;
  } finally {
    await Promise.all([browser.close(), database.end()]);
  }
}
