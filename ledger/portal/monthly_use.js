// What one month is billed for, by site, tenant and partition.
import { pagesOf, Refusal } from "./api.js";
import { h } from "./dom.js";
import { downloads, piecesOf } from "./download.js";
import { live } from "./live.js";
import { micros, sum } from "./money.js";
import { market } from "./session.js";
import { amount, button, card, empty, monthSelect, pager, table } from "./widgets.js";
import { count, hours, month, printable } from "./wording.js";

const rowsMax = 20_000;
const pageRows = 100;

/** @typedef {{site: string, tenant: string, partition: string, uses: Api.MonthlyUse[], isSum?: boolean}} Row */

/** A tenant's uses at a site are followed by their sum, which its statement has. @param {Api.MonthlyUse[]} uses @returns {Row[]} */
function rowsOf(uses) {
  const groups = [...Map.groupBy(uses, ({ site, tenant }) => `${site} ${tenant}`).values()];
  return groups.flatMap((group) => [
    ...group.map((use) => ({ ...use, uses: [use] })),
    ...(groups.length > 1 && group.length > 1
      ? [{ ...group[0], partition: "All partitions", uses: group, isSum: true }]
      : []),
  ]);
}

/** @param {{site?: string, tenant?: string}} whose Neither, for the whole market. @param {AbortSignal} leaving */
export function monthlyUseCard(whose, leaving) {
  const money = whose.tenant ? "Spending" : "Revenue";
  const saving = downloads(leaving);
  const pages = pager(() => list.redraw());
  const months = monthSelect(null, `Month of the ${money.toLowerCase()}`, () => {
    pages.reset();
    list.reload();
  });

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const period = months.value;
    /** @type {Api.MonthlyUse[]} */
    const uses = [];
    for await (const items of pagesOf("usage/monthly", { ...whose, period }, signal)) {
      if (uses.push(...items) > rowsMax) {
        const cause = `the month has more than ${count(rowsMax, "row")}`;
        throw new Refusal({ reason: "too_large", cause, fix: "download them" });
      }
    }
    return { period, uses };
  }

  /** @param {string} title @param {(row: Row) => import("./dom.js").Child} cell @param {string} [kind] */
  const column = (title, cell, kind) => ({
    title,
    class: kind,
    cell: (/** @type {Row} */ row) => (row.isSum ? cell(row) && h("b", {}, cell(row)) : cell(row)),
  });
  /** @param {"cpu_seconds" | "gpu_seconds"} field @returns {(row: Row) => string} */
  const timeIn = (field) => (row) => hours(row.uses.reduce((total, use) => total + use[field], 0));

  /** @param {Awaited<ReturnType<typeof load>>} data */
  function draw({ period, uses }) {
    if (uses.length === 0) return empty(`Nothing is billed in ${month(period)}.`);
    const rows = rowsOf(uses);
    const first = Number(pages.after() ?? 0);
    const total = { site: "", tenant: "", partition: "", uses, isSum: true };
    const shown = [
      ...rows.slice(first, first + pageRows),
      { ...total, [whose.site ? "tenant" : "site"]: "Total" },
    ];
    return [
      table("stacked", shown, ({ site, tenant, partition }) => `${site} ${tenant} ${partition}`, [
        !whose.site && column("Site", ({ site }) => site),
        !whose.tenant && column("Tenant", ({ tenant }) => printable(tenant)),
        column("Partition", ({ partition }) => printable(partition), "wraps"),
        column("CPU-hours", timeIn("cpu_seconds"), "number"),
        column("GPU-hours", timeIn("gpu_seconds"), "number"),
        column(
          `Amount, ${market.currency}`,
          (row) => amount(sum(row.uses.map((use) => micros(use.amount)))),
          "number",
        ),
      ]),
      pages.buttons(first + pageRows < rows.length ? String(first + pageRows) : null),
      h(
        "footer",
        { class: "quiet" },
        `All that is billed in ${month(period)}, after credits and before tax.`,
      ),
    ];
  }

  function download() {
    const query = { ...whose, period: months.value };
    const stem = [money.toLowerCase(), ...Object.values(query)].join("-");
    saving.start(`${stem}.csv`, (signal) =>
      piecesOf("usage/monthly", { ...query, format: "csv" }, signal),
    );
  }

  const list = live(leaving, { load, draw, seconds: () => 30 });
  const csv = button("Download", download, { "aria-label": "Download the month as CSV" });
  return card(`${money} of a month`, [months, csv], saving.node, list.node);
}
