// A broker is down, and another destination refuses everything.

import assert from "node:assert/strict";
import { page, scenario, see } from "./person.js";

await scenario(async () => {
  await see("down since");
  await see("nothing has got through");
  assert.deepEqual(await page.locator("h2").allTextContents(), ["default down", "picky refused", "idle flowing"]);
});
