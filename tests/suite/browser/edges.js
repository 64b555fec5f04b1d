// The places where a console can mislead.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { button, confirm, follow, openSubscribe, page, scenario, see, sql, tabs, url } from "./person.js";

async function timesAreInTheBrowsersZone() {
  await see("Times are in Asia/Tokyo.");
  await sql(`UPDATE outbox._message SET created_at = '2020-12-26 15:30+09' WHERE key = 'order-4'`);
  for (const [since, until] of [
    ["2020-12-26 9:00", "2020-12-26 4:00 PM"],
    ["2020-12-26 3 pm", "2020-12-26 15:30:01"],
    ["2020-12-26 15:30:00", "2020-12-26T07:00Z"],
    ["2020-12-26", "2020-12-26"],
  ]) {
    await follow("Entries");
    await see("order-3");
    await page.getByLabel("Since", { exact: true }).fill(since);
    await page.getByLabel("Until", { exact: true }).fill(until);
    await button("Search").click();
    await see("Only since");
    await page.getByRole("cell", { name: "2020-12-26 15:30:00" }).waitFor();
    assert.equal(await page.locator("tbody tr").count(), 1);
  }
  await page.evaluate("location.hash = 'blocked?blocked_since=1h&key=order-4'");
  await see("1 entry in 1 group");
  assert.ok(await page.getByLabel("Blocked since").isVisible());
}

async function aRefusedSearchIsSaidOnce() {
  let searches = 0;
  await page.route("**/search?*", (route) => (searches++, route.continue()));
  await page.evaluate("location.hash = 'entries?since=whenever'");
  await see("is no time");
  await setTimeout(2500);
  assert.deepEqual([searches, await page.getByText("Searching").count()], [1, 0]);
  await page.unrouteAll();
  await page.evaluate("location.hash = 'entry?id=x'");
  await see("An entry's id is a whole number.");
}

async function backClosesADialogAndAReloadIsAnnounced() {
  await follow("Blocked");
  await button("Discard all…").click();
  await see("4 entries will be discarded.");
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await follow("Blocked");
  await button("Discard all…").click();
  await see("4 entries will be discarded.");
  await page.route("**/discard", () => {}, { times: 1 });
  await confirm("Discard", "obsolete");
  await see("Working…");
  const prompt = page.waitForEvent("dialog").then((asked) => asked.accept().then(() => asked.type()));
  await page.reload();
  assert.equal(await prompt, "beforeunload");
  await see("Discard was interrupted");
}

async function nothingMovesUnderThePointer() {
  await see("4 entries in 2 groups");
  await button("Discard these…").hover();
  await sql("SELECT outbox.set_aside(ARRAY(SELECT outbox.enqueue('bulk', '1') FROM generate_series(1, 9)), 'a larger group')");
  await see("The list has changed");
  await page.mouse.down();
  await page.mouse.up();
  await page.getByRole("dialog").getByText("has no delivery address").waitFor();
  await see("3 entries will be discarded.");
  await button("Cancel").click();
  await page.mouse.move(0, 0);
  await see("13 entries in 3 groups");
}

async function twinsAndWaitingEntriesAreNamed() {
  await see("The application has enqueued 1 of these again.");
  await see("Waiting behind them: 1 entry.");
  await page.evaluate("location.hash = 'entry?id=9007199254740995'");
  await button("Discard…").click();
  await see("In all, this changes 1 entry on default.");
  await confirm("Discard", "sent again");
  await see("1 entry discarded. Enqueued again by the application: 9007199254740995 as 9007199254740998.");
}

async function aPauseAndAnExpiryExplainThemselves() {
  await sql("SELECT outbox.set_ttl('default', '1 ms'), outbox.enqueue('codes', '1'), outbox.set_ttl('default', NULL), pg_sleep(0.01)");
  await sql("SELECT outbox.housekeep()");
  await follow("Overview");
  await button("Pause…").click();
  await confirm("Pause", "the receiver moves");
  await see(/Paused by tester .*: the receiver moves$/);
  await page.locator(".figures .expired a").click();
  await page.getByRole("cell", { name: "codes" }).waitFor();
  await page.evaluate("location.hash = 'audit?reason=RECEIVER'");
  await page.getByRole("cell", { name: "pause", exact: true }).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
}

async function aSubscriptionIsCheckedAndCanBringItsHistory() {
  await sql("SELECT outbox.create_destination('partner')");
  await follow("Subscriptions");
  await openSubscribe("partner");
  await page.getByLabel("Topic").fill("all");
  await confirm("Subscribe", "contract");
  await see("Write * for all.");
  await see("Nothing was changed.");
  await page.getByLabel("Topic").fill("orders ");
  await page.getByLabel("First the retained history").check();
  await button("Subscribe").click();
  await see("partner is subscribed.");
  assert.equal(await sql("SELECT topic || '|' || state FROM outbox.subscriptions JOIN outbox.stats USING (destination)"), "orders|history");
}

async function aPayloadIsAmended() {
  await page.evaluate("location.hash = 'entry?id=9007199254740993'");
  await button("Amend…").click();
  await page.getByLabel("Payload, as JSON").fill('{"total": ');
  await see("the payload is no valid JSON text");
  assert.ok(await button("Amend").isDisabled());
  await page.getByLabel("Payload, as JSON").fill('{"total": 20.10}');
  await see("an inbox drops the new payload");
  await confirm("Amend", "wrong total");
  await see("is amended. Reopen it to send it.");
  await see('{"total": 20.10}');
}

async function aNewTabIsSignedInUntilAnyTabSignsOut() {
  const second = await tabs.newPage();
  await second.goto(url.split("#")[0]);
  await second.getByText("oldest pending").first().waitFor();
  await button("Sign out").click();
  await second.getByText("Sign in to the outbox").waitFor();
  assert.equal(await second.locator("main button").count(), 1);
}

await scenario(async () => {
  await see("oldest pending");
  await timesAreInTheBrowsersZone();
  await aRefusedSearchIsSaidOnce();
  await backClosesADialogAndAReloadIsAnnounced();
  await nothingMovesUnderThePointer();
  await twinsAndWaitingEntriesAreNamed();
  await aPauseAndAnExpiryExplainThemselves();
  await aSubscriptionIsCheckedAndCanBringItsHistory();
  await aPayloadIsAmended();
  await aNewTabIsSignedInUntilAnyTabSignsOut();
});
