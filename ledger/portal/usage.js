// Money and use over time, by tenant, site or partition.
/** @import { Viewer } from "./session.js" */
import { call, withQuery } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { micros, rounded, sum } from "./money.js";
import { market, now } from "./session.js";
import { card, choice, empty, headlineAmount } from "./widgets.js";
import {
  capitalized,
  date,
  dayAndMonth,
  hours,
  month,
  period,
  printable,
  shortMonth,
} from "./wording.js";

const dayMs = 86_400_000;

/** @typedef {{of: (use: Api.DailyUse) => bigint, unit: number, text: (sum: bigint) => string}} Measure */

/** @param {"cpu_seconds" | "gpu_seconds"} field @returns {Measure} */
const timeIn = (field) => ({
  of: (use) => BigInt(use[field]),
  unit: 3600,
  text: (sum) => hours(Number(sum)),
});

/** @type {Record<string, Measure>} */
const measures = {
  amount: { of: (use) => micros(use.amount), unit: 1e6, text: rounded },
  cpu: timeIn("cpu_seconds"),
  gpu: timeIn("gpu_seconds"),
};

/** The days or months of a range, the oldest first. @param {string} range */
function spansOf(range) {
  if (range === "year") return Array.from({ length: 12 }, (_, index) => period(11 - index));
  const length = Number(range);
  return Array.from({ length }, (_, index) =>
    new Date(now() - (length - 1 - index) * dayMs).toISOString().slice(0, 10),
  );
}

/** Each key's value in each span, the largest key first. @param {Api.DailyUse[]} uses @param {string[]} spans @param {Measure} measure */
function seriesOf(uses, spans, measure) {
  const keys = [...new Set(uses.map(({ key }) => key))].sort();
  const named = keys.filter(Boolean);
  const series = keys.map((key) => {
    const values = spans.map(() => 0n);
    for (const use of uses.filter((each) => each.key === key)) {
      const index = spans.indexOf(use.day.slice(0, spans[0].length));
      if (index >= 0) values[index] += measure.of(use);
    }
    // By name, so that a key keeps its colour in every measure.
    return {
      key,
      colour: key ? `series${named.indexOf(key)}` : "others",
      values,
      total: sum(values),
    };
  });
  return series.sort(
    (left, right) => Number(!left.key) - Number(!right.key) || Number(right.total - left.total),
  );
}

/** @param {Viewer} viewer @param {URLSearchParams} query @param {AbortSignal} leaving */
export function usageCard({ scope }, query, leaving) {
  const money = scope === "tenant" ? "Spending" : "Revenue";
  const groups = {
    tenant: ["partition", "site"],
    site: ["tenant", "partition"],
    market: ["tenant", "site", "partition"],
  }[scope];
  /** @type {Record<"measure" | "by" | "range", [string, string][]>} */
  const options = {
    measure: [
      ["amount", money],
      ["cpu", "CPU-hours"],
      ["gpu", "GPU-hours"],
    ],
    by: groups.map((group) => [group, capitalized(group)]),
    range: [
      ["30", "30 days"],
      ["90", "90 days"],
      ["year", "12 months"],
    ],
  };
  /** @param {keyof typeof options} name */
  const asked = (name) =>
    (options[name].find(([value]) => value === query.get(name)) ?? options[name][0])[0];
  const view = { measure: asked("measure"), by: asked("by"), range: asked("range") };
  /** @type {number | null} */
  let chosen = null;

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const spans = spansOf(view.range);
    const days = Math.floor((now() - Date.parse(spans[0])) / dayMs) + 1;
    /** @type {Api.DailyUse[]} */
    const uses = await call("usage/daily", { query: { by: view.by, days }, signal });
    return { uses, spans, ...view };
  }

  /** @param {Awaited<ReturnType<typeof load>>} data */
  function draw({ uses, spans, ...shown }) {
    const [range, unit] = /** @type {const} */ (["range", "measure"]).map((name) =>
      new Map(options[name]).get(shown[name]),
    );
    if (uses.length === 0)
      return empty(`Nothing was used in the last ${range}.`, "Use appears here as sites sign it.");
    const measure = measures[shown.measure];
    const series = seriesOf(uses, spans, measure);
    const [short, long] = shown.range === "year" ? [shortMonth, month] : [dayAndMonth, date];
    const unitName = shown.measure === "amount" ? market.currency : unit;
    const columns = spans.map((span, index) => ({
      label: short(span),
      spoken: `${long(span)}: ${measure.text(sum(series.map(({ values }) => values[index])))} ${unitName}`,
      values: series.map(({ values }) => Number(values[index]) / measure.unit),
    }));
    const at = chosen !== null && chosen < spans.length ? chosen : null;
    const shares = series.map(({ values, total }) => (at === null ? total : values[at]));
    const whole = sum(shares);
    const legend = series.map(({ key, colour }, index) =>
      h(
        "li",
        { class: colour },
        h("bdi", {}, printable(key) || "All others"),
        h("b", {}, measure.text(shares[index])),
        h(
          "span",
          { class: "meter" },
          whole > 0n &&
            h("span", {
              style: `width: ${Math.max(0, (100 * Number(shares[index])) / Number(whole))}%`,
            }),
        ),
      ),
    );
    /** @param {number | null} index */
    const choose = (index) => {
      chosen = index;
      figure.redraw();
    };
    return h(
      "div",
      { class: "usage" },
      chart(
        `${unit} over the last ${range}`,
        columns,
        series.map(({ colour }) => colour),
        at,
        choose,
      ),
      h(
        "div",
        { class: "legend" },
        h("p", { class: "quiet" }, at === null ? `Last ${range}` : long(spans[at])),
        h(
          "p",
          { class: "figure" },
          shown.measure === "amount"
            ? headlineAmount(whole)
            : [measure.text(whole), h("small", {}, ` ${unit}`)],
        ),
        h("ul", {}, legend),
      ),
    );
  }

  const figure = live(leaving, { load, draw, seconds: () => 15 });

  /** @param {keyof typeof options} name @param {string} label */
  const control = (name, label) =>
    choice(label, options[name], view[name], (value) => {
      view[name] = value;
      history.replaceState(null, "", withQuery("#/overview", view));
      figure.reload();
    });
  return card(
    `${money} and use`,
    [control("measure", "Measure"), control("by", "Group by"), control("range", "Range")],
    figure.node,
    h("footer", {}, h("a", { href: "#/billing" }, "Any month in full, as a table")),
  );
}
