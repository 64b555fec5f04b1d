// A console for several databases.

import { button, confirm, follow, look, page, scenario, see } from "./person.js";

await scenario(async () => {
  await see("It has not answered");
  await see("default: no relay serves it");
  await look("databases");
  await follow("away");
  await see("cannot connect to PostgreSQL");
  await page.getByTitle("All databases").click();
  await follow("us");
  await see("oldest pending");
  await follow("Blocked");
  await button("Discard all…").click();
  await see("Discard in us");
  await confirm("Discard", "obsolete");
  await see("4 entries discarded.");
});
