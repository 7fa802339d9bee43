// A tenant sees what its members have spent, and a workflow's jobs under their head.
import assert from "node:assert/strict";
import { play } from "./scenario.mjs";

await play(async ({ signIn, json }) => {
  const acme = await signIn("acme");
  const { page } = acme;
  await acme.sees("#1 · workflow · by ci");
  await acme.sees("#2 · in workflow #1 · by ci");

  await acme.open("jobs/1");
  const children = acme.card("Jobs of this workflow");
  await acme.inspects("workflow");
  assert.deepEqual(await children.locator("tbody a").allTextContents(), ["step"]);
  await children.getByRole("link", { name: "step" }).click();
  await acme.card("Details").getByRole("link", { name: "#1" }).waitFor();
  await acme.sees(/^ci$/, acme.card("Details"));
  assert.equal(await children.count(), 0);

  await acme.open("billing");
  const [ci] = await json("acme", "member", "list");
  assert.notEqual(ci.spent, "0.000000");
  await acme.inspects("members");
  assert.deepEqual(
    await page.getByRole("row", { name: /^ci/ }).locator(".amount").allTextContents(),
    [ci.spent, ci.held, ci.budget],
  );
  await acme.leave();
});
