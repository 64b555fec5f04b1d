// A person finds one customer's endpoint among a thousand, sees why it fails, and resumes it.

import assert from "node:assert/strict";
import { button, confirm, follow, look, page, scenario, see, sql } from "./person.js";

await scenario(async () => {
  await see("1001 in all");
  await follow("Endpoints");
  await see("the first 50 by name");
  await page.getByLabel("Name or URL contains").fill("GONE/");
  await button("Search").click();
  await see("Only search");
  await look("endpoints");
  await follow("<b>a/c?me</b>");
  await see("disabled after HTTP 410 Gone");
  await see("Nothing but failure since");
  await page.getByRole("cell", { name: "HTTP 410 Gone", exact: true }).waitFor();
  assert.doesNotMatch(await page.content(), /hunter2/);
  await look("endpoint");
  await button("Resume…").click();
  await confirm("Resume", "the customer is back");
  await see("is resumed");
  assert.equal(await sql("SELECT destination FROM outbox.audit WHERE command = 'resume'"), "<b>a/c?me</b>");
});
