// Stacked columns. Floating point serves only their geometry: each figure comes as text.
import { h } from "./dom.js";

/** @typedef {{label: string, spoken: string, values: number[]}} Column */

const labelsMax = 6;

/** A round step of which four reach `most`. @param {number} most */
function stepFor(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return (
    power * ([1, 1.5, 2, 2.5, 3, 4, 5, 7.5].find((factor) => 4 * factor * power >= most) ?? 10)
  );
}

const axisFormat = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/**
 * To the keyboard and to a screen reader it is a slider over the columns.
 * @param {string} title @param {Column[]} columns @param {string[]} colours A class for each value.
 * @param {number | null} chosen @param {(index: number | null) => void} choose
 */
export function chart(title, columns, colours, chosen, choose) {
  const heights = columns.map(({ values }) => values.map((value) => Math.max(0, value)));
  const totals = heights.map((values) => values.reduce((sum, value) => sum + value, 0));
  const step = stepFor(Math.max(...totals) || 4);
  const last = columns.length - 1;
  const labelEvery = columns.length <= 7 ? 2 : Math.ceil(columns.length / labelsMax);

  const bars = columns.map(({ label }, index) => {
    const parts = heights[index].map(
      (value, series) =>
        value > 0 &&
        h("span", { class: colours[series], style: `height: ${(100 * value) / totals[index]}%` }),
    );
    return h(
      "div",
      {
        class: index === chosen ? "column chosen" : "column",
        on: { pointerenter: () => choose(index) },
      },
      totals[index] > 0 &&
        h("div", { class: "parts", style: `height: ${(25 * totals[index]) / step}%` }, parts),
      (last - index) % labelEvery === 0 && h("small", {}, label),
    );
  });

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    const at = chosen ?? last + 1;
    /** @type {Record<string, number | null>} */
    const moves = {
      ArrowLeft: at - 1,
      ArrowDown: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at + 1,
      Home: 0,
      End: last,
      Escape: null,
    };
    const to = moves[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    choose(to === null ? null : Math.max(0, Math.min(to, last)));
  }

  const plot = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "slider",
      "aria-label": title,
      "aria-valuemin": 0,
      "aria-valuemax": last,
      "aria-valuenow": chosen ?? last,
      "aria-valuetext": columns[chosen ?? last].spoken,
      // A finger leaves as soon as it has tapped.
      on: {
        keydown,
        blur: () => choose(null),
        pointerleave: (event) => event.pointerType === "touch" || choose(null),
      },
    },
    bars,
  );
  const ticks = [4, 3, 2, 1, 0].map((tick) => h("small", {}, axisFormat.format(tick * step)));
  return h(
    "div",
    { class: "chart" },
    h("div", { class: "axis", "aria-hidden": "true" }, ticks),
    plot,
  );
}
