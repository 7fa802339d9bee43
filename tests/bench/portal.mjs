#!/usr/bin/env node
// Measures how long the portal's pages take with 100,000 jobs, against a ledger with 1,000.
//
//   tests/bench/portal.mjs [JOBS]
//
// Each time runs from the start of a page load until every part of the page has its data. Needs
// the ledger in SPILLWAY_BUILD (by default ./build), and `npm --prefix tests/node ci`.
import { launch, Visitor } from "../portal/browser.mjs";
import { Market } from "../portal/market.mjs";

const rounds = 7;
const sizes = [1000, Number(process.argv[2] ?? 100_000)];
const pages = [
  ["A tenant's overview", "acme", () => "overview"],
  ["Its jobs", "acme", () => "jobs"],
  ["A page from the middle", "acme", (jobs) => `jobs?below=${jobs >> 1}`],
  ["Its open jobs", "acme", () => "jobs?state=open"],
  ["Its unsuccessful jobs", "acme", () => "jobs?state=unsuccessful"],
  ["Its billing", "acme", () => "billing"],
  ["The site's year by tenant", "site", () => "overview?range=year"],
  ["The site's records", "site", () => "records"],
  ["One job", "site", (jobs) => `jobs/${jobs >> 1}`],
  ["A search that finds a page", "site", () => "jobs?q=turbine"],
  ["A search through every job", "site", () => "jobs?q=nothing"],
];

async function milliseconds(visitor, place) {
  await visitor.page.goto("about:blank");
  await visitor.open(place);
  const done = await visitor.page.waitForFunction(
    () =>
      document.querySelector(".live") &&
      !document.querySelector(".placeholder") &&
      performance.now(),
  );
  const time = await done.jsonValue();
  await visitor.page.goto("about:blank");
  visitor.hasNoComplaints();
  return time;
}

const median = (times) => times.toSorted((left, right) => left - right)[times.length >> 1];

const endings = [];
try {
  const markets = sizes.map(() => new Market({ after: (ending) => endings.push(ending) }));
  for (const [at, market] of markets.entries()) await market.fill(sizes[at]);
  const browser = await launch();
  endings.push(() => browser.close());
  console.log(
    `${"Median ms".padEnd(28)}${sizes.map((jobs) => `${jobs} jobs`.padStart(13)).join("")}  ratio`,
  );
  for (const [title, party, place] of pages) {
    const visitors = [];
    for (const market of markets) {
      visitors.push(await Visitor.at(browser, await market.link(party)));
      await visitors.at(-1).button("Sign out").waitFor();
    }
    const times = sizes.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [at, jobs] of sizes.entries())
        times[at].push(await milliseconds(visitors[at], place(jobs)));
    }
    const [few, many] = times.map(median);
    const cells = [few, many].map((time) => time.toFixed(0).padStart(13));
    console.log(`${title.padEnd(28)}${cells.join("")}${(many / few).toFixed(1).padStart(7)}`);
    for (const visitor of visitors) await visitor.leave();
  }
} finally {
  for (const ending of endings) await ending();
}
