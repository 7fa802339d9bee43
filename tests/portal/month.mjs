// March is closed, and one of its jobs is credited in April. Then April is closed too.
import assert from "node:assert/strict";
import { phone } from "./browser.mjs";
import { grouped, play } from "./scenario.mjs";

const [march, april] = ["2030-03", "2030-04"];
const micros = (amount) => BigInt(amount.replace(/[.,]/g, ""));
const cents = (figure) => (figure / 100).toFixed(2);

async function billedIn({ json }, period) {
  const [{ amount }] = await json("admin", "usage", "report", "--by", "site", "--period", period);
  return grouped(amount);
}

async function lastUse(visitor) {
  await visitor.open("records");
  return visitor.page.locator('[data-key="Last use"] dd').textContent();
}

async function creditCountsWhereItIsBilled(admin, stack) {
  const before = { march: await billedIn(stack, march), april: await billedIn(stack, april) };
  const latest = await lastUse(admin);
  assert.match(latest, /^1 Apr 2030, 04:0/);
  await stack.ask("credit_in_april", "1", "0.5");
  const billed = await billedIn(stack, april);
  assert.equal(micros(billed), micros(before.april) - 500_000n);

  await admin.open("overview?range=year");
  await admin.seesFigure("Revenue", billed);
  const shown = admin.page.locator(".legend [title]");
  await admin.page.getByRole("slider").press("End");
  assert.equal(await shown.getAttribute("title"), billed);
  await admin.page.keyboard.press("ArrowLeft");
  assert.equal(await shown.getAttribute("title"), before.march);
  assert.equal(await lastUse(admin), latest);
}

async function readsAMonth(admin, stack) {
  await admin.open("billing");
  const card = admin.card("Revenue of a month");
  for (const [period, name] of [
    [march, "March"],
    [april, "April"],
  ]) {
    await card.getByRole("combobox").selectOption(period);
    await admin.sees(`billed in ${name} 2030`, card);
    const report = (tenant, by) =>
      stack.json("admin", "usage", "report", "--period", period, "--tenant", tenant, "--by", by);
    const [batch, gpu] = await report("acme", "partition");
    const [[acme], [zenith]] = [await report("acme", "tenant"), await report("zenith", "tenant")];
    const rows = await admin.rows(card, 5);
    assert.deepEqual(
      rows.map((cells) => [...cells.slice(0, 3), cells.at(-1)]),
      [
        ["hilltop", "acme", "batch", batch.amount],
        ["hilltop", "acme", "gpu", gpu.amount],
        ["hilltop", "acme", "All partitions", acme.amount],
        ["hilltop", "zenith", "batch", zenith.amount],
        ["Total", "", "", await billedIn(stack, period)],
      ],
    );
    const { name: file, bytes } = await admin.download(admin.button("Download the month as CSV"));
    const lines = bytes.toString().trim().split(/\r?\n/).slice(1);
    assert.deepEqual(
      [file, ...lines.map((line) => line.split(",").at(-2))],
      [`revenue-${period}.csv`, batch.amount, gpu.amount, zenith.amount],
    );
  }
}

async function findsEachPayment(admin, { cli }) {
  const book = (...words) => cli("admin", "ledger", ...words);
  await book("payout", "hilltop", "0.75", "--reference", "wire-78");
  await book("transfer", "hilltop", "acme", "0.1", "--reference", "case-7", "--reason", "<b>slow");
  await book("reverse", "wire-78");
  const card = admin.card("Payments");
  await card.getByRole("combobox").selectOption(april);
  await admin.sees("Reversed payout", card);
  assert.deepEqual(await admin.rows(card, 3), [
    ["1 Apr 2030", "hilltop", "Payout", "wire-78", "", "-0.750000"],
    ["1 Apr 2030", "hilltop", "Transfer to acme", "case-7", "<b>slow", "-0.100000"],
    ["1 Apr 2030", "hilltop", "Reversed payout", "wire-78", "", "0.750000"],
  ]);
  const { bytes } = await admin.download(admin.button("Download the payments as CSV"));
  assert.equal(bytes.toString(), await cli("admin", "payments", "--period", april, "--csv"));

  await admin.open("billing?tenant=zenith");
  await admin.sees("Zenith <b>Labs", admin.card("Billing details"));
  const [deposit] = await admin.rows(card, 1);
  assert.deepEqual(deposit.toSpliced(2, 1), ["30 Mar 2030", "Deposit", "1,000.000000"]);
}

async function oversees(admin, { cli, json }) {
  await cli("admin", "ledger", "suspend", "zenith", "--reason", "unpaid <i>tax");
  await admin.page.getByRole("link", { name: "Market", exact: true }).click();
  const parties = await json("admin", "ledger", "parties");
  const rows = await admin.rows(admin.card("Parties"), parties.length);
  assert.deepEqual(
    rows.map((cells) => cells.at(-1)),
    parties.map(({ balance }) => (balance ? grouped(balance.available) : "–")),
  );
  const zenith = rows[parties.findIndex(({ name }) => name === "zenith")];
  assert.deepEqual(zenith.slice(0, 3), ["zenithunpaid <i>tax", "Tenant", "Suspended"]);
  const acts = await json("admin", "ledger", "audit");
  assert.deepEqual(
    (await admin.rows(admin.card("Audit log"), acts.length)).map((cells) => cells.toSpliced(1, 1)),
    acts.map(({ number, act, subject, detail }) => [`${number}. ${act}`, subject, detail]),
  );
  await admin.inspects("market");
}

async function listsInvoices(site, stack) {
  await site.open("billing");
  const invoices = await stack.json("hilltop", "invoices");
  const rows = await site.rows(site.card("Invoices"), 5);
  assert.deepEqual(
    rows.map((cells) => [cells[0], ...cells.slice(2, 6)]).sort(),
    invoices.map(({ number, corrects_invoice, payer, net_cents, tax, tax_cents, gross_cents }) => [
      number + (corrects_invoice ? `Credit note for ${corrects_invoice}` : "Invoice"),
      payer.name,
      cents(net_cents),
      tax ? `${cents(tax_cents)} at 7.7%` : "No rate set",
      cents(gross_cents),
    ]),
  );
  await site.inspects("invoices");
  assert.equal(await site.page.getByRole("link", { name: "Market", exact: true }).count(), 0);
  const { number } = invoices.find(({ net_cents }) => net_cents === -50);
  const { name, bytes } = await site.download(site.button(`HTML: ${number}`));
  assert.deepEqual([name, bytes.toString()], [`${number}.html`, await stack.ask("saved", name)]);
  return number;
}

// The tab shows what the saved file does, and owes nothing to the tab that opened it.
async function opensInATab(visitor, stack, number, text) {
  const opener = await visitor.context.newPage();
  await opener.goto(`${visitor.origin}/#/billing`);
  const [tab] = await Promise.all([
    visitor.context.waitForEvent("page"),
    opener.getByRole("link", { name: number, exact: true }).click(),
  ]);
  await tab.getByText(text).waitFor();
  await opener.goto("about:blank");
  await opener.close();
  await tab.reload();
  await tab.getByText(text).waitFor();
  const file = await visitor.context.newPage();
  await file.setContent(await stack.ask("saved", `${number}.html`));
  const contentOf = (page) =>
    page.evaluate(() => [
      document.title,
      document.body.innerHTML.trim(),
      getComputedStyle(document.querySelector(".total td")).fontWeight,
    ]);
  assert.deepEqual(await contentOf(tab), await contentOf(file));
  await file.close();
  return tab;
}

async function isReadableOnAPhone(visitor, tab, name) {
  await visitor.photographs(`${name}-laptop`, tab);
  await tab.setViewportSize(phone);
  await visitor.photographs(`${name}-phone`, tab);
  const { width, smallest } = await tab.evaluate(() => ({
    width: document.documentElement.scrollWidth,
    smallest: Math.min(
      ...[...document.body.querySelectorAll("*")].map((each) =>
        Number.parseFloat(getComputedStyle(each).fontSize),
      ),
    ),
  }));
  assert.ok(width <= phone.width && smallest >= 13, `${width} px wide, in ${smallest} px`);
}

await play(async (stack) => {
  const admin = await stack.signIn("admin");
  await creditCountsWhereItIsBilled(admin, stack);
  await readsAMonth(admin, stack);
  await findsEachPayment(admin, stack);
  await oversees(admin, stack);
  await admin.leave();

  await stack.ask("close_april");
  const site = await stack.signIn("hilltop");
  await site.seesFigure("Last month", await billedIn(stack, april));
  const creditNote = await listsInvoices(site, stack);
  const note = await opensInATab(site, stack, creditNote, "a bad node");
  await isReadableOnAPhone(site, note, "credit-note");
  const statement = await opensInATab(site, stack, `hilltop-${march}-acme`, "Acme & <i>Co</i>");
  await statement.getByText("slow <disk>").waitFor();
  await isReadableOnAPhone(site, statement, "statement");
  site.hasNoComplaints();
  await site.button("Sign out").click();
  await statement.getByText("You are not signed in").waitFor();
  await site.leave(/status of 401/);
});
