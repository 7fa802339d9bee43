// What a tenant, the site and finance see of a closed month is what the command line says.
import assert from "node:assert/strict";
import { grouped, play } from "./scenario.mjs";
import { verified } from "./verify.mjs";

const march = "2030-03";
const micros = (amount) => BigInt(amount.replace(/[.,]/g, ""));

// The chart's total, and each key's, against `usage report`.
async function checksChart(visitor, { json }, party, by) {
  const { page } = visitor;
  const report = await json(party, "usage", "report", "--by", by);
  const total = async () => micros(await page.locator(".legend [title]").getAttribute("title"));
  await page.getByRole("radio", { name: by }).check();
  await visitor.sees(report[0][by], page.locator(".legend"));
  assert.equal(
    await total(),
    report.reduce((sum, row) => sum + micros(row.amount), 0n),
  );
  assert.deepEqual(
    (await page.locator(".legend bdi").allTextContents()).sort(),
    report.map((row) => row[by]),
  );
  for (const row of report) {
    const shown = await page.locator(".legend li", { hasText: row[by] }).locator("b").textContent();
    assert.ok(Math.abs(Number(shown) - Number(row.amount)) <= 0.005, `${shown} for ${row.amount}`);
  }

  const days = new Map(
    (await json(party, "usage", "report", "--by", "day")).map((row) => [
      row.day,
      micros(row.amount),
    ]),
  );
  await page.getByRole("slider").press("End");
  for (const day of ["2030-04-01", "2030-03-31", "2030-03-30"]) {
    assert.equal(await total(), days.get(day) ?? 0n, day);
    await page.keyboard.press("ArrowLeft");
  }
  await page.keyboard.press("Escape");
}

async function checksExports(visitor, { cli }, party) {
  const { page } = visitor;
  await visitor.open("records");
  await page.getByLabel("Month").selectOption(march);
  for (const [format, ...options] of [
    ["csv", "csv"],
    ["excel", "csv", "--excel"],
    ["focus-excel", "focus", "--excel"],
    ["focus", "focus"],
  ]) {
    await page.getByLabel("Format").selectOption(format);
    const words = ["usage", "export", "--period", march, "--format", ...options];
    await visitor.sees(`spillway ${words.join(" ")}`);
    const { bytes } = await visitor.download(visitor.button("Download"));
    assert.equal(bytes.toString(), await cli(party, ...words), format);
  }
  await page.getByLabel("Month").selectOption("2030-01");
  await visitor.button("Download").click();
  await visitor.sees("No usage record matches");
}

// A closed month comes with its statement, and an open one with a head.
async function checksEvidence(visitor, { ask, cli }, party, stem) {
  const { page } = visitor;
  await page.getByLabel("Format").selectOption("jws");
  for (const period of [march, "2030-04"]) {
    await page.getByLabel("Month").selectOption(period);
    const files = await visitor.downloads(visitor.button("Download"), 2);
    assert.equal(
      files[`${stem}-${period}.jws`].toString(),
      await cli(party, "usage", "export", "--period", period),
    );
    files["hilltop.key.pub"] = await ask("site_key");
    assert.equal(verified(await page.locator(".checks code").textContent(), files).complete, true);
  }
}

async function checksAccount(visitor, { json }, party, name, fields) {
  const months = await json(party, "account", name);
  const rows = visitor.card(`Account of ${name}`).locator("tbody tr");
  await rows.first().waitFor();
  assert.equal(months.length, 2);
  for (const [at, month] of months.reverse().entries()) {
    assert.deepEqual(
      await rows.nth(at).locator(".amount").allTextContents(),
      fields.split(" ").map((field) => grouped(month[field])),
    );
  }
}

async function tenantReads(stack) {
  const acme = await stack.signIn("acme");
  await checksChart(acme, stack, "acme", "partition");
  await acme.inspects("overview-tenant");
  await acme.open("billing");
  await checksAccount(
    acme,
    stack,
    "acme",
    "acme",
    "opening deposits charges credits payouts closing held billed",
  );
  const number = `hilltop-${march}-acme`;
  const [statement] = await stack.json("acme", "statements");
  const cents = (statement.total_cents / 100).toFixed(2);
  assert.deepEqual(await acme.card("Statements").locator("td b").allTextContents(), [cents]);
  for (const [label, ending] of [
    ["HTML", "html"],
    ["Signed", "jws"],
  ]) {
    const { name, bytes } = await acme.download(acme.button(`${label}: ${number}`));
    assert.deepEqual(
      [name, bytes.toString()],
      [`${number}.${ending}`, await stack.ask("saved", name)],
    );
  }
  const records = await acme.download(acme.button(`Records: ${number}`));
  assert.equal(
    records.bytes.toString(),
    await stack.cli("acme", "usage", "export", "--period", march),
  );

  await acme.inspects("billing-tenant");
  await checksExports(acme, stack, "acme");
  await checksEvidence(acme, stack, "acme", "usage-hilltop-acme");
  await acme.leave();
}

async function siteReads(stack) {
  const site = await stack.signIn("hilltop");
  await site.seesFigure("Balance", grouped((await stack.json("hilltop", "balance")).available));
  await checksChart(site, stack, "hilltop", "partition");
  await checksChart(site, stack, "hilltop", "tenant");
  await site.inspects("overview-site");
  const [{ gpu_seconds }] = await stack.json("hilltop", "usage", "report", "--by", "site");
  await site.page.getByLabel("GPU-hours").check();
  await site.page.getByLabel("12 months").check();
  await site.sees("Last 12 months");
  await site.sees(`${Number((gpu_seconds.t4 / 3600).toPrecision(3))} GPU-hours`);

  await site.open("jobs/1");
  await site.sees("Completed", site.card("Timeline"));
  assert.deepEqual(await site.page.locator("h2").allTextContents(), ["Timeline", "Details"]);

  await site.open("billing");
  await checksAccount(
    site,
    stack,
    "hilltop",
    "hilltop",
    "opening charges credits payouts closing billed",
  );
  await site.inspects("billing-site");
  await checksExports(site, stack, "hilltop");
  await checksEvidence(site, stack, "hilltop", "usage-hilltop");
  const lines = (await stack.cli("hilltop", "usage", "export")).trim().split("\n");
  const hash = await crypto.subtle.digest("SHA-256", Buffer.from(lines.at(-1)));
  await site.sees(Buffer.from(hash).toString("hex"));
  await site.sees("Closed through March 2030");
  await site.inspects("records");
  await site.leave();
}

async function financeReads(stack) {
  for (const party of ["clerk", "admin"]) {
    const market = await stack.signIn(party);
    await checksChart(market, stack, party, "site");
    await market.open("billing");
    await market.sees(`hilltop-${march}-zenith`);
    if (party === "clerk") await market.inspects("billing-market");
    await market.page.getByRole("link", { name: "zenith", exact: true }).click();
    await checksAccount(
      market,
      stack,
      party,
      "zenith",
      "opening deposits charges credits payouts closing held billed",
    );
    await market.leave();
  }
  const own = await stack.signIn("zenith-books");
  await own.seesFigure(
    "Available credit",
    grouped((await stack.json("zenith", "balance")).available),
  );
  for (const place of ["jobs/2", "jobs", "records", "billing"]) {
    await own.open(place);
    await own.loaded();
    assert.doesNotMatch(await own.page.locator("main").innerText(), /acme|Results/i);
  }
  await own.sees(`hilltop-${march}-zenith`);
  await own.leave();
}

await play(async (stack) => {
  await tenantReads(stack);
  await siteReads(stack);
  await financeReads(stack);
});
