// A slow and a failing API, and a second operator.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { button, confirm, follow, holdNext, page, scenario, see, sql, tabTo } from "./person.js";

const block = (count, reason) =>
  sql(`SELECT outbox.set_aside(ARRAY(SELECT outbox.enqueue('bulk', '1', n::text) FROM generate_series(1, ${count}) n), '${reason}')`);

async function pagesStayTrue() {
  await see("no relay serves it");
  await tabTo("Pause…");
  await block(2, "first");
  await page.getByRole("link", { name: "6", exact: true }).waitFor();
  assert.equal(await page.evaluate("document.activeElement.textContent"), "Pause…");

  await follow("Blocked");
  await see("6 entries in 3 groups");
  await page.route("**/failures?*", (route) => route.fulfill({ status: 503, json: { error: "the database is away" } }));
  await see("the database is away");
  await see(/As of [3-9] s ago/);
  await page.unrouteAll();
  await page.route("**/failures?*", (route) => setTimeout(4000).then(() => route.continue()));
  await block(1, "first");
  await see("7 entries in 3 groups");
  assert.equal(await page.locator("#trouble").innerText(), "");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

async function aColleagueIsFaster() {
  await button("Discard all…").click();
  await see("7 entries will be discarded.");
  await sql("SELECT outbox.reopen(ARRAY(SELECT id FROM outbox.blocked), 'mended', force => true)");
  await confirm("Discard", "obsolete");
  await page.locator("#notice.warning", { hasText: "0 entries discarded. 7 entries passed over: changed" }).waitFor();
  await see("Nothing is blocked.");
}

async function anAnswerIsLost() {
  await sql("SELECT outbox.ack(lease_id, array_agg(id)) FROM outbox.claim() GROUP BY lease_id");
  await page.evaluate("location.hash = 'entries?key=order-2'");
  await button("Replay all…").click();
  await see("1 entry will be replayed.");
  await page.route("**/replay", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await confirm("Replay", "lost");
  await see("Pressing again is harmless");
  const release = await holdNext("**/replay");
  await button("Replay").click();
  await see("Working…");
  assert.ok(await button("Cancel").isDisabled());
  await page.keyboard.press("Escape");
  assert.ok(await page.getByRole("dialog").isVisible());
  release();
  await see("1 entry passed over: changed");
  assert.equal(await sql("SELECT count(copy_of) FROM outbox.entries"), "1");
}

async function aLongActionShowsProgressAndStops() {
  await block(2500, "second");
  await follow("Blocked");
  const releasePreview = await holdNext("**/reopen");
  await button("Reopen these…").click();
  await see("Looking…");
  await page.getByLabel("Also those with a twin").check();
  await see("2,500 entries will be reopened.");
  await block(1, "second");
  releasePreview();
  const release = await holdNext("**/reopen");
  await confirm("Reopen", "mended");
  await see("0 of 2,500");
  await button("Stop after this part").click();
  release();
  await see("1,000 entries reopened. Stopped, with 1,500 entries left.");
  await see("1,501 entries in 1 group");
}

await scenario(async () => {
  await pagesStayTrue();
  await aColleagueIsFaster();
  await anAnswerIsLost();
  await aLongActionShowsProgressAndStops();
});
