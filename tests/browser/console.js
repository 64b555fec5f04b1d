// Uses the console as a person would. Usage: node console.js sign-in|link URL SCREENSHOT_FOLDER

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

const [mode, url, folder] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1100, height: 640 } });
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => assert.fail(error));
const see = (text) => page.getByText(text).first().waitFor();
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();

/** Wide and light, then narrow and dark. Nothing may stick out sideways. */
async function look(name) {
  for (const [width, height, colorScheme] of [[375, 700, "dark"], [1100, 640, "light"]]) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width, `${name} is too wide`);
    await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, fullPage: true });
  }
}

async function tabTo(text) {
  for (let presses = 0; (await page.evaluate("document.activeElement.textContent")) !== text; presses++) {
    assert.ok(presses < 40, `the keyboard does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

async function signInAndReopen() {
  await see("Sign in to the outbox");
  await look("sign-in");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.fill("[name=login]", "on-call");
  await page.fill("[name=password]", "any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  await see("oldest pending");
  await look("overview");

  await follow("Blocked");
  await see("3 entries refused for good");
  await look("blocked");
  await follow("List them");
  await see("Blocked entries with one reason");
  await look("entries");
  await follow("9007199254740993");
  await see("Entry 9007199254740993");
  await see('{"note": "<img src=x onerror=alert(1)>", "total": 19.90}');
  await see("Waiting behind it");
  assert.equal(await page.locator("main img").count(), 0);
  await look("entry");

  await tabTo("Reopen…");
  await page.keyboard.press("Enter");
  await see("1 entry will be reopened.");
  await page.keyboard.type("the <b>receiver</b> is mended");
  await look("dialog");
  await page.keyboard.press("Enter");
  await page.locator("h1 .done").waitFor();

  await follow("order-1");
  await see("Timeline of order-1");
  await look("timeline");
  await follow("Blocked");
  await page.getByRole("button", { name: "Reopen all…" }).first().click();
  await see("1 entry will be reopened. 1 entry passed over: has twin.");
  await page.keyboard.press("Escape");
  await follow("Audit");
  await see("the <b>receiver</b> is mended");
  await look("audit");
}

async function useLinkOnce() {
  await see("oldest pending");
  await follow("Blocked");
  await page.getByRole("button", { name: "Discard all…" }).first().click();
  await see("3 entries will be discarded.");
  await page.getByLabel("Reason").fill("obsolete");
  await page.getByRole("button", { name: "Discard", exact: true }).click();
  await see("3 entries discarded.");

  const second = await browser.newPage();
  await second.goto(url);
  await second.getByText("link works once").waitFor();
}

try {
  await page.goto(url);
  await (mode === "link" ? useLinkOnce() : signInAndReopen());
} finally {
  await browser.close();
}
