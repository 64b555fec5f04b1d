// Signing in behind TLS, with rights from a claim.

import assert from "node:assert/strict";
import { button, buttons, confirm, follow, page, scenario, see, signIn, sql } from "./person.js";

await scenario(async () => {
  await signIn("visitor");
  await see("this needs the scope outbox:read");
  await button("Sign out").click();

  await signIn("helper");
  await see("helper@example.org");
  await see("oldest pending");
  assert.deepEqual(await buttons(), []);
  await page.evaluate("location.hash = 'entry?id=9007199254740993'");
  await see("needs the right outbox:payloads");
  assert.deepEqual(await buttons(), ["Reopen…"]);

  await button("Reopen…").click();
  await see("1 entry will be reopened.");
  await page.route("**/reopen", (route) => route.fulfill({ status: 401, json: { error: "the token is not valid: ExpiredSignature" } }), { times: 1 });
  await confirm("Reopen", "mended");
  await see("Your session has ended");
  await Promise.all([page.waitForEvent("load"), button("Sign in").click()]);
  await see("Entry 9007199254740993");
  await button("Reopen…").click();
  await confirm("Reopen", "mended");
  await see("1 entry reopened.");
  assert.equal(await sql("SELECT actor FROM outbox.audit WHERE action = 'reopen'"), "helper@example.org");

  await follow("Subscriptions");
  await see("No destination is subscribed");
  assert.deepEqual(await buttons(), []);
});
