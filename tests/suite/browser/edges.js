// The places where a console can mislead.

import assert from "node:assert/strict";
import { button, page, scenario, see, tabs, url } from "./person.js";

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
  await aNewTabIsSignedInUntilAnyTabSignsOut();
});
