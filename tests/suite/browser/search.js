// Finding entries, through the link that works once.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browser, button, confirm, follow, look, page, scenario, see, sql, url } from "./person.js";

async function search(fields) {
  await page.evaluate("location.hash = 'overview'");
  await see("oldest pending");
  await follow("Entries");
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await button("Search").click();
}

await scenario(async () => {
  await see("oldest pending");
  await sql("SELECT outbox.enqueue('orders', '{}', 'order-1') FROM generate_series(1, 48)");
  await search({ Key: "order-1", Since: "2001-01-01" });
  await see("of this key is blocked: HTTP 422");
  await page.locator("tbody tr").nth(49).waitFor();
  assert.equal(await page.getByText("Older").count(), 0);
  await sql("SELECT outbox.enqueue('newest', '{}', 'order-1')");
  await button("Search").click();
  await see("newest");
  await see("of this key is blocked: HTTP 422");
  await follow("Older");
  await page.locator("td .blocked").waitFor();

  await search({ Since: "12/01/2026" });
  await see("is ambiguous");
  assert.equal(await page.getByLabel("Since", { exact: true }).inputValue(), "12/01/2026 Asia/Tokyo");

  const id = await sql("SELECT outbox.enqueue_bytes('raw', '\\x00ff10', 'binary')");
  await search({ "Entry id": ` ${id} ` });
  await see("Only id");
  await follow(id);
  await page.getByText("As hex").click();
  await see("0000 00 ff 10");
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  assert.deepEqual([...readFileSync(await download.path())], [0, 255, 16]);

  await sql("SELECT outbox.fail(lease_id, id, 'HTTP 500', '1 hour') FROM outbox.claim()");
  await follow("Retrying");
  await see("2 entries in 2 groups");
  await look("retrying");
  await button("Retry all…").click();
  await confirm("Retry", "mended");
  await see("2 entries retried.");

  await search({ "Failure contains": "422" });
  await see("Only failure");
  await button("Erase all…").click();
  await see("3 entries: not delivered, and never will be.");
  await confirm("Erase", "obsolete");
  await page.locator("#notice.good", { hasText: "3 entries erased." }).waitFor();
  await see("No entry matches.");

  const second = await browser.newPage();
  await second.goto(url);
  await second.getByText("link works once").waitFor();
});
