// Reads what a tenant is billed in one month, for the test that holds all such figures together.
import { play } from "./scenario.mjs";

await play(async (stack) => {
  const { tenant, period } = await stack.ask("wanted");
  const visitor = await stack.signIn(tenant);
  await visitor.open("billing");
  const card = visitor.card("Spending of a month");
  const months = card.getByRole("combobox");
  await months.selectOption(period);
  await visitor.sees(`billed in ${await months.locator(":checked").textContent()}`, card);
  const total = card.locator("tbody tr").last().locator("td").last();
  await stack.ask("found", (await total.textContent()).replaceAll(",", ""));
  await visitor.leave();
});
