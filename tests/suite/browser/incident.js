// Notice it, learn why, act, and see that it worked.

import assert from "node:assert/strict";
import { button, confirm, follow, look, openSubscribe, page, scenario, see, signIn, sql, tabTo } from "./person.js";

await scenario(async () => {
  await see("Sign in to the outbox");
  await look("sign-in");
  await signIn("on-call");
  await see("4 blocked entries hold");
  await look("overview");

  await follow("4");
  await see("Only destination “default”");
  await see("4 entries in 2 groups");
  await see("order 3 has no delivery address");
  await look("blocked");
  await follow("List them");
  await see("twin");
  await look("entries");
  await follow("9007199254740993");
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
  await page.locator("td .done").nth(1).waitFor();
  await button("Replay all…").click();
  await see("2 entries will be replayed.");
  await confirm("Replay", "lost");
  await see("replay of 9007199254740993");
  await look("timeline");

  await follow("Blocked");
  await button("Reopen these…").click();
  await see("1 entry will be reopened. 1 entry passed over: has twin.");
  await page.getByLabel("Also those with a twin").check();
  await see("1 entry: the application has enqueued the operation again");
  await page.keyboard.press("Escape");

  await follow("Overview");
  await button("Pause…").click();
  await confirm("Pause", "maintenance");
  await see("paused by an operator");

  await sql("SELECT outbox.create_destination('partner')");
  await follow("Subscriptions");
  await openSubscribe("partner");
  await confirm("Subscribe", "contract");
  await button("Unsubscribe…").waitFor();
  await look("subscriptions");
  await button("Unsubscribe…").click();
  await confirm("Unsubscribe", "ended");
  await see("No destination is subscribed");

  await follow("Audit");
  await see("the <b>receiver</b> is mended");
  await page.getByRole("cell", { name: "pause", exact: true }).waitFor();
  await look("audit");
  await follow("2 entries");
  await see("The entries of one action");
  await page.getByRole("link", { name: "9007199254740993" }).waitFor();
});
