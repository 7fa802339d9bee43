// The first page: money, use over time, and the latest jobs.
/** @import { Viewer } from "./session.js" */
import { call } from "./api.js";
import { h } from "./dom.js";
import { jobTable, noJobs } from "./jobs.js";
import { live } from "./live.js";
import { micros, sum, trimmed } from "./money.js";
import { market, now } from "./session.js";
import { usageCard } from "./usage.js";
import { card, heading, headlineAmount, notice, tile, tiles } from "./widgets.js";
import { count, hours, month, period } from "./wording.js";

const latestJobs = 6;
const openJobsCounted = 99;

/** @param {AbortSignal} signal */
async function openJobsTile(signal) {
  /** @type {Api.Page<Api.Job>} */
  const { items, next } = await call("jobs", {
    query: { state: "open", limit: openJobsCounted },
    signal,
  });
  const running = items.filter(({ state }) => state === "running").length;
  const note = next
    ? `${running} or more running`
    : `${running} running, ${items.length - running} waiting`;
  return tile(
    "Open jobs",
    h("a", { href: "#/jobs?state=open" }, count(items.length), next && "+"),
    note,
  );
}

/** @param {Viewer} viewer @param {AbortSignal} signal */
async function partyFigures({ scope }, signal) {
  /** @type {[Api.Balance, Api.MonthlyAccount[], Node]} */
  const [balance, months, openJobs] = await Promise.all([
    /** @type {Promise<Api.Balance>} */ (call("balance", { signal })),
    /** @type {Promise<Api.MonthlyAccount[]>} */ (call("accounts", { signal })),
    openJobsTile(signal),
  ]);
  /** @param {string} label @param {number} ago */
  function monthTile(label, ago) {
    const account = months.find((each) => each.period === period(ago));
    const net = micros(account?.billed ?? "0");
    return tile(label, headlineAmount(net), `${month(period(ago))}, after credits`);
  }
  const [available, held, unpaid] = [balance.available, balance.held, balance.unpaid].map(micros);
  const owed = micros(balance.owed ?? "0.000000");
  const figures =
    scope === "tenant"
      ? [
          tile("Available credit", headlineAmount(available), "Free for new jobs"),
          tile("Held", headlineAmount(held), "In escrow for open jobs"),
          monthTile("Spent this month", 0),
        ]
      : [
          tile("Balance", headlineAmount(available), "Earned, and not yet paid out"),
          monthTile("This month", 0),
          monthTile("Last month", 1),
        ];
  return [
    scope === "tenant" &&
      available <= 0n &&
      notice("warn", "There is no credit for new jobs. The market's admin adds it."),
    unpaid !== 0n &&
      notice(
        "warn",
        `${trimmed(unpaid)} ${market.currency} of signed usage is unpaid, since no escrow covered it.`,
      ),
    owed !== 0n &&
      notice(
        "warn",
        scope === "tenant"
          ? `Sites owe you ${trimmed(owed)} ${market.currency} more, for credits after their payouts. You can spend it once their earnings cover it.`
          : `The site owes tenants ${trimmed(owed)} ${market.currency}, for credits after a payout. Its next earnings go to them.`,
      ),
    tiles(figures, openJobs),
  ];
}

/** @param {AbortSignal} signal */
async function marketFigures(signal) {
  const query = { by: "site", days: new Date(now()).getUTCDate() };
  const [uses, openJobs] = await Promise.all([
    /** @type {Promise<Api.DailyUse[]>} */ (call("usage/daily", { query, signal })),
    openJobsTile(signal),
  ]);
  const when = `Billed in ${month(period(0))}`;
  return tiles(
    tile(
      "Revenue",
      headlineAmount(sum(uses.map((use) => micros(use.amount)))),
      `${month(period(0))}, after credits`,
    ),
    tile("CPU-hours", hours(uses.reduce((total, use) => total + use.cpu_seconds, 0)), when),
    tile("GPU-hours", hours(uses.reduce((total, use) => total + use.gpu_seconds, 0)), when),
    openJobs,
  );
}

/** @param {import("./main.js").Visit} visit */
export function overviewPage({ viewer, query, signal: leaving }) {
  const figures = live(leaving, {
    /** @returns {Promise<import("./dom.js").Child>} */
    load: (signal) =>
      viewer.scope === "market" ? marketFigures(signal) : partyFigures(viewer, signal),
    draw: (content) => content,
    seconds: () => 5,
  });
  figures.node.classList.add("stack");
  const jobs = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Job>>} */
    load: (signal) => call("jobs", { query: { order: "newest", limit: latestJobs }, signal }),
    draw: ({ items }) => (items.length > 0 ? jobTable(items, viewer) : noJobs(viewer)),
    seconds: () => 3,
  });
  return [
    heading(
      "Overview",
      viewer.name
        ? `Money and jobs of ${viewer.name}. Days and months are in UTC.`
        : "Money and jobs of the whole market. Days and months are in UTC.",
    ),
    figures.node,
    usageCard(viewer, query, leaving),
    card("Latest jobs", h("a", { href: "#/jobs" }, "All jobs"), jobs.node),
  ];
}
